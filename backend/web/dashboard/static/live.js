// Keeps #live up to date. Only what differs is touched, so scroll, focus and typing stay put.
"use strict";

function morph(shown, wanted) {
  if (shown.isEqualNode(wanted)) return;
  if (shown.nodeType !== Node.ELEMENT_NODE) {
    shown.nodeValue = wanted.nodeValue;
    return;
  }
  for (const { name } of [...shown.attributes]) {
    if (name !== "open" && !wanted.hasAttribute(name)) shown.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  }
  const chosen = wanted.value;
  morphChildren(shown, wanted);
  if (shown instanceof HTMLSelectElement) shown.value = chosen;
}

// A child with an id keeps its node wherever it moves. The others are matched in order, by tag.
function morphChildren(shown, wanted) {
  const spare = new Map();
  const keyOf = (node) => `${node.nodeName}#${node.id ?? ""}`;
  for (const node of [...shown.childNodes].reverse()) {
    if (!spare.has(keyOf(node))) spare.set(keyOf(node), []);
    spare.get(keyOf(node)).push(node);
  }
  const nodes = [...wanted.childNodes].map((node) => {
    const match = spare.get(keyOf(node))?.pop();
    if (match) morph(match, node);
    return match ?? node;
  });
  for (const node of [...spare.values()].flat()) node.remove();
  // The others move around the node that holds the focus, which would lose it if it moved.
  const fixed = nodes.find((node) => node.contains(document.activeElement));
  let next = shown.firstChild;
  for (const node of nodes) {
    if (node === next || node === fixed) next = node.nextSibling;
    else shown.insertBefore(node, next);
  }
}

function localTime(text, withYear = false) {
  const at = new Date(text);
  const isThisYear = at.getFullYear() === new Date().getFullYear();
  const year = isThisYear && !withYear ? undefined : "numeric";
  const style = { year, month: "short", day: "numeric", hour: "numeric", minute: "2-digit" };
  return at.toLocaleString(undefined, { ...style, timeZoneName: "short" });
}

// An export's first day begins in the zone that the page shows.
document.addEventListener("formdata", ({ target, formData }) => {
  if (!target.matches(".since")) return;
  formData.set("utc_offset", -new Date(`${formData.get("since")}T00:00`).getTimezoneOffset() || 0);
});

function showLocalTimes(root) {
  for (const time of root.querySelectorAll("time[datetime]")) {
    time.textContent = localTime(time.dateTime, time.closest("[data-with-year]") !== null);
  }
}

async function refresh(live) {
  const options = { headers: { "X-Live": "1" }, signal: AbortSignal.timeout(20_000) };
  // An experiment is followed by its id, since its slug can pass to another.
  const url = (live.dataset.path ?? location.pathname) + location.search;
  const response = await fetch(url, options);
  if (response.status >= 500) throw new Error(response.statusText);
  if (!response.headers.has("X-Live")) {
    if (response.status === 404) location.replace(url);
    else location.reload(); // signed out
    return Infinity;
  }
  const wanted = document.createElement("template");
  wanted.innerHTML = await response.text();
  showLocalTimes(wanted.content);
  const focused = document.activeElement;
  const panel = focused.closest("#live section");
  morphChildren(live, wanted.content);
  // Where the focused row has left the page, the keyboard carries on from its panel.
  if (!focused.isConnected && panel?.isConnected) panel.focus({ preventScroll: true });
  document.dispatchEvent(new Event("refreshed"));
  return Number(response.headers.get("X-Live"));
}

async function watch(live) {
  const offline = document.getElementById("offline");
  let seconds = Number(live.dataset.refresh);
  while (seconds < Infinity) {
    await new Promise((resolve) => setTimeout(resolve, 1000 * seconds));
    if (document.hidden) continue;
    try {
      seconds = await refresh(live);
      offline.hidden = true;
    } catch {
      seconds = 5;
      offline.hidden = false;
    }
  }
}

showLocalTimes(document);
if (document.getElementById("live")) watch(document.getElementById("live"));

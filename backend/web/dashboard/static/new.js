// The form for a new experiment or a draft. It never reloads, or it would lose its file.
"use strict";

{
  const byId = (id) => document.getElementById(id);
  const form = byId("new");
  const UNREACHABLE = "The server did not answer. Nothing that you entered is lost, so try again.";
  const PROXY_LIMIT = "The file is larger than a proxy in front of this server accepts.";

  // A copy of the chosen file's bytes. Start sends what was previewed, whatever is on disk by then.
  let file = null;
  let isStale = false;
  let isSameList = false;
  let isStarting = false;
  let typing, estimating;
  let queue = Promise.resolve();

  // One step at a time, since each sends the choices that the last one's answer holds.
  function enqueue(step) {
    const last = (queue = queue.then(async () => {
      form.setAttribute("aria-busy", "true");
      try {
        await step();
      } catch (error) {
        fail(error instanceof TypeError ? UNREACHABLE : error.message);
      }
      if (last === queue) form.removeAttribute("aria-busy");
    }));
  }

  function fail(reason) {
    byId("failure").textContent = reason;
    byId("failure").hidden = false;
    byId("failure").scrollIntoView({ block: "nearest" });
  }

  async function load(url, body) {
    const response = await fetch(url, body && { method: "POST", body });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    const unexplained = response.status === 413 ? PROXY_LIMIT : UNREACHABLE;
    return {
      url: response.url,
      form: page.getElementById("new"),
      signIn: page.querySelector(".sign-in form"),
      started: page.getElementById("live"),
      reason: page.querySelector("main .muted")?.textContent ?? unexplained,
    };
  }

  function withFile() {
    const body = new FormData(form);
    body.delete("arm_count");
    if (file) body.set("catalog", file);
    return body;
  }

  // Gives the form as the server redrew it, or the page of the experiment that it started.
  async function send(body) {
    byId("failure").hidden = true;
    const post = () => load(form.action, body).catch(() => ({ reason: UNREACHABLE }));
    let answer = await post();
    if (!answer.form && !answer.started) {
      await renewSession(body);
      answer = await post();
    }
    if (!answer.form && !answer.started) throw new Error(answer.reason);
    return answer;
  }

  // The session may have ended, or been replaced in another tab. After signing in, Start is pressed anew.
  async function renewSession(body) {
    let answer = await load(form.action);
    if (answer.signIn) {
      answer = await signIn(answer.signIn);
      body.set("preview", "1");
    }
    if (!answer.form) throw new Error(answer.reason);
    const token = answer.form.elements.csrf_token.value;
    for (const field of document.querySelectorAll("#new [name=csrf_token], header [name=csrf_token]")) {
      field.value = token;
    }
    body.set("csrf_token", token);
  }

  function signIn(keyForm) {
    const dialog = byId("signed-out");
    const show = (wanted) => {
      wanted.elements.next.value = form.getAttribute("action");
      dialog.querySelector("form").replaceWith(wanted);
      if (!dialog.open) dialog.showModal();
      wanted.elements.key.focus();
    };
    show(keyForm);
    return new Promise((resolve) => {
      let answer = { reason: "You are signed out. Send the form again to sign in." };
      dialog.onclose = () => resolve(answer);
      dialog.onsubmit = async (event) => {
        event.preventDefault();
        const body = new URLSearchParams(new FormData(event.target));
        const next = await load(event.target.action, body).catch(() => ({ reason: UNREACHABLE }));
        if (next.signIn) return show(next.signIn);
        if (next.form) answer = next;
        else answer = { reason: `${next.reason} Send the form again to sign in.` };
        dialog.close();
      };
    });
  }

  // What was picked while the answer was on its way is kept.
  function redraw(sent, draw) {
    const picked = [...form.querySelectorAll("select")]
      .filter((select) => sent.has(select.name) && select.value !== sent.get(select.name))
      .map((select) => [select, select.value]);
    const control = byId("field-control_arm_id");
    const { selectedIndex, length } = control;
    draw();
    for (const [select, value] of picked) select.value = value;
    // With another id column the control has another id, but is still the same row.
    const arms = control.querySelectorAll("option:not([data-gone])").length;
    if (isSameList && arms === length && selectedIndex > 0) {
      control.querySelector("[data-gone]")?.remove();
      control.selectedIndex = selectedIndex;
    }
  }

  async function preview() {
    if (!isStale) return;
    clearTimeout(typing);
    const body = withFile();
    body.set("preview", "1");
    body.delete("priors");
    isStale = false;
    try {
      const wanted = (await send(body)).form;
      // A refusal has no arms, and must not cost the choice of control.
      const isRefused = wanted.elements.digest?.value === "";
      redraw(body, () => {
        morph(byId("reading"), wanted.querySelector("#reading"));
        morph(byId("reach"), wanted.querySelector("#reach"));
        if (!isRefused) morph(byId("control"), wanted.querySelector("#control"));
      });
      isSameList ||= !isRefused && !isStale;
    } catch (error) {
      isStale = true;
      throw error;
    }
  }

  function previewSoon(milliseconds = 0) {
    isStale = true;
    clearTimeout(typing);
    typing = setTimeout(() => enqueue(preview), milliseconds);
  }

  // The server needs only the number of arms for this, so the file is not read again.
  async function estimate() {
    const body = new FormData(form);
    body.set("preview", "1");
    for (const name of ["names", "factors", "priors"]) body.delete(name);
    morph(byId("reach"), (await send(body)).form.querySelector("#reach"));
  }

  async function start(button) {
    while (isStale) await preview();
    const body = withFile();
    if (button.name) body.set(button.name, button.value);
    const answer = await send(body);
    if (answer.started) return location.assign(answer.url);
    redraw(body, () => {
      for (const part of form.querySelectorAll("[data-redrawn]")) {
        morph(part, answer.form.querySelector(`#${part.id}`));
      }
    });
    const invalid = form.querySelector("[data-invalid], [aria-invalid]");
    reveal(invalid ?? byId("start"));
  }

  function reveal(field) {
    const folded = field.closest("details");
    if (folded) folded.open = true;
    field.focus();
  }

  function hold(chosen) {
    enqueue(async () => {
      const source = await chosen();
      const isTooLarge = source?.size > Number(form.dataset.maxBytes);
      const held = source && !isTooLarge ? new File([await source.arrayBuffer()], source.name) : null;
      if (held?.name !== file?.name) {
        for (const option of form.querySelectorAll("#reading-options [name]")) option.value = "";
      }
      file = held;
      byId("file-name").textContent = file?.name ?? "";
      byId("too-large").hidden = !isTooLarge;
      byId("held").hidden = !file;
      byId("no-file").hidden = Boolean(file);
      isSameList = false;
      isStale = true;
      await preview();
    });
  }

  byId("catalog").addEventListener("change", ({ target }) => {
    const [chosen] = target.files;
    // Emptied, the field reports the same file when it is chosen again, and Back restores none.
    target.value = "";
    if (chosen) hold(() => chosen);
  });
  byId("remove-file").addEventListener("click", () => hold(() => null));
  byId("example").addEventListener("click", (event) => {
    event.preventDefault();
    const { href, download } = event.currentTarget;
    hold(async () => new File([await (await fetch(href)).blob()], download));
  });

  form.addEventListener("input", ({ target }) => {
    if (target.name === "control_arm_id") remember("control", target.value);
    if (["names", "factors", "sheet"].includes(target.name)) isSameList = false;
    if (target.matches("[data-preview]")) previewSoon(target.matches("select") ? 0 : 400);
    else if (form.elements.daily_visitors.value || target.name === "daily_visitors") {
      clearTimeout(estimating);
      estimating = setTimeout(() => isStarting || enqueue(estimate), 400);
    }
  });
  byId("reach").addEventListener("click", ({ target }) => {
    if (!target.matches("[data-use-epsilon]")) return;
    form.elements.epsilon.value = target.value;
    form.elements.epsilon.focus();
  });
  form.addEventListener("invalid", () => reveal(form.querySelector("input:invalid")), true);
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    if (!event.submitter?.matches("[data-final]")) return enqueue(preview);
    if (isStarting) return;
    isStarting = true;
    enqueue(() => start(event.submitter).finally(() => (isStarting = false)));
  });
  // The last day ends in the zone that the other pages show, with that day's offset.
  form.addEventListener("formdata", ({ formData }) => {
    const offset = new Date(`${formData.get("ends_at")}T23:59:59`).getTimezoneOffset();
    formData.set("utc_offset", -offset || 0);
  });

  const deadline = form.querySelector("[data-ends-at]");
  if (deadline) {
    const at = new Date(deadline.dataset.endsAt);
    const local = new Date(at - 60_000 * at.getTimezoneOffset());
    form.elements.ends_at.defaultValue = local.toISOString().slice(0, 10);
  }

  // Back and Reload may restore the typed names, but not their preview, which holds the control.
  function restore() {
    if (!form.elements.names.value && !form.elements.factors.value) return;
    const control = byId("field-control_arm_id");
    const chosen = recall("control");
    if (chosen && control.length === 1) control.add(new Option(chosen, chosen, true, true));
    previewSoon();
  }
  addEventListener("pageshow", () => setTimeout(restore));
}

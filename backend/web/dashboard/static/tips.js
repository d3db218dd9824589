// Shows a mark's values: under the pointer, or by the arrow keys in a chart that has the focus.
"use strict";

{
  const tip = document.getElementById("tip");
  let current = null;

  function show(mark) {
    current?.removeAttribute("data-current");
    current = mark;
    tip.hidden = !mark;
    if (!mark) return;
    mark.setAttribute("data-current", "");
    const text = mark.dataset.tip + (mark.dataset.at ? `\n${localTime(mark.dataset.at)}` : "");
    if (tip.textContent !== text) tip.textContent = text;
    tip.classList.toggle("titled", !("plain" in mark.dataset));
    const box = mark.getBoundingClientRect();
    const room = document.documentElement.clientWidth - tip.offsetWidth - 8;
    const left = Math.max(8, Math.min(box.left + (box.width - tip.offsetWidth) / 2, room));
    const above = box.top - tip.offsetHeight - 8;
    tip.style.left = `${left + scrollX}px`;
    tip.style.top = `${(above < 8 ? box.bottom + 8 : above) + scrollY}px`;
  }

  document.addEventListener("pointerover", (event) => show(event.target.closest("[data-tip]")));
  document.addEventListener("focusout", () => show(null));
  document.addEventListener("refreshed", () => {
    show(current?.isConnected && current.dataset.tip ? current : null);
  });
  document.addEventListener("keydown", (event) => {
    if (event.key === "Escape") show(null);
    const step = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 }[event.key];
    if (!step || !event.target.matches("[data-chart]")) return;
    event.preventDefault();
    const marks = [...event.target.querySelectorAll("[data-tip]")];
    const index = marks.indexOf(current);
    show(marks.at(index < 0 ? Math.min(step, 0) : (index + step) % marks.length));
  });
}

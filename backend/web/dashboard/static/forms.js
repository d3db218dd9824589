// Copy buttons, and the form for a new experiment, which must not reload or it would lose its file.
"use strict";

document.addEventListener("click", async (event) => {
  const button = event.target.closest("[data-copy]");
  if (!button) return;
  const code = button.closest("figure").querySelector("code");
  getSelection().selectAllChildren(code);
  // Without HTTPS there is no clipboard, and the selection has to do.
  if (!navigator.clipboard) return;
  await navigator.clipboard.writeText(code.textContent);
  button.textContent = "Copied";
  setTimeout(() => (button.textContent = "Copy"), 1500);
});

if (document.getElementById("new")) {
  const form = document.getElementById("new");
  const failure = document.getElementById("failure");
  let latest = 0;

  // Hands the form as the server redrew it to `apply`, unless a later request overtook this one.
  async function send(more, apply) {
    const turn = ++latest;
    const body = new FormData(form);
    for (const [name, value] of Object.entries(more)) body.set(name, value);
    form.setAttribute("aria-busy", "true");
    failure.hidden = true;
    try {
      const response = await fetch(form.action, { method: "POST", body });
      if (response.redirected) return location.assign(response.url);
      const page = new DOMParser().parseFromString(await response.text(), "text/html");
      if (turn !== latest) return;
      const wanted = page.getElementById("new");
      if (wanted) apply(wanted);
      else fail(page.querySelector("main .muted")?.textContent ?? `Error ${response.status}.`);
    } catch {
      fail("The form could not be sent. Check the server, or choose the file again if it changed.");
    }
    if (turn === latest) form.removeAttribute("aria-busy");
  }

  function fail(reason) {
    failure.textContent = reason;
    failure.hidden = false;
    failure.scrollIntoView({ block: "nearest" });
  }

  form.addEventListener("change", (event) => {
    if (!event.target.matches("[data-preview]")) return;
    send({ preview: "1" }, (wanted) => {
      for (const part of form.querySelectorAll("[data-from-catalog]")) {
        morph(part, wanted.querySelector(`#${part.id}`));
      }
    });
  });

  form.addEventListener("submit", (event) => {
    event.preventDefault();
    send({}, (wanted) => {
      morphChildren(form, wanted);
      form.querySelector("[data-invalid], [aria-invalid]")?.focus();
    });
  });
}

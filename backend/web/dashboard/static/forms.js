// Copy and Print buttons, and what a form keeps through Back.
"use strict";

document.addEventListener("click", async (event) => {
  if (event.target.closest("[data-print]")) return print();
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

// Back loads a page anew and restores what was typed. What it leaves out is kept with the history entry.
const cameBack = performance.getEntriesByType("navigation")[0]?.type === "back_forward";
const recall = (name) => (cameBack ? history.state?.[name] : undefined);
const remember = (name, value) => history.replaceState({ ...history.state, [name]: value }, "");

// With the ids that it had, a form that is sent again makes nothing new. A hidden form's buttons may repeat.
for (const field of document.querySelectorAll("main form:not([hidden]) :is([name=form_id], [name=receipt])")) {
  const name = `${field.form.getAttribute("action")} ${field.name}`;
  field.value = recall(name) ?? field.value;
  remember(name, field.value);
}

// The page that was last previewed is offered again.
const previewed = document.querySelector("#preview-page [name=site]");
if (previewed) {
  previewed.value ||= localStorage.getItem("previewed") ?? "";
  previewed.form.addEventListener("submit", () => localStorage.setItem("previewed", previewed.value));
}

// Fields of the forms that steer an experiment: a deadline in local time, and a choice of arm.
"use strict";

// The server speaks UTC, and the field shows the zone that every other time on the pages is in.
for (const field of document.querySelectorAll("input[data-utc]")) {
  const toMinute = (time) => time.toISOString().slice(0, 16);
  const given = field.defaultValue;
  const at = new Date(`${given}Z`);
  if (!isNaN(at)) field.defaultValue = toMinute(new Date(at - 60_000 * at.getTimezoneOffset()));
  field.closest(".field").querySelector("[data-zone]").textContent =
    Intl.DateTimeFormat().resolvedOptions().timeZone;
  field.form.addEventListener("formdata", ({ formData }) => {
    const isEdited = field.value !== field.defaultValue;
    formData.set(field.name, isEdited ? field.value && toMinute(new Date(field.value)) : given);
  });
}

// The list holds every arm, and the search narrows it.
for (const search of document.querySelectorAll("[data-choices] input")) {
  const picker = search.closest("[data-choices]");
  const list = picker.querySelector("select");
  const status = picker.querySelector("[role=status]");
  const all = [...list.options];

  function offer(options, message) {
    const chosen = list.selectedOptions[0];
    list.replaceChildren(...options);
    (options.includes(chosen) ? chosen : options[0]).selected = true;
    status.textContent = message;
  }

  async function narrow(text) {
    const response = await fetch(`${picker.dataset.choices}?${new URLSearchParams({ search: text })}`);
    const ids = new Set(await response.json());
    if (text !== search.value) return;
    const found = all.filter((option) => ids.has(option.value));
    if (found.length) offer(found, found.length === 1 ? "1 arm matches." : `${found.length} arms match.`);
    else offer(all, "No arm matches.");
  }

  let pause;
  search.addEventListener("keydown", (event) => event.key === "Enter" && event.preventDefault());
  search.addEventListener("input", () => {
    clearTimeout(pause);
    if (!search.value.trim()) return offer(all, "");
    const fail = () => offer(all, "The search failed. The list has every arm.");
    pause = setTimeout(() => narrow(search.value).catch(fail), 150);
  });
}

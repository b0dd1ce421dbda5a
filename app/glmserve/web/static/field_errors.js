// Shows a form's failure at the field that it is about.

import { fieldsIn } from "./fields.js";
import { on } from "./requests.js";

/** The path may lead into a field's value, or to a group of fields. */
function fieldAt(form, path) {
  const isWithin = (inner, outer) => `${inner}.`.startsWith(`${outer}.`);
  return fieldsIn(form).find(({ dataset }) => isWithin(path, dataset.path) || isWithin(dataset.path, path));
}

const homes = new WeakMap();

export function unmark(form) {
  form.querySelector("[aria-invalid]")?.removeAttribute("aria-invalid");
  const alert = form.querySelector("[role=alert]");
  alert.replaceChildren();
  homes.get(form)?.after(alert);
}

on("submit", "form[data-fields]", unmark);
on("failure", "form[data-fields]", (form, { detail: error }) => {
  const field = error.field ?? (error.path && fieldAt(form, error.path));
  if (!field) return;
  const alert = form.querySelector("[role=alert]");
  if (!homes.has(form)) homes.set(form, alert.previousElementSibling);
  field.closest(".field").after(alert);
  field.ariaInvalid = "true";
  for (const section of form.querySelectorAll("details")) section.open ||= section.contains(field);
  (field.querySelector("summary") ?? field).focus();
  alert.scrollIntoView({ block: "nearest" });
});

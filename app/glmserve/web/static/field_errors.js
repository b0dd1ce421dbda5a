// Shows a form's failure at the field that it is about.

import { entered, fieldsIn, labelOf } from "./fields.js";
import { on } from "./requests.js";

const PATH = /(?<![\w.])('?)([a-z][a-z0-9_]*(?:\.[a-z][a-z0-9_]*)*)('?)/g;

/** The API's messages name an option by its path. One that the person set is the likeliest cause. */
function blamedField(form, message) {
  const fields = fieldsIn(form);
  const named = [...message.matchAll(PATH)].flatMap(({ 1: quote, 2: path, index }) => {
    const field = fields.find(({ dataset }) => `${path}.`.startsWith(`${dataset.path}.`));
    // A path of one word, such as name or sheet, is also a word of ordinary sentences.
    const isPath = /[._]/.test(path) || (quote ? index === 0 : message.includes(`${path} option`));
    return field && (isPath || entered(field).length) ? [{ field, weight: 2 * !!entered(field).length + isPath }] : [];
  });
  const holdsQuoted = (field) => [entered(field)].flat().some((value) => value && message.includes(`'${value}'`));
  const [first] = named.filter(({ field }) => field.name !== "target").sort((a, b) => b.weight - a.weight);
  return first?.field ?? fields.findLast(holdsQuoted);
}

/** With the form's labels in place of the API's paths. */
function inFormWords(form, message) {
  const fields = new Map(fieldsIn(form).map((field) => [field.dataset.path, field]));
  return message.replace(PATH, (whole, opening, path, closing, index) => {
    const isPath = opening ? index === 0 && closing : /[._]/.test(path) && !closing;
    return isPath && fields.has(path) ? `“${labelOf(fields.get(path))}”` : whole;
  });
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
  const field = error.field ?? (error.status === 422 && blamedField(form, error.message));
  if (!field) return;
  const alert = form.querySelector("[role=alert]");
  if (!homes.has(form)) homes.set(form, alert.previousElementSibling);
  if (!error.field) alert.textContent = inFormWords(form, error.message);
  field.closest(".field").after(alert);
  field.ariaInvalid = "true";
  for (const section of form.querySelectorAll("details")) section.open ||= section.contains(field);
  (field.querySelector("summary") ?? field).focus();
  alert.scrollIntoView({ block: "nearest" });
});

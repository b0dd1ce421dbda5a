// Shows a form's failure at the field that it is about.

import { entered, fieldsIn, labelOf } from "./fields.js";
import { on } from "./requests.js";

const PATH = /(?<![\w.'])('?)([a-z]\w*(?:\.\w+)*)\1/g;

function fieldAt(form, path) {
  return fieldsIn(form).find(({ dataset }) => `${path}.`.startsWith(`${dataset.path}.`));
}

/** The API's messages name an option by its path. One that the person set is the likelier cause. */
function blamedField(form, message) {
  const named = [...message.matchAll(PATH)].flatMap(({ 1: quote, 2: path, index }) => {
    const field = fieldAt(form, path);
    if (!field || path === "target") return [];
    // A path of one word, such as name or sheet, is also a word of ordinary sentences.
    const isPath = quote ? index === 0 : /[._]/.test(path) || message.includes(`${path} option`);
    const weight = 2 * isPath + (entered(field).length > 0);
    return weight ? [{ field, weight }] : [];
  });
  const holdsQuoted = (field) => [entered(field)].flat().some((value) => value && message.includes(`'${value}'`));
  return named.sort((a, b) => b.weight - a.weight)[0]?.field ?? fieldsIn(form).findLast(holdsQuoted);
}

/** With the form's labels in place of the API's paths. Other quoted words are the person's own. */
function inFormWords(form, message) {
  return message.replace(PATH, (whole, quote, path, index) => {
    const field = (quote ? index === 0 : /[._]/.test(path)) && fieldAt(form, path);
    return field ? `“${labelOf(field)}”` : whole;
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

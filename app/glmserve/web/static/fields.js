// The fields that the server derived from a schema (see form_fields.py): reading and setting them.

import { on } from "./requests.js";

/** What a person typed can't be sent. */
export class FieldError extends Error {
  constructor(field, advice) {
    super(`${labelOf(field)}: ${advice}`);
    this.field = field;
  }
}

function labelOf(field) {
  return field.closest(".field").firstElementChild.textContent;
}

export function fieldsIn(element) {
  return [...element.querySelectorAll("[data-path]")];
}

function number(text, field) {
  const value = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i.test(text.trim()) ? Number(text) : NaN;
  if (Number.isFinite(value)) return value;
  throw new FieldError(field, `“${text}” is not a number like 0.5 or 1000.`);
}

function numbers(text, field) {
  const items = text.split(/[\s,;[\]]+/).filter(Boolean);
  const [unclear, whole, rest] = text.match(/(?<![\d.e-])(\d+),(\d+)(?![\d.])/i) ?? [];
  if (unclear) {
    const advice = `write ${whole}.${rest} for one number, or put a space after the comma for two.`;
    throw new FieldError(field, `“${unclear}” can be read in two ways: ${advice}`);
  }
  return items.length > 1 ? items.map((item) => number(item, field)) : number(items[0] ?? text, field);
}

function json(text, field) {
  try {
    return JSON.parse(text);
  } catch {
    throw new FieldError(field, `write it like this: ${field.parentElement.querySelector("code").textContent}`);
  }
}

const PARSERS = {
  text: (text) => text,
  column: (name) => name,
  columns: (names) => names,
  entries: (entries) => entries,
  lines: (text) => text.split("\n").filter(Boolean),
  label: (text) => (String(Number(text)) === text ? Number(text) : text),
  choice: json,
  json,
  number,
  numbers,
};

/** As it stands in the form: a text, or a list of what is ticked. Its length is 0 if it is not set. */
export function entered(field) {
  return field.value ?? [...field.querySelectorAll(":checked")].map((box) => box.value);
}

export function enter(field, value) {
  if (value.length) listColumns(field);
  if ("value" in field) field.value = value;
  else for (const box of field.querySelectorAll("input")) box.checked = value.includes(box.value);
}

/** The form as a nested object. A field left at its default is left out. */
export function readFields(form) {
  const result = {};
  for (const field of fieldsIn(form)) {
    if (!entered(field).length) continue;
    const keys = field.dataset.path.split(".");
    const last = keys.pop();
    keys.reduce((parent, key) => (parent[key] ??= {}), result)[last] = PARSERS[field.dataset.kind](entered(field), field);
  }
  return result;
}

/** Makes each closed section say what is set inside it. */
export function summarise(form) {
  for (const field of form.querySelectorAll("[data-kind=columns]")) {
    field.querySelector("summary").textContent = entered(field).join(", ") || "Choose columns";
  }
  for (const badge of form.querySelectorAll("summary > .set")) {
    const count = fieldsIn(badge.closest("details")).filter((field) => entered(field).length).length;
    badge.textContent = count ? `${count} set` : "";
  }
}

export function columnNames() {
  return [...document.getElementById("column-names").options].map(({ value }) => value);
}

// A table can have thousands of columns, so a picker gets them only once it can be seen.
function listColumns(picker) {
  if (!picker.dataset.kind.startsWith("column") || "listed" in picker.dataset) return;
  picker.dataset.listed = "";
  if (picker.options) {
    const { value } = picker;
    picker.length = 1;
    for (const name of columnNames()) picker.add(new Option(name, name, false, name === value));
    return;
  }
  const ticked = new Set([...picker.querySelectorAll("input")].map((box) => box.value));
  for (const value of columnNames().filter((name) => !ticked.has(name))) {
    const label = document.createElement("label");
    label.append(Object.assign(document.createElement("input"), { type: "checkbox", value }), " ", value);
    picker.querySelector(".choices").append(label);
  }
}

function listVisibleColumns() {
  for (const picker of document.querySelectorAll("[data-kind^=column]")) {
    if (!picker.closest("details:not([open])")) listColumns(picker);
  }
}

on("toggle", "details", listVisibleColumns);
on("input", "form", summarise);
listVisibleColumns();
for (const form of document.forms) summarise(form);

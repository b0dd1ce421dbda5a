// The ticked rows of a list. They are kept by id for as long as the tab is open, across pages and searches.

import { refresh } from "./lists.js";
import { API, ROOT, attempt, call, on } from "./requests.js";

const MOST_NAMED = 12;
const bar = document.getElementById("selection");

/** Each title, by its path in the API. */
function load() {
  return new Map(JSON.parse(sessionStorage.getItem(API) ?? "[]"));
}

function change(edit) {
  const all = load();
  edit(all);
  sessionStorage.setItem(API, JSON.stringify([...all]));
  show();
}

/** Those of this list's kind. */
function selected() {
  return [...load()].filter(([path]) => path.startsWith(`/${bar.dataset.kind}/`));
}

export function unselect(path) {
  change((all) => all.delete(path));
}

function boxes() {
  return [...document.querySelectorAll("[data-select]")];
}

function named(rows) {
  const titles = rows.slice(0, MOST_NAMED).map(([, title]) => title);
  return rows.length > MOST_NAMED ? [...titles, `and ${rows.length - MOST_NAMED} more`] : titles;
}

function show() {
  if (!bar) return;
  const rows = new Map(selected());
  for (const box of boxes()) box.checked = rows.has(box.dataset.select);
  const here = boxes().filter((box) => box.checked).length;
  const all = document.getElementById("select-all");
  if (all) Object.assign(all, { checked: here > 0 && here === boxes().length, indeterminate: here > 0 && here < boxes().length });
  bar.hidden = !rows.size;
  bar.querySelector("output").value = `${rows.size} ticked` + (rows.size > here ? `, ${rows.size - here} not shown here` : "");
  const compare = document.getElementById("compare-selected");
  if (compare) compare.disabled = rows.size < 2;
}

function tick(some, isTicked) {
  change((all) => {
    for (const { dataset } of some) {
      if (isTicked) all.set(dataset.select, dataset.title);
      else all.delete(dataset.select);
    }
  });
}

on("change", "[data-select]", (box) => tick([box], box.checked));
on("change", "#select-all", (box) => tick(boxes(), box.checked));
on("click", "#clear-selected", () => change((all) => selected().forEach(([path]) => all.delete(path))));
on("click", "#compare-selected", () => {
  const query = new URLSearchParams(selected().map(([path]) => ["model", path.split("/").pop()]));
  location.assign(`${ROOT}/compare?${query}`);
});

/** Gives the reason if the service keeps it. A model that a name serves is never deleted here. */
async function remove([path, title]) {
  try {
    await call("DELETE", path);
  } catch (error) {
    if (error.code === "only_version") return `${title} is live: delete it by its own button.`;
    if (error.status === 409) return `${title}: ${error.message}`;
    if (error.status !== 404) throw error;
  }
  unselect(path);
}

on("click", "#delete-selected", () => {
  const rows = selected();
  if (!confirm(`Delete these ${rows.length}? This can't be undone.\n\n${named(rows).join("\n")}`)) return;
  attempt(bar, async () => {
    const kept = [];
    try {
      for (const row of rows) kept.push(await remove(row));
    } finally {
      await refresh();
    }
    if (kept.some(Boolean)) throw new Error(["These were not deleted.", ...kept.filter(Boolean)].join("\n"));
  });
});

addEventListener("pageshow", show);
document.addEventListener("refreshed", show);
show();

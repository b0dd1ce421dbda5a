// The part of a dataset's page that needs its profile. That takes a moment, so it arrives later.

import { columnNames } from "./fields.js";
import { clearFailure, coalesced, fetchHtml, on, onSubmit, showFailure } from "./requests.js";

const exploration = document.getElementById("exploration");
const status = document.getElementById("exploring");
const retry = document.getElementById("explore-again");

const load = coalesced(async () => {
  const query = location.search;
  const part = await fetchHtml(exploration.dataset.source + query);
  if (query === location.search) exploration.replaceChildren(...part.body.children);
});

async function explore() {
  clearFailure(exploration);
  status.hidden = false;
  retry.hidden = true;
  try {
    await load();
  } catch (error) {
    showFailure(exploration, error);
    retry.hidden = false;
  }
  status.hidden = exploration.children.length > 0 || !retry.hidden;
}

function exploreWith(key, value) {
  const url = new URL(location);
  url.searchParams.set(key, value);
  history.replaceState(history.state, "", url);
  return explore();
}

async function showColumns(page) {
  await exploreWith("page", page);
  if (!retry.hidden) return retry.focus();
  const heading = document.getElementById("columns");
  heading?.focus();
  heading?.scrollIntoView();
}

on("change", "#target", (select) => {
  // Its charts and suggestions are about the earlier target.
  exploration.replaceChildren();
  exploreWith("target", select.value);
});
on("click", "#explore-again", explore);
on("click", "#exploration .pager a", (link, event) => {
  event.preventDefault();
  showColumns(new URL(link.href).searchParams.get("page"));
});
onSubmit("#find-column", (form) => {
  // A text field holds no line break.
  const plain = (name) => name.replace(/\s/g, "").toLowerCase();
  const [names, typed] = [columnNames(), form.elements.column.value];
  const position = names.includes(typed) ? names.indexOf(typed) : names.map(plain).indexOf(plain(typed));
  if (position < 0) throw new Error("No column has that name.");
  return showColumns(Math.floor(position / form.dataset.pageSize) + 1);
});
if (exploration) explore();

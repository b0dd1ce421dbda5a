// Uploading a file, correcting how it was read, exploring it and training on it.

import { readFields } from "./fields.js";
import { API, ROOT, Refusal, call, coalesced, fetchHtml, on, onSubmit } from "./requests.js";

// fetch can't report the progress of an upload.
function send(url, body, onProgress) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.upload.onprogress = (event) => onProgress(event.loaded / event.total);
    request.onload = () => resolve(request);
    request.onerror = () => reject(new Error("The upload broke off. Try again."));
    request.open("POST", url);
    request.send(body);
  });
}

onSubmit("#upload", async (form) => {
  const query = new URLSearchParams();
  for (const [key, value] of Object.entries(readFields(form))) {
    for (const item of [value].flat()) query.append(key, item);
  }
  const bar = form.querySelector("progress");
  bar.hidden = false;
  try {
    const answer = await send(`${API}/datasets?${query}`, new FormData(form), (share) => {
      // A bar without a value keeps moving while the server reads the file.
      if (share < 1) bar.value = share;
      else bar.removeAttribute("value");
    });
    if (answer.status === 422) form.querySelector("details").open = true;
    if (answer.status >= 400) throw new Refusal(answer.status, answer.responseText);
    location.assign(`${ROOT}/datasets/${JSON.parse(answer.responseText).id}`);
  } finally {
    bar.hidden = true;
  }
});

on("dragover", ".drop", (zone, event) => {
  event.preventDefault();
  zone.classList.add("over");
});
on("dragleave", ".drop", (zone) => zone.classList.remove("over"));
on("drop", ".drop", (zone, event) => {
  event.preventDefault();
  zone.classList.remove("over");
  const input = zone.querySelector("input");
  input.files = event.dataTransfer.files;
  input.form.requestSubmit();
});

// What was found on one sheet says nothing about another.
on("input", "#reread-sheet", (sheet) => {
  for (const field of sheet.form.querySelectorAll("[data-path]")) {
    if (field !== sheet && field.dataset.path !== "missing_token") field.value = "";
  }
});

onSubmit("#reread", async (form) => {
  const { dataset } = form.dataset;
  const options = readFields(form);
  const [column, type] = [form.elements.column.value, form.elements.type.value];
  if (column) {
    const others = (options.column_type ?? []).filter((entry) => entry.replace(/:\w+$/, "") !== column);
    options.column_type = [...others, `${column}:${type}`];
  }
  const { id } = await call("POST", `/datasets/${dataset}/reread`, options);
  location.assign(`${ROOT}/datasets/${id}?corrects=${dataset}`);
});

async function train(spec) {
  const job = await call("POST", "/jobs", spec);
  location.assign(`${ROOT}/jobs/${job.id}?then=model`);
}

onSubmit("#train", (form) =>
  train({ dataset: form.dataset.dataset, target: form.elements.target.value, ...readFields(form) }),
);
onSubmit("#train-suggested", (form) => train(JSON.parse(form.dataset.spec)));

// The profile of a large table takes a moment, so it arrives after the rest of the page.
const exploration = document.getElementById("exploration");
const explore = coalesced(async () => {
  const part = await fetchHtml(exploration.dataset.source + location.search);
  exploration.replaceChildren(...(part.querySelector("main") ?? part.body).children);
});

function exploreWith(key, value) {
  const url = new URL(location);
  url.searchParams.set(key, value);
  history.replaceState(null, "", url);
  return explore();
}

async function showColumns(page) {
  await exploreWith("page", page);
  const heading = document.getElementById("columns");
  heading.focus();
  heading.scrollIntoView();
}

on("change", "#train [name=target]", (select) => exploreWith("target", select.value));
on("click", "#exploration .pager a", (link, event) => {
  event.preventDefault();
  showColumns(new URL(link.href).searchParams.get("page"));
});
onSubmit("#find-column", (form) => {
  const names = [...document.getElementById("column-names").options].map(({ value }) => value);
  const position = names.indexOf(form.elements.column.value);
  if (position < 0) throw new Error("No column has that name.");
  return showColumns(Math.floor(position / form.dataset.pageSize) + 1);
});
if (exploration) explore();

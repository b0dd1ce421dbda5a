// The start page: a file, chosen or dropped anywhere, becomes a dataset.

import { unmark } from "./field_errors.js";
import { enter, fieldsIn, readFields, summarise } from "./fields.js";
import { API, ROOT, Refusal, UNREACHABLE, on, onSubmit, showFailure } from "./requests.js";

const form = document.getElementById("upload");
// The options belong to one file. Once they have been sent with it, another file starts without them.
let optionsAreUsed = false;

function forgetOptions() {
  for (const field of fieldsIn(form)) enter(field, "");
  summarise(form);
  optionsAreUsed = false;
}

function takeNewFile() {
  if (optionsAreUsed) forgetOptions();
  unmark(form);
}

// fetch can't report the progress of an upload.
function send(url, body, onProgress) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.upload.onprogress = (event) => onProgress(event.loaded / event.total);
    request.onload = () => {
      if (request.status < 400) resolve(JSON.parse(request.responseText));
      else reject(new Refusal(request.status, request.responseText));
    };
    request.onerror = () => reject(new Error(`${UNREACHABLE} If the file has changed, choose it again.`));
    request.open("POST", url);
    request.send(body);
  });
}

onSubmit("#upload", async () => {
  const query = new URLSearchParams();
  for (const [key, value] of Object.entries(readFields(form))) {
    for (const item of [value].flat()) query.append(key, item);
  }
  const bar = form.querySelector("progress");
  bar.hidden = false;
  optionsAreUsed = true;
  try {
    const { id } = await send(`${API}/datasets?${query}`, new FormData(form), (share) => {
      // A bar without a value keeps moving while the server reads the file.
      if (share < 1) bar.value = share;
      else bar.removeAttribute("value");
    });
    form.reset();
    forgetOptions();
    location.assign(`${ROOT}/datasets/${id}`);
  } finally {
    bar.hidden = true;
  }
});
on("change", "#file", takeNewFile);

function onFileDrag(type, handler) {
  document.addEventListener(type, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dropping", type === "dragover");
    handler?.(event.dataTransfer.files);
  });
}

if (form) {
  onFileDrag("dragover");
  onFileDrag("dragleave");
  onFileDrag("drop", (files) => {
    if (form.ariaBusy) return showFailure(form, new Error("Wait until this upload has ended."));
    if (files.length !== 1) return showFailure(form, new Error("Drop one file at a time."));
    form.elements.file.files = files;
    takeNewFile();
    form.requestSubmit();
  });
}

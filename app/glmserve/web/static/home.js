// The start page: a file, chosen or dropped anywhere, becomes a dataset.

import { unmark } from "./field_errors.js";
import { enter, fieldsIn, readFields, summarise } from "./fields.js";
import { uploadFile } from "./file_upload.js";
import { ROOT, on, onSubmit, showFailure } from "./requests.js";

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

onSubmit("#upload", async () => {
  const options = readFields(form);
  optionsAreUsed = true;
  const { id } = await uploadFile(form, options);
  form.reset();
  forgetOptions();
  location.assign(`${ROOT}/datasets/${id}`);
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

// A name's page: training its live version's spec on a dataset, or on a new file.

import { uploadFile } from "./file_upload.js";
import { ROOT, call, fetchHtml, on, onSubmit, showFailure } from "./requests.js";

const form = document.getElementById("retrain");

async function listDatasets(picker) {
  const part = await fetchHtml(picker.dataset.source);
  picker.replaceChildren(picker.options[0], ...part.querySelectorAll("option"));
  picker.value = "";
}

// Only one of the two holds a choice, so it is plain which is sent.
on("change", "#retrain-dataset", () => (form.elements.file.value = ""));
on("change", "#retrain-file", () => (form.elements.picker.value = ""));

onSubmit("#retrain", async () => {
  const { name } = form.dataset;
  const { picker, file } = form.elements;
  if (file.value) {
    // If the job is refused, a second try doesn't upload the file again.
    const uploaded = await uploadFile(form, { like: name });
    picker.add(new Option(uploaded.name, uploaded.id, false, true), 1);
    file.value = "";
  }
  if (!picker.value) throw new Error("Choose a dataset or a file.");
  const job = await call("POST", `/names/${name}/retrain`, { dataset: picker.value });
  location.assign(`${ROOT}/jobs/${job.id}?then=name`);
});

if (form) listDatasets(form.elements.picker).catch((error) => showFailure(form, error));

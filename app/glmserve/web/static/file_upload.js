// Sending a file, with its progress.

import { API, FROM_PAGE, Refusal, UNREACHABLE } from "./requests.js";

// fetch can't report the progress of an upload.
function send(url, body, onProgress) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.upload.onprogress = (event) => onProgress(event.loaded / event.total);
    request.onload = () => {
      if (request.status < 400) resolve(request.responseText);
      else reject(new Refusal(request.status, request.responseText));
    };
    request.onerror = () => reject(new Error(`${UNREACHABLE} If the file has changed, choose it again.`));
    request.open("POST", url);
    request.setRequestHeader(...FROM_PAGE);
    request.send(body);
  });
}

/** Makes a dataset of the form's `file`, and moves the form's progress bar. */
export async function uploadFile(form, options) {
  const query = new URLSearchParams();
  for (const [key, value] of Object.entries(options)) {
    for (const item of [value].flat()) query.append(key, item);
  }
  const body = new FormData();
  body.set("file", form.elements.file.files[0]);
  const bar = form.querySelector("progress");
  bar.hidden = false;
  try {
    const answer = await send(`${API}/datasets?${query}`, body, (share) => {
      // A bar without a value keeps moving while the server reads the file.
      if (share < 1) bar.value = share;
      else bar.removeAttribute("value");
    });
    return JSON.parse(answer);
  } finally {
    bar.hidden = true;
  }
}

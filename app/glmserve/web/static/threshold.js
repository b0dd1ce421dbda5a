// The threshold slider. Its scores and its confusion matrix are shown only for where it stands.

import { clearFailure, coalesced, fetchHtml, on, showFailure } from "./requests.js";

const slider = document.getElementById("threshold");
const ownLabel = document.getElementById("threshold-value")?.value;
let chosen = null;

/** Null while the model's own threshold holds, which may lie between the slider's steps. */
export function chosenThreshold() {
  return chosen;
}

/** `pending` dims the parts that follow the slider, and `failed` hides them. */
function mark(state) {
  for (const part of document.querySelectorAll("#at-threshold, #confusion_matrix")) part.dataset.state = state;
}

const fetchScores = coalesced(async () => {
  const asked = chosen;
  const part = await fetchHtml(`${slider.dataset.source}?threshold=${asked ?? slider.defaultValue}`);
  const figure = document.adoptNode(part.getElementById("confusion_matrix"));
  const picture = Object.assign(figure.querySelector("img"), { loading: "eager" });
  await picture.decode().catch(() => {
    throw new Error("The confusion matrix couldn't be drawn.");
  });
  document.getElementById("at-threshold").replaceWith(part.getElementById("at-threshold"));
  document.getElementById("confusion_matrix").replaceWith(figure);
  mark(asked === chosen ? "current" : "pending");
});

async function rescore() {
  clearFailure(slider);
  if (!document.querySelector("#at-threshold[data-state=failed]")) mark("pending");
  try {
    await fetchScores();
  } catch (error) {
    mark("failed");
    const retry = { type: "button", className: "quiet", textContent: "Try again", onclick: rescore };
    showFailure(slider, error).append(" ", Object.assign(document.createElement("button"), retry));
  }
}

function choose(threshold) {
  chosen = threshold;
  document.getElementById("threshold-value").value = chosen ?? ownLabel;
  document.getElementById("threshold-reset").hidden = chosen === null;
  slider.dispatchEvent(new Event("threshold"));
  rescore();
}

on("input", "#threshold", () => choose(slider.value));
on("click", "#threshold-reset", () => {
  slider.value = slider.defaultValue;
  slider.focus();
  choose(null);
});

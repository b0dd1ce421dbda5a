// A model's page: the threshold slider, trying a prediction, and the relativities.

import "./prediction.js";
import { attempt, fetchHtml, on } from "./requests.js";
import "./threshold.js";

// They take a pass over the training rows, so they are fetched only when someone looks.
on("toggle", "#relativities", (section) => {
  if (!section.open || section.querySelector("table")) return;
  const place = section.lastElementChild;
  attempt(section, async () => {
    place.replaceChildren("Reading the training rows…");
    const part = await fetchHtml(section.dataset.source).finally(() => place.replaceChildren());
    place.append(...part.body.children);
  });
});

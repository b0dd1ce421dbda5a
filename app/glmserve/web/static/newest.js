// The newest version beside the live one, on a name's page. It follows promotions and deletions.

import { clearFailure, coalesced, fetchHtml, showFailure } from "./requests.js";

const section = document.getElementById("newest");

const load = coalesced(async () => {
  const shown = section.firstElementChild;
  clearFailure(section);
  try {
    shown.replaceChildren(...(await fetchHtml(section.dataset.source)).body.children);
  } catch (error) {
    shown.replaceChildren();
    showFailure(section, error);
  }
});

if (section) {
  load();
  document.addEventListener("refreshed", load);
}

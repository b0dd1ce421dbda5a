// Keeps a list current. Its page marks the parts that can change with `data-current` and an id.

import { bringUpToDate, poll } from "./freshness.js";
import { coalesced, fetchHtml, on } from "./requests.js";

const POLL_MS = 1500;
const TYPING_MS = 250;

/** Replaces only what differs, so that the focus and a click in progress stay where they are. */
function patch(shown, fresh) {
  if (shown.isEqualNode(fresh)) return;
  const isAlike = shown.cloneNode().isEqualNode(fresh.cloneNode()) && shown.childNodes.length === fresh.childNodes.length;
  if (!isAlike) return shown.replaceWith(fresh);
  [...fresh.childNodes].forEach((child, at) => patch(shown.childNodes[at], child));
}

/** Shows the page as the server has it now. */
export const refresh = coalesced(async () => {
  const parts = document.querySelectorAll("[data-current]");
  if (!parts.length) return location.reload();
  const address = location.href;
  const page = await fetchHtml(address);
  if (address !== location.href) return;
  for (const part of parts) {
    const fresh = page.getElementById(part.id);
    if (fresh) patch(part, fresh);
    else part.replaceChildren();
  }
  document.dispatchEvent(new Event("refreshed"));
});

const list = document.getElementById("list");
const filters = document.getElementById("filters");
let typing;

const update = () => bringUpToDate(list, refresh);

function filter() {
  clearTimeout(typing);
  const set = [...new FormData(filters)].filter(([, value]) => value);
  history.replaceState(history.state, "", set.length ? `?${new URLSearchParams(set)}` : location.pathname);
  update();
}

on("input", "#filters", (_, { target }) => {
  clearTimeout(typing);
  typing = setTimeout(filter, target.type === "search" ? TYPING_MS : 0);
});
on("submit", "#filters", (_, event) => {
  event.preventDefault();
  filter();
});

// After Back, a browser shows the page as it was.
addEventListener("pageshow", ({ persisted }) => {
  const isOld = persisted || performance.getEntriesByType("navigation")[0]?.type === "back_forward";
  if (list && isOld) update();
});
if (list && "follows" in list.dataset) {
  poll(list, async () => {
    const started = performance.now();
    await refresh();
    // A list that is slow to make must not keep the server busy.
    return Math.max(POLL_MS, 10 * (performance.now() - started));
  });
}

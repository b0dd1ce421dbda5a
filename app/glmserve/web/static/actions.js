// Buttons that make one API call: delete, cancel, promote or roll back.

import { refresh } from "./lists.js";
import { alertOf, attempt, call, on } from "./requests.js";
import { unselect } from "./selection.js";

// The refusals that a person may overrule, once they have read the reason.
const FORCED = {
  incompatible_version: ({ json }) => ({ text: "Promote it anyway", json: JSON.stringify({ ...JSON.parse(json), force: true }) }),
  only_version: ({ call: route }) => ({ text: "Delete it anyway", call: `${route}?force=true` }),
};

on("click", "button[data-call]", (button) => {
  const { call: route, json, confirm: question, then, deletes } = button.dataset;
  if (question && !confirm(question)) return;
  attempt(button, async () => {
    await call(...route.split(" "), json && JSON.parse(json));
    if (deletes) unselect(deletes);
    if (then) location.replace(then);
    else if (!("stay" in button.dataset)) await refresh();
  });
});

on("failure", "button[data-call]", (button, { detail: error }) => {
  if (error.code in FORCED) {
    const { text, ...changed } = FORCED[error.code](button.dataset);
    const offer = Object.assign(document.createElement("button"), { type: "button", className: "danger", textContent: text });
    Object.assign(offer.dataset, button.dataset, changed, { confirm: "" });
    // The API's last sentence says how a program sets force.
    alertOf(button).replaceChildren(error.message.replace(/(?<=\.) [^.]*\bforce\b[^.]*\.$/, ""), " ", offer);
  } else if ([404, 409].includes(error.status) && document.querySelector("[data-current]")) {
    // The page was out of date. The refusal stays on show, whether or not this succeeds.
    refresh().catch(() => {});
  }
});

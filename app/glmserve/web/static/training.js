// A dataset's training form.

import "./field_errors.js";
import { enter, entered, fieldsIn, readFields, summarise } from "./fields.js";
import { ROOT, call, on, onSubmit } from "./requests.js";

/** What the person set wins over what is suggested. Lists of columns are joined. */
function merged(suggested, own) {
  if (Array.isArray(own) && Array.isArray(suggested)) return [...new Set([...suggested, ...own])];
  if (own?.constructor !== Object || suggested?.constructor !== Object) return own ?? suggested;
  return Object.fromEntries(Object.keys({ ...suggested, ...own }).map((key) => [key, merged(suggested[key], own[key])]));
}

onSubmit("#train", async (form, button) => {
  const suggested = JSON.parse(button?.dataset.suggested ?? "{}");
  const own = { ...JSON.parse(form.dataset.fixed), ...readFields(form) };
  const job = await call("POST", "/jobs", merged(suggested, own));
  location.assign(`${ROOT}/jobs/${job.id}?then=model`);
});

// The page's place in the history keeps what was typed, for Back and for a reload.
on("input", "#train", (form) => {
  const draft = Object.fromEntries(fieldsIn(form).map((field) => [field.id, entered(field)]));
  history.replaceState({ ...history.state, draft }, "");
});

const form = document.getElementById("train");
if (form && history.state?.draft) {
  for (const field of fieldsIn(form)) enter(field, history.state.draft[field.id] ?? "");
  summarise(form);
  for (const section of form.querySelectorAll("details:has(> summary > .set:not(:empty))")) section.open = true;
}

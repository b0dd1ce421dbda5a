// The pages' only script. Each module listens for its own part of a page.

import "./datasets.js";
import "./downloads.js";
import "./job.js";
import "./model.js";
import { attempt, call, on } from "./requests.js";

// A button that makes one API call: delete, cancel, promote or roll back.
on("click", "button[data-call]", (button) => {
  const { call: route, json, confirm: question, then } = button.dataset;
  if (question && !confirm(question)) return;
  attempt(button, async () => {
    await call(...route.split(" "), json && JSON.parse(json));
    if (then) location.replace(then);
    else if (!("stay" in button.dataset)) location.reload();
  });
});

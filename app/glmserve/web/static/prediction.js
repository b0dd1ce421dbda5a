// Trying a prediction. The curl command follows the form, and an answer lasts while it matches.

import { describe } from "./answer.js";
import { API, call, clearFailure, on, onSubmit } from "./requests.js";
import { chosenThreshold } from "./threshold.js";

const form = document.getElementById("predict");
const curl = document.getElementById("curl");

function request() {
  const given = [...form.querySelectorAll("[data-column]")].map(({ dataset, type, value }) => [
    dataset.column,
    value === "" ? null : type === "number" ? Number(value) : value,
  ]);
  const gaps = JSON.parse(form.dataset.otherColumns).map((name) => [name, null]);
  const query = new URLSearchParams({ explain: true, reasons: 3 });
  if ("hasIntervals" in form.dataset) query.set("interval", 0.9);
  for (const time of form.querySelector("#times")?.value.split(/,?\s+/) ?? []) if (time) query.append("times", time);
  if (chosenThreshold() !== null) query.set("threshold", chosenThreshold());
  return {
    path: `/models/${form.dataset.model}/predict?${query}`,
    body: { rows: [Object.fromEntries([...given, ...gaps])] },
  };
}

function command({ path, body }) {
  const key = "needsKey" in form.dataset ? '  -H "Authorization: Bearer $GLMSERVE_API_KEY" \\\n' : "";
  // In a quoted here-document the shell gives no meaning to anything that a name may hold.
  return (
    `curl '${location.origin}${API}${path}' \\\n${key}` +
    `  -H 'Content-Type: application/json' --data-binary @- <<'JSON'\n${JSON.stringify(body)}\nJSON\n`
  );
}

function show(parts) {
  document.getElementById("prediction").replaceChildren(...parts);
  document.getElementById("no-prediction").hidden = parts.length > 0;
}

function follow() {
  const current = command(request());
  if (current === curl.textContent) return;
  curl.textContent = current;
  show([]);
  clearFailure(form);
}

onSubmit("#predict", async () => {
  show([]);
  // The form may change while its answer is on the way.
  let sent, answer;
  do {
    follow();
    sent = request();
    // A trial is left out of the name's drift.
    answer = await call("POST", `${sent.path}&trial=true`, sent.body);
  } while (command(sent) !== command(request()));
  show(describe(answer, form.dataset, sent.body.rows[0]));
  document.getElementById("prediction").firstChild.scrollIntoView({ block: "nearest" });
});

if (form) {
  on("input", "#predict", follow);
  on("change", "#predict", follow);
  on("threshold", "#threshold", follow);
  // After Back, the browser fills the fields in again, as late as this.
  addEventListener("pageshow", () => setTimeout(follow));
  follow();
}

// A model's page: the threshold slider, the relativities, and trying a prediction.

import { API, attempt, call, coalesced, fetchHtml, on, onSubmit } from "./requests.js";

const slider = document.getElementById("threshold");
const form = document.getElementById("predict");

const rescore = coalesced(async () => {
  const part = await fetchHtml(`${slider.dataset.source}?threshold=${slider.value}`);
  const fresh = part.getElementById("confusion_matrix");
  if (!fresh) return location.reload();
  document.getElementById("at-threshold").replaceWith(part.getElementById("at-threshold"));
  const figure = document.getElementById("confusion_matrix");
  figure.querySelector("figcaption").replaceWith(fresh.querySelector("figcaption"));
  // The same img keeps the old picture until the new one is there.
  const picture = figure.querySelector("img");
  picture.loading = "eager";
  picture.src = fresh.querySelector("img").getAttribute("src");
  await picture.decode().catch(() => {});
});

on("input", "#threshold", () => {
  document.getElementById("threshold-value").value = slider.value;
  slider.dataset.moved = "";
  showCommand();
  rescore();
});

// They take a pass over the training rows, so they are fetched only when someone looks.
on("toggle", "#relativities", (section) => {
  if (!section.open || section.querySelector("table")) return;
  attempt(section, async () => {
    const part = await fetchHtml(section.dataset.source);
    section.lastElementChild.replaceChildren(...(part.querySelector("main") ?? part.body).children);
  });
});

function request() {
  const given = [...form.querySelectorAll("[data-column]")].map(({ dataset, type, value }) => [
    dataset.column,
    value === "" ? null : type === "number" ? Number(value) : value,
  ]);
  const gaps = JSON.parse(form.dataset.otherColumns).map((name) => [name, null]);
  const moved = slider && "moved" in slider.dataset;
  const query = moved ? `${form.dataset.query}&threshold=${slider.value}` : form.dataset.query;
  return {
    path: `/models/${form.dataset.model}/predict${query}`,
    body: { rows: [Object.fromEntries([...given, ...gaps])] },
  };
}

function showCommand() {
  const { path, body } = request();
  const key = "needsKey" in form.dataset ? '  -H "Authorization: Bearer $GLMSERVE_API_KEY" \\\n' : "";
  // In a quoted here-document the shell gives no meaning to anything that a name may hold.
  document.getElementById("curl").textContent =
    `curl '${location.origin}${API}${path}' \\\n${key}` +
    `  -H 'Content-Type: application/json' --data-binary @- <<'JSON'\n${JSON.stringify(body)}\nJSON\n`;
}

function element(tag, className, textContent) {
  return Object.assign(document.createElement(tag), { className, textContent });
}

function figure(value) {
  const digits = Math.abs(value) < 1000 ? { maximumSignificantDigits: 4 } : { maximumFractionDigits: 0 };
  return value.toLocaleString("en-US", digits);
}

function describe({ predictions: [prediction], classes, probabilities, lower, upper, reasons: [reasons], warnings }) {
  const headline = element("p", "lead", `${form.dataset.target}: `);
  headline.append(element("strong", "", classes ? prediction : figure(prediction)));
  const lines = [headline];
  if (classes) {
    const chances = classes.map((label, at) => [label, probabilities[0][at]]).sort((a, b) => b[1] - a[1]);
    const words = chances.slice(0, 8).map(([label, chance]) => `${label} ${(chance * 100).toFixed(1)}%`);
    lines.push(element("p", "muted", `Probabilities: ${words.join(", ")}`));
  }
  if (lower) {
    lines.push(element("p", "muted", `90% prediction interval: ${figure(lower[0])} to ${figure(upper[0])}`));
  }
  if (reasons.length) {
    const words = reasons.map(({ column, contribution }) => `${column} (${contribution > 0 ? "up" : "down"})`);
    const subject = classes ? `the odds of ${form.dataset.positive || prediction}` : "it";
    lines.push(element("p", "muted", `What moves ${subject} most: ${words.join(", ")}`));
  }
  // The form says already that an empty field is filled.
  const news = warnings.filter(({ code }) => code !== "missing_value");
  return [...lines, ...news.map(({ detail }) => element("p", "notice", detail))];
}

onSubmit("#predict", async () => {
  const { path, body } = request();
  const result = document.getElementById("prediction");
  result.replaceChildren();
  result.replaceChildren(...describe(await call("POST", `${path}&trial=true`, body)));
});
on("input", "#predict", showCommand);
if (form) showCommand();

// A prediction's answer, in words and as a bar for each column's contribution.

import { ROOT } from "./requests.js";

const MOST_BARS = 10;
const MOST_CLASSES = 8;

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

/** A whole part is never rounded off. Under 10,000 it may be a year, which takes no comma. */
function figure(value, digits = 4) {
  const size = Math.abs(value);
  const rounding = size < 10 ** (digits - 1) ? { maximumSignificantDigits: digits } : { maximumFractionDigits: 0 };
  return value.toLocaleString("en-US", { ...rounding, useGrouping: size >= 10_000 }).replace("-", "−");
}

/** The fewest digits with which no two of these look the same. */
function digitsApart(values, least) {
  let digits = least;
  while (digits < 15 && new Set(values.map((value) => figure(value, digits))).size < new Set(values).size) digits++;
  return digits;
}

function percent(share) {
  if (share < 0.001) return "under 0.1%";
  return share > 0.999 ? "over 99.9%" : `${(share * 100).toFixed(1)}%`;
}

/** Largest first, without those of 0. Of many classes: the predicted one's, less the classes' mean. */
function contributions({ explanations: [explanation], predictions: [prediction], classes }, link) {
  let pairs;
  if (link === "softmax") {
    const all = Object.values(explanation).map((own) => own.contributions);
    const mean = (column) => all.reduce((sum, own) => sum + own[column], 0) / classes.length;
    const key = Object.keys(explanation).find((label) => label === prediction || Number(label) === prediction);
    pairs = Object.entries(explanation[key].contributions).map(([column, size]) => [column, size - mean(column)]);
  } else {
    pairs = Object.entries(explanation.contributions);
  }
  const floor = 1e-9 * pairs.reduce((most, [, size]) => Math.max(most, Math.abs(size)), 1e-3);
  return pairs.filter(([, size]) => Math.abs(size) > floor).sort((a, b) => Math.abs(b[1]) - Math.abs(a[1]));
}

function barTable(moves, row, multiplies) {
  const rest = moves.slice(MOST_BARS);
  const lines = moves.slice(0, MOST_BARS).map(([column, size]) => [column, row[column] ?? "missing", size]);
  if (rest.length) lines.push([`${rest.length} more`, "", rest.reduce((sum, [, size]) => sum + size, 0)]);
  const sizes = lines.map(([, , size]) => size);
  const [low, high] = [Math.min(0, ...sizes), Math.max(0, ...sizes)];
  const rows = lines.map(([column, value, size]) => {
    const bar = element("div", size > 0 ? "raises" : "lowers");
    bar.style.marginLeft = `${((Math.min(size, 0) - low) / (high - low)) * 100}%`;
    bar.style.width = `${(Math.abs(size) / (high - low)) * 100}%`;
    const factor = Math.exp(size);
    const text = multiplies ? `×${figure(factor, digitsApart([factor, 1], 3))}` : `${size > 0 ? "+" : ""}${figure(size, 3)}`;
    const name = Object.assign(element("th", "", column, " ", element("small", "", value)), { scope: "row" });
    return element("tr", "", name, element("td", "bar", bar), element("td", "number", text));
  });
  return element("table", "contributions", element("tbody", "", ...rows));
}

function explain(answer, { link, scale, positive }, row) {
  const moves = contributions(answer, link);
  if (!moves.length) return [element("p", "muted", "No column moves it from the average row's.")];
  const multiplies = ["log", "logit", "softmax"].includes(link);
  const [prediction] = answer.predictions;
  const odds = answer.classes && `the odds of ${positive || prediction}`;
  const reasons = answer.reasons[0].filter(({ column }) => moves.some(([name]) => name === column));
  const words = reasons.map(({ column, contribution }) => `${column} (${contribution > 0 ? "up" : "down"})`);
  const subject = odds || (multiplies ? scale.replace(/^log (of )?/, "") : scale);
  return [
    element("p", "", `What moves ${odds || "it"} most: ${words.join(", ")}.`),
    element("small", "", `Against the average row, each column ${multiplies ? "multiplies" : "adds to"} ${subject}:`),
    barTable(moves, row, multiplies),
  ];
}

function survivalOf({ predictions: [ratio], times = [], survival }, { model, target }) {
  const chances = times.map((time, at) => `${percent(survival[0][at])} at ${time}`);
  const chart = Object.assign(element("img", "survival"), {
    src: `${ROOT}/models/${model}/survival.svg?${new URLSearchParams({ hazard_ratio: ratio })}`,
    alt: "Chart: Survival of this row",
    onerror: () => chart.replaceWith(element("p", "error", "The chart of survival couldn't be fetched.")),
  });
  return chances.length ? [element("p", "", `Chance of no event yet, by ${target}: ${chances.join(", ")}`), chart] : [chart];
}

/** `model` is the form's data attributes, and `row` what was sent. */
export function describe(answer, model, row) {
  const { predictions: [prediction], classes, probabilities, lower, upper, warnings } = answer;
  const digits = lower ? digitsApart([lower[0], upper[0]], 4) : 4;
  const value = element("strong", "", classes ? prediction : figure(prediction, digits));
  const parts =
    "hasSurvival" in model
      ? [element("p", "lead", "Hazard: ", value, " times the average row's"), ...survivalOf(answer, model)]
      : [element("p", "lead", `${model.target}: `, value)];
  if (classes) {
    const chances = classes.map((label, at) => [label, probabilities[0][at]]).sort((a, b) => b[1] - a[1]);
    const words = chances.slice(0, MOST_CLASSES).map(([label, chance]) => `${label} ${percent(chance)}`);
    parts.push(element("p", "muted", `Probabilities: ${words.join(", ")}`));
    if (model.positive && chances[0][0] !== prediction) {
      parts.push(element("p", "muted", `This isn't the likelier class: the threshold decides from which probability a row counts as ${model.positive}.`));
    }
  }
  if (lower) {
    parts.push(element("p", "muted", `90% prediction interval: ${figure(lower[0], digits)} to ${figure(upper[0], digits)}`));
  }
  // The form says already that an empty field is filled.
  const news = warnings.filter(({ code }) => code !== "missing_value");
  return [...parts, ...news.map(({ detail }) => element("p", "notice", detail)), ...explain(answer, model, row)];
}

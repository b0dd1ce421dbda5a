// Follows a running job: its progress bar and its loss curve.

import { poll } from "./freshness.js";
import { ROOT, call, coalesced } from "./requests.js";

const MOST_POINTS = 120;
const POLL_MS = 300;
// Drawing shares the cores with the job.
const REDRAW_MS = 600;

function follow(panel) {
  const { job: id } = panel.dataset;
  const picture = panel.querySelector("img");
  let points = [];
  let stage, progress;

  const redraw = coalesced(async () => {
    picture.src = `${ROOT}/jobs/${id}/loss.svg?${new URLSearchParams(points.flat())}`;
    await picture.decode().catch(() => {});
    await new Promise((resolve) => setTimeout(resolve, REDRAW_MS));
  });

  function addLoss(job) {
    // Each stage reports a loss of its own kind, so each starts a new curve.
    if (job.stage !== stage) points = [];
    else if (job.progress === progress) return;
    ({ stage, progress } = job);
    if (points.length === MOST_POINTS) points = points.filter((_, at) => at % 2 === 0);
    points.push([["progress", job.progress.toFixed(4)], ["loss", job.loss.toPrecision(6)]]);
    redraw();
  }

  poll(panel, async () => {
    const job = await call("GET", `/jobs/${id}`);
    if (job.status !== "queued" && job.status !== "running") {
      location.replace(`${ROOT}/jobs/${id}${location.search || "?then=model"}`);
      return;
    }
    Object.assign(document.getElementById("status"), { textContent: job.status, className: `badge ${job.status}` });
    panel.querySelector("progress").value = job.progress;
    panel.querySelector("#percent").textContent = `${Math.round(job.progress * 100)}%`;
    const label = panel.querySelector("#stage");
    const stageName = job.stage.replaceAll("_", " ");
    if (label.textContent !== stageName) label.textContent = stageName;
    if (job.loss !== null) addLoss(job);
    return POLL_MS;
  });
}

const panel = document.getElementById("following");
if (panel) follow(panel);

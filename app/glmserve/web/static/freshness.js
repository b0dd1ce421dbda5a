// Keeping a part of a page current, and showing when it is not.

import { clearFailure, showFailure } from "./requests.js";

const AFTER_FAILURE_MS = 2000;

/** If `action` fails, the element is dimmed under the reason until a later one succeeds. */
export async function bringUpToDate(element, action) {
  try {
    const result = await action();
    if (element.classList.contains("stale")) clearFailure(element);
    element.classList.remove("stale");
    return { result };
  } catch (error) {
    showFailure(element, error);
    element.classList.add("stale");
    return { error };
  }
}

/**
 * Runs `action` while the page can be seen. It gives the milliseconds until its next run, or nothing to end.
 * A browser has six connections to a server for all of its tabs, so no page may keep a stream open.
 */
export async function poll(element, action) {
  for (let pause = 0; pause !== undefined; ) {
    await new Promise((resolve) => setTimeout(resolve, pause));
    while (document.hidden) {
      await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
    }
    const { result, error } = await bringUpToDate(element, action);
    pause = error && error.status !== 404 ? AFTER_FAILURE_MS : result;
  }
}

// What every script needs to talk to the service, and to show that it failed.

// The path prefix, if the service has one.
export const ROOT = new URL("..", import.meta.url).pathname.slice(0, -1);
export const API = `${ROOT}/api/v1`;

// With this header, a refusal names options by the forms' labels.
export const FROM_PAGE = ["X-Requested-With", "glmserve-page"];

export const UNREACHABLE = "The server can't be reached. Check the connection, and try again.";

/** The service's answer to a request that it didn't carry out. `code` and `path` are the problem's, if any. */
export class Refusal extends Error {
  constructor(status, text) {
    const { code, detail, field: path } = problemIn(text);
    super(status === 401 ? "You are no longer signed in." : (detail ?? `The server failed (${status}). Try again.`));
    Object.assign(this, { status, code, path });
  }
}

function problemIn(text) {
  try {
    return JSON.parse(text) ?? {};
  } catch {
    // One of our pages, or a proxy's.
    return { detail: parseHtml(text).getElementById("failure")?.textContent };
  }
}

function parseHtml(text) {
  return new DOMParser().parseFromString(text, "text/html");
}

/** Gives the whole body as a Blob, with the headers. Any failure is thrown in plain words. */
export async function fetchBody(url, request) {
  let response, body;
  try {
    response = await fetch(url, request);
    body = await response.blob();
  } catch {
    throw new Error(UNREACHABLE);
  }
  if (!response.ok) throw new Refusal(response.status, await body.text());
  return { body, headers: response.headers };
}

/** Calls the JSON API. */
export async function call(method, path, json) {
  const request = { method, headers: [FROM_PAGE] };
  if (json !== undefined) {
    request.headers.push(["Content-Type", "application/json"]);
    request.body = JSON.stringify(json);
  }
  const { body } = await fetchBody(API + path, request);
  return body.size ? JSON.parse(await body.text()) : null;
}

/** Fetches a page, or a part of one, that the server has rendered. */
export async function fetchHtml(url) {
  const { body } = await fetchBody(url);
  return parseHtml(await body.text());
}

/** The alert inside the element, or else the nearest one around it. */
export function alertOf(element) {
  const own = element.querySelector("[role=alert]");
  const around = element.closest(":has(> [role=alert])")?.querySelector(":scope > [role=alert]");
  return own ?? around ?? document.getElementById("page-error");
}

export function clearFailure(element) {
  alertOf(element).replaceChildren();
}

/** Gives the alert, to which more can be added. */
export function showFailure(element, error) {
  const alert = alertOf(element);
  alert.replaceChildren(error.message);
  if (error.status === 401) {
    // In another tab, so that what was typed here stays.
    const link = { href: `${ROOT}/sign-in`, target: "_blank", textContent: "Sign in again" };
    alert.append(" ", Object.assign(document.createElement("a"), link), ", then come back and try once more.");
  }
  return alert;
}

/** Runs an action once at a time, and shows its failure in the nearest alert. */
export async function attempt(element, action) {
  if (element.ariaBusy) return;
  clearFailure(element);
  element.ariaBusy = "true";
  try {
    await action();
  } catch (error) {
    showFailure(element, error).scrollIntoView({ block: "nearest" });
    element.dispatchEvent(new CustomEvent("failure", { detail: error }));
  } finally {
    element.ariaBusy = null;
  }
}

/** Listens on the document, so that it also holds for content that arrives later. */
export function on(type, selector, handler) {
  const listener = (event) => {
    const element = event.target.closest?.(selector);
    if (element) handler(element, event);
  };
  document.addEventListener(type, listener, { capture: true });
}

export function onSubmit(selector, action) {
  on("submit", selector, (form, event) => {
    event.preventDefault();
    attempt(form, () => action(form, event.submitter));
  });
}

/** Calls that arrive while the action runs are merged into one more run. Only the last can fail. */
export function coalesced(action) {
  let running = false;
  let wanted = false;
  return async () => {
    wanted = true;
    if (running) return;
    running = true;
    try {
      while (wanted) {
        wanted = false;
        await action().catch((error) => {
          if (!wanted) throw error;
        });
      }
    } finally {
      running = false;
    }
  };
}

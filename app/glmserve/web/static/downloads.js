// A link into the API is a download. It is fetched here, so that a refusal is shown on the page.

import { API, attempt, fetchBody, on } from "./requests.js";

const KEEP_MS = 60_000;

on("click", `main a[href^="${API}/"]`, (link, event) => {
  event.preventDefault();
  attempt(link, async () => {
    const { body, headers } = await fetchBody(link.href);
    const name = headers.get("Content-Disposition")?.match(/filename="([^"]+)"/)?.[1];
    const file = { href: URL.createObjectURL(body), download: name ?? link.pathname.split("/").pop() };
    Object.assign(document.createElement("a"), file).click();
    setTimeout(() => URL.revokeObjectURL(file.href), KEEP_MS);
  });
});

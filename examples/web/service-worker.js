// Opens the page from the installed version, so that it works offline, and page.js alone decides when to update.

import { installed, kept } from "./files.js";

const scope = /** @type {ServiceWorkerGlobalScope} */ (/** @type {unknown} */ (self));
/** @type {Record<string, string>} */
const TYPES = { "index.html": "text/html", "page.js": "text/javascript", "worker.js": "text/javascript" };

scope.addEventListener("install", () => scope.skipWaiting());

scope.addEventListener("fetch", (event) => {
  const { request } = event;
  const name = request.url.slice(scope.registration.scope.length).split(/[?#]/)[0] || "index.html";
  // An address with a checksum is the download of an update.
  if (Object.hasOwn(TYPES, name) && !request.url.includes("?crc32="))
    event.respondWith(answer(request, name));
});

/** @type {(request: Request, name: string) => Promise<Response>} */
async function answer(request, name) {
  const file = (await installed())?.site[name];
  const data = file && (await kept(name, file));
  return data ? new Response(data, { headers: { "Content-Type": TYPES[name] } }) : fetch(request);
}

// Requests to the server. They wait out a restart or a full queue, and ask for the access key when it is needed.

const FIRST_WAIT_MS = 500;
const LONGEST_WAIT_MS = 4000;
const PASSING = [0, 408, 429, 502, 503, 504]; // the statuses worth another try; 0 is for no answer at all

const [form, field, keyProblem] = ["key-form", "key", "key-problem"].map((id) => document.getElementById(id));

/** Fires "key" when a key has been accepted, and "back" when the server answers again after an outage. */
export const server = new EventTarget();

/** Storage that a user has turned off, or that is full, only forgets. `remember` says whether it worked. */
export function remember(storage, name, value) {
  try {
    window[storage].setItem(name, value);
    return true;
  } catch {
    return false;
  }
}

export function recall(storage, name) {
  try {
    return window[storage].getItem(name);
  } catch {
    return null;
  }
}

let key = recall("sessionStorage", "key");
let isAway = false;

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  keyProblem.textContent = "";
  const candidate = field.value.trim();
  const reply = await once("GET", "v2/usage", undefined, { key: candidate });
  if (reply.status !== 200) {
    keyProblem.textContent = await messageOf(reply);
    return field.select();
  }
  remember("sessionStorage", "key", (key = candidate));
  [field.value, form.hidden] = ["", true];
  server.dispatchEvent(new Event("key"));
});

export function askForKeyIfMissing() {
  if (key) return;
  form.hidden = false;
  if (!document.activeElement.value) field.focus(); // not away from a text that is being typed
}

/**
 * Sends a FormData, or anything else as JSON. Gives the reply as a Blob, or throws an Error with the `status` and a
 * message for the user. `onWait` is told why it is taking longer, and `onUpload` the share that has been sent.
 */
export async function send(path, body, { signal, onWait, ...options } = {}) {
  for (let wait = FIRST_WAIT_MS; ; wait = Math.min(2 * wait, LONGEST_WAIT_MS)) {
    signal?.throwIfAborted();
    const sentKey = key;
    const reply = await once(body ? "POST" : "GET", path, body, { key, signal, ...options });
    signal?.throwIfAborted();
    const wasAway = isAway;
    isAway = PASSING.includes(reply.status) && reply.status !== 429;
    if (wasAway && !isAway) server.dispatchEvent(new Event("back")); // also with a refusal, as of a language
    if (reply.status === 200) return reply.response;
    const message = await messageOf(reply);
    if (reply.getResponseHeader("WWW-Authenticate") === "Bearer") {
      if (key !== sentKey) continue; // it was given meanwhile
      form.hidden = false;
      onWait?.("Waiting for the access key.");
      await new Promise((resolve) => {
        server.addEventListener("key", resolve, { once: true });
        signal?.addEventListener("abort", resolve);
      });
    } else if (PASSING.includes(reply.status) || (reply.status === 500 && wait < LONGEST_WAIT_MS)) {
      onWait?.(`${message} Trying again…`);
      await sleep(wait);
    } else {
      throw Object.assign(new Error(message), { status: reply.status });
    }
  }
}

export async function ask(path, body, options) {
  return JSON.parse(await (await send(path, body, options)).text());
}

/** It outlives the page. If it fails, the document expires by itself. */
export function forget(handle) {
  const headers = { "Content-Type": "application/json", ...authorization(key) };
  const request = { method: "DELETE", headers, body: JSON.stringify(handle), keepalive: true };
  fetch(`v2/document/${handle.document_id}`, request).catch(() => {});
}

export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** Unlike fetch, XMLHttpRequest reports the progress of an upload. */
function once(method, path, body, { key, signal, onUpload, timeout = 0 }) {
  return new Promise((resolve) => {
    const request = Object.assign(new XMLHttpRequest(), { responseType: "blob", timeout });
    const isJson = body && !(body instanceof FormData);
    const abort = () => request.abort();
    request.open(method, path);
    if (isJson) request.setRequestHeader("Content-Type", "application/json");
    for (const header of Object.entries(authorization(key))) request.setRequestHeader(...header);
    request.upload.onprogress = (event) => onUpload?.(event.loaded / event.total);
    request.onloadend = () => {
      signal?.removeEventListener("abort", abort);
      resolve(request);
    };
    signal?.addEventListener("abort", abort);
    request.send(isJson ? JSON.stringify(body) : body);
  });
}

const authorization = (key) => (key ? { Authorization: `Bearer ${key}` } : {});

async function messageOf({ status, response }) {
  if (!status) return "The server can't be reached.";
  const reply = await response
    ?.text()
    .then(JSON.parse)
    .catch(() => null);
  return reply?.error ?? reply?.message ?? `The server answered with error ${status}.`;
}

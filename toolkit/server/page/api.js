// Requests to the server, with the access key if it needs one.

const form = document.getElementById("key-form");
const field = document.getElementById("key");

export function onKey(listener) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    sessionStorage.setItem("key", field.value.trim());
    field.value = "";
    form.hidden = true;
    listener();
  });
}

export function askForKeyIfMissing() {
  if (!sessionStorage.getItem("key")) {
    form.hidden = false;
    field.focus();
  }
}

function keyHeader() {
  const key = sessionStorage.getItem("key");
  return key ? { Authorization: `Bearer ${key}` } : {};
}

function failure(status, reply) {
  if (status === 403) form.hidden = false;
  const fallback = status ? `The server answered with error ${status}.` : "The server can't be reached.";
  return new Error(reply?.error ?? reply?.message ?? fallback);
}

/** Sends `body` as JSON, and gives the Response or throws an Error whose message is for the user. */
export async function send(path, body, options = {}) {
  const headers = { "Content-Type": "application/json", ...keyHeader() };
  const request = { method: body ? "POST" : "GET", headers, body: JSON.stringify(body), ...options };
  const response = await fetch(path, request).catch(() => Promise.reject(failure(0)));
  if (!response.ok) throw failure(response.status, await response.json().catch(() => null));
  return response;
}

export async function ask(path, body, options) {
  return (await send(path, body, options)).json();
}

/** Unlike fetch, XMLHttpRequest reports the progress of an upload. */
export function upload(path, data, signal, onProgress) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("POST", path);
    request.responseType = "json";
    for (const header of Object.entries(keyHeader())) request.setRequestHeader(...header);
    request.upload.onprogress = (event) => onProgress(event.loaded / event.total);
    request.onloadend = () =>
      request.status === 200 ? resolve(request.response) : reject(failure(request.status, request.response));
    signal.addEventListener("abort", () => request.abort());
    request.send(data);
  });
}

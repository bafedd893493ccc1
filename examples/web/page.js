// The form.

import { ask, load, messageOf } from "./loading.js";

/** @import { Manifest, Piece } from "./types.js" */

const element = (/** @type {string} */ id) => /** @type {HTMLElement} */ (document.getElementById(id));
const form = document.forms[0];
const [status, translation, kept, offlineNote] = ["status", "translation", "kept", "offline"].map(element);
const progress = /** @type {HTMLProgressElement} */ (element("progress"));

// The text outlasts a reload, such as that of an update, for as long as its tab is open.
try {
  form.text.value ||= sessionStorage.getItem(location.pathname) ?? "";
  form.text.oninput = () => sessionStorage.setItem(location.pathname, form.text.value);
} catch (error) {
  console.warn(error); // the user has turned storage off
}
form.retry.onclick = open;
open();

async function open() {
  [status.textContent, form.retry.hidden, progress.hidden] = ["Loading…", true, false];
  try {
    const { worker, version, offline, failure } = await load((loaded, total) => {
      progress.value = loaded / total;
      status.textContent = `Loading the model: ${Math.round(loaded / 1e6)} of ${Math.round(total / 1e6)} MB`;
    });
    listLanguages(version.manifest);
    form.onsubmit = (event) => translate(event, worker);
    [status.textContent, form.start.disabled] = ["Ready.", false];
    element("update").textContent = failure
      ? `The update failed, so this is the earlier version. ${failure}`
      : "";
    describeOffline(offline);
  } catch (error) {
    [status.textContent, form.retry.hidden] = [messageOf(error), false];
  }
  progress.hidden = true;
}

/** @type {(event: Event, worker: Worker) => Promise<void>} */
async function translate(event, worker) {
  event.preventDefault();
  const [text, options] = [form.text.value, { source: form.from.value, target: form.to.value }];
  [status.textContent, form.start.disabled, progress.hidden, progress.value] = [
    "Translating…",
    true,
    false,
    0,
  ];
  translation.replaceChildren();
  kept.replaceChildren();
  let done = 0;
  try {
    await ask(worker, { type: "translate", text, options }, (piece) => {
      show(piece);
      progress.value = (done += piece.source.length) / text.length;
    });
    const count = kept.children.length;
    status.textContent = count
      ? `Done, but ${count} ${count > 1 ? "sentences were" : "sentence was"} kept untranslated.`
      : "Ready.";
  } catch (error) {
    status.textContent = `The translation stopped. ${messageOf(error)}`;
  }
  [form.start.disabled, progress.hidden] = [false, true];
}

/** @param {Piece} piece */
function show({ text, reason }) {
  if (!reason) return translation.append(text);
  const tag = (/** @type {string} */ name, /** @type {string} */ textContent) =>
    Object.assign(document.createElement(name), { textContent });
  translation.append(tag("mark", text));
  kept.append(tag("li", `“${text.trim()}”: ${reason}.`));
}

/** @param {boolean} isStored */
async function describeOffline(isStored) {
  const service = navigator.serviceWorker;
  const isServed = await service?.register("service-worker.js").then(() => service.ready, console.warn);
  if (isStored && isServed) offlineNote.textContent = "This page now opens offline too.";
  else if (!isSecureContext) offlineNote.textContent = "This page won't open offline: that takes HTTPS.";
  else
    offlineNote.textContent =
      "This version won't open offline: the browser couldn't store it. Is its storage full?";
}

/** @param {Manifest} manifest */
function listLanguages({ routes, language_tokens: tokens, self_check: [usual] = [] }) {
  for (const [side, list] of /** @type {const} */ ([
    ["source", form.from],
    ["target", form.to],
  ])) {
    for (const name of new Set(
      tokens?.languages.map((one) => one.name) ?? routes.map((route) => route[side]),
    )) {
      list.add(new Option(name ?? "any", name ?? "", false, name === usual[side]));
    }
  }
  form.text.value ||= usual.text;
}

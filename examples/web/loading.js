// Starts a worker with the newest version that is whole and passes its self-check.

import { neededFiles } from "./bundle.js";
import { download, install, installed, keepOnly, NetworkError, obtain } from "./files.js";

/** @import { Piece, Reply, Task, Version } from "./types.js" */
/** @typedef {(loaded: number, total: number) => void} Progress */

const WASM = "onnxruntime.wasm";
const UPDATE_SECONDS = 4; // how long a page that can work without the server waits for it

/**
 * `offline` says whether this version now opens offline, and `failure` why it isn't the newest.
 * @param {Progress} progress
 * @returns {Promise<{ worker: Worker, version: Version, offline: boolean, failure?: string }>}
 */
export async function load(progress) {
  const current = await installed();
  let newest;
  try {
    newest = await describeNewest(current && UPDATE_SECONDS);
    await keepOnly(current, newest);
    const files = await obtainAll({ [WASM]: newest.site[WASM], ...newest.bundle }, progress);
    const pageFiles = obtainAll(
      Object.fromEntries(Object.entries(newest.site).filter(([name]) => name !== WASM)),
    );
    if (current && JSON.stringify(current.site) !== JSON.stringify(newest.site)) {
      // New code comes first, with the old bundle to fall back on. After the reload, it tries the new one.
      await pageFiles;
      if (!(await install({ ...current, site: newest.site })))
        throw new Error("There is no room to store it.");
      location.reload();
      return new Promise(() => {});
    }
    await pageFiles.catch(console.warn); // without them the page still works, though not offline
    const worker = await start(newest, files);
    const offline = await install(newest);
    await keepOnly(offline ? newest : current);
    return { worker, version: newest, offline };
  } catch (error) {
    if (!current) throw error;
    const worker = await start(
      current,
      await obtainAll({ [WASM]: current.site[WASM], ...current.bundle }, progress),
    );
    // A server that is out of reach is no fault of a page that works offline.
    const failure = newest || !(error instanceof NetworkError) ? messageOf(error) : undefined;
    return { worker, version: current, offline: await install(current), failure };
  }
}

/**
 * Gives the worker a task, and waits for its end.
 * @param {Worker} worker
 * @param {Task} task
 * @param {(piece: Piece) => void} [show]
 * @returns {Promise<void>}
 */
export function ask(worker, task, show) {
  return new Promise((resolve, reject) => {
    worker.onerror = () => reject(new Error("The script worker.js didn't load, or stopped."));
    worker.onmessage = (/** @type {MessageEvent<Reply>} */ { data }) => {
      if (data.type === "piece") show?.(data.piece);
      else if (data.type === "done") resolve();
      else reject(new Error(data.message));
    };
    worker.postMessage(
      task,
      task.type === "load" ? Object.values(task.files).map((data) => data.buffer) : [],
    );
  });
}

export const messageOf = (/** @type {unknown} */ error) =>
  error instanceof Error ? error.message : String(error);

/** @type {(seconds?: number) => Promise<Version>} */
async function describeNewest(seconds) {
  /** @param {string} name */
  async function read(name) {
    const text = new TextDecoder().decode(await download(name, { seconds }));
    try {
      return JSON.parse(text);
    } catch {
      throw new Error(`What the server sent for ${name} is damaged, or another page.`);
    }
  }
  const [site, manifest] = await Promise.all([read("site.json"), read("bundle/manifest.json")]);
  const bundle = Object.fromEntries(
    neededFiles(manifest).map((name) => [`bundle/${name}`, manifest.files[name]]),
  );
  return { site, bundle, manifest };
}

/**
 * One after another, so that nothing is still running after a failure.
 * @param {Version["site"]} wanted
 * @param {Progress} [progress]
 */
async function obtainAll(wanted, progress) {
  const total = Object.values(wanted).reduce((sum, { size }) => sum + size, 0);
  /** @type {Record<string, Uint8Array>} */
  const files = {};
  let done = 0;
  for (const [name, file] of Object.entries(wanted)) {
    files[name] = await obtain(name, file, (bytes) => progress?.(done + bytes, total));
    done += file.size;
    progress?.(done, total);
  }
  return files;
}

/** @type {(version: Version, files: Record<string, Uint8Array>) => Promise<Worker>} */
async function start({ manifest }, files) {
  const worker = new Worker("worker.js", { type: "module" });
  await ask(worker, { type: "load", manifest, files }).catch((error) => {
    worker.terminate();
    throw error;
  });
  return worker;
}

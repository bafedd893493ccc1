// The page's files: downloaded, verified, and kept in the browser's cache storage for use offline.

import { isIntact } from "./bundle.js";

/** @import { Checksum, Version } from "./types.js" */

const STALL_SECONDS = 20;
const INSTALLED = "installed.json"; // the one entry that says which of the kept files are in use

// Each page has a cache of its own. Plain HTTP has none, except on localhost, and a private window may refuse it.
const cache = globalThis.caches?.open(`seqedge-files ${new URL(".", location.href)}`).catch(() => undefined);

/** A file's address changes with its content, so two versions can be kept side by side. @type {(name: string, file: Checksum) => string} */
const address = (name, { crc32 }) => new URL(`${name}?crc32=${crc32}`, location.href).href;

/** The server gave no whole answer. */
export class NetworkError extends Error {}

/**
 * Gives up when nothing has arrived for some seconds.
 * @param {string} url
 * @param {{ advance?: (bytes: number) => void, seconds?: number }} [options] `advance` is told how much has arrived
 */
export async function download(url, { advance, seconds = STALL_SECONDS } = {}) {
  const name = new URL(url, location.href).pathname.split("/").pop();
  const stall = new AbortController();
  const wait = () => setTimeout(() => stall.abort(), 1000 * seconds);
  let [timer, status, size] = [wait(), 0, 0];
  try {
    // The browser's own cache could hold on to a damaged copy.
    const response = await fetch(url, { cache: "no-store", signal: stall.signal });
    status = response.status;
    if (!response.ok || !response.body) throw new Error();
    const reader = response.body.getReader();
    const parts = [];
    for (let part; (part = (await reader.read()).value);) {
      clearTimeout(timer);
      timer = wait();
      parts.push(part);
      size += part.length;
      advance?.(size);
    }
    const data = new Uint8Array(size);
    parts.reduce((offset, part) => (data.set(part, offset), offset + part.length), 0);
    return data;
  } catch {
    if (stall.signal.aborted) throw new NetworkError(`The download of ${name} stalled. Check the connection.`);
    if (status === 404) throw new Error(`The server has no ${new URL(url, location.href).pathname}.`);
    if (status >= 400) throw new Error(`The server answered with status ${status} for ${name}.`);
    throw new NetworkError(
      `The download of ${name} ${status ? "broke off" : "didn't start"}. Check the connection.`,
    );
  } finally {
    clearTimeout(timer);
  }
}

/**
 * The kept copy, if it is intact.
 * @param {string} name
 * @param {Checksum} file
 */
export async function kept(name, file) {
  const response = await (await cache)?.match(address(name, file));
  const data = new Uint8Array((await response?.arrayBuffer().catch(() => undefined)) ?? new ArrayBuffer());
  if (isIntact(data, file)) return data;
  await (await cache)?.delete(address(name, file));
}

/**
 * The kept copy, or else a verified download, which is kept if there is room.
 * @param {string} name
 * @param {Checksum} file
 * @param {(bytes: number) => void} [advance]
 */
export async function obtain(name, file, advance) {
  let data = await kept(name, file);
  if (data) return data;
  data = await download(address(name, file), { advance });
  if (!isIntact(data, file)) throw new Error(`${name} arrived damaged: it doesn't match its checksum.`);
  await (await cache)?.put(address(name, file), new Response(data)).catch(console.warn);
  return data;
}

/** @returns {Promise<Version | undefined>} */
export async function installed() {
  return (await (await cache)?.match(INSTALLED))?.json().catch(() => undefined);
}

/**
 * Switches to `version` in one step, if all its files are kept. Says whether it did.
 * @param {Version} version
 */
export async function install(version) {
  const store = await cache;
  const present = (await store?.keys())?.map(({ url }) => url) ?? [];
  if (!store || !addresses(version).every((url) => present.includes(url))) return false;
  return store.put(INSTALLED, Response.json(version)).then(
    () => true,
    () => false,
  );
}

/**
 * Removes the files of all other versions.
 * @param {(Version | undefined)[]} versions
 */
export async function keepOnly(...versions) {
  const wanted = [new URL(INSTALLED, location.href).href, ...versions.flatMap(addresses)];
  for (const { url } of (await (await cache)?.keys()) ?? [])
    if (!wanted.includes(url)) await (await cache)?.delete(url);
}

/** @param {Version} [version] */
function addresses(version) {
  return Object.entries({ ...version?.site, ...version?.bundle }).map(([name, file]) => address(name, file));
}

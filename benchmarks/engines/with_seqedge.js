// For browser.py, which bundles this from within examples/web.

import wasm from "./node_modules/onnxruntime-web/dist/ort-wasm-simd-threaded.wasm";
import { env, Translator } from "./translator.js";

const read = async (path) => new Uint8Array(await (await fetch(path)).arrayBuffer());

export async function load() {
  Object.assign(env.wasm, { numThreads: 1, wasmBinary: await read(wasm) });
  const manifest = await (await fetch("seqedge/manifest.json")).json();
  const translator = await Translator.load(manifest, (name) => read(`seqedge/${name}`));
  await translator.selfCheck();
  return async (line) => (await translator.translateSentence(line, { source: "en", target: "de", beam: 1 })).text;
}

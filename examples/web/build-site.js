// Writes the page into dist/, with each file's checksum in site.json. With --serve, it then serves that folder.

import { copyFileSync, readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { build, context } from "esbuild";
import { checksum } from "./bundle.js";

const { values } = parseArgs({ options: { outdir: { type: "string" }, serve: { type: "boolean" } } });
const outdir = values.outdir ?? "dist";

await build({
  entryPoints: ["page.js", "worker.js", "service-worker.js"],
  outdir,
  bundle: true,
  format: "esm",
});
copyFileSync("index.html", join(outdir, "index.html"));
const wasm = createRequire(import.meta.url).resolve("onnxruntime-web/ort-wasm-simd-threaded.wasm");
copyFileSync(wasm, join(outdir, "onnxruntime.wasm"));
const names = ["index.html", "page.js", "worker.js", "onnxruntime.wasm"];
const site = Object.fromEntries(names.map((name) => [name, checksum(readFileSync(join(outdir, name)))]));
writeFileSync(join(outdir, "site.json"), JSON.stringify(site));

if (values.serve) {
  const { port } = await (await context({})).serve({ servedir: outdir, host: "127.0.0.1", port: 8000 });
  console.log(`Open http://127.0.0.1:${port}`);
}

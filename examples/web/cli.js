// The same module under Node. It translates the standard input, which must be UTF-8:
//   echo "We have 5 dogs." | node cli.js BUNDLE --to de

import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { parseArgs } from "node:util";
import { Translator } from "./translator.js";

try {
  const { values, positionals } = parseArgs({
    options: {
      from: { type: "string" },
      to: { type: "string" },
      beam: { type: "string" },
      raw: { type: "boolean" },
    },
    allowPositionals: true,
  });
  if (positionals.length !== 1)
    throw new Error("Usage: node cli.js BUNDLE [--from CODE] [--to CODE] [--beam N] [--raw] < text");
  const read = (/** @type {string} */ name) => readFile(join(positionals[0], name));
  const translator = await Translator.load(JSON.parse(String(await read("manifest.json"))), read);
  await translator.selfCheck();
  const options = {
    source: values.from,
    target: values.to,
    beam: values.beam ? Number(values.beam) : undefined,
  };
  const lines = new TextDecoder("utf-8", { fatal: true }).decode(await buffer(process.stdin)).split(/\r?\n/);
  if (!lines.at(-1)) lines.pop();
  for (const [index, line] of lines.entries()) {
    let translation = "";
    if (values.raw && line.trim()) translation = (await translator.translateSentence(line, options)).text;
    else
      for await (const { text, reason } of translator.stream(line, options)) {
        translation += text;
        if (reason) console.error(`Line ${index + 1}: "${text.trim()}" was kept, as ${reason}.`);
      }
    console.log(translation);
  }
} catch (error) {
  console.error(error instanceof Error ? error.message : error);
  process.exitCode = 1;
}

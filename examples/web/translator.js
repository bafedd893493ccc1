// Translates with a seqedge bundle on onnxruntime-web, in a browser or under Node.
// It is the bare model, sentence by sentence. docs/guides/ship-it.md lists the guards that it lacks.

import { Tokenizer } from "@huggingface/tokenizers";
import { InferenceSession } from "onnxruntime-web";
import { generate } from "./generate.js";

/** @import { Model } from "./generate.js" */
/** @import { Languages, Manifest } from "./types.js" */

const WEIGHTS = "weights.bin";

/**
 * The only files of a bundle that this module reads, beside the manifest.
 * @param {Manifest} manifest
 */
export function neededFiles({ spec, graphs, tokenizer, self_check }) {
  if (!self_check?.length || spec.kind !== "seq2seq" || !graphs.cpu) {
    throw new Error(
      "This needs a translation bundle with built graphs for the CPU, from seqedge 0.4.0 or newer.",
    );
  }
  return [
    ...new Set([graphs.cpu.encoder, graphs.cpu.decoder, WEIGHTS, ...Object.values(tokenizer.definitions)]),
  ];
}

export class Translator {
  /**
   * @param {Manifest} manifest
   * @param {(name: string) => Promise<Uint8Array>} read gives one of the bundle's files
   */
  static async load(manifest, read) {
    const pairs = neededFiles(manifest).map(async (name) => /** @type {const} */ ([name, await read(name)]));
    const files = Object.fromEntries(await Promise.all(pairs));
    const session = (/** @type {"encoder" | "decoder"} */ graph) =>
      InferenceSession.create(files[manifest.graphs.cpu?.[graph] ?? ""], {
        externalData: [{ path: WEIGHTS, data: files[WEIGHTS] }],
        graphOptimizationLevel: "disabled", // the graphs are final
      });
    const model = {
      spec: manifest.spec,
      encoder: await session("encoder"),
      decoder: await session("decoder"),
    };
    const { source, target } = manifest.tokenizer.definitions;
    const reader = openTokenizer(files[source]);
    return new Translator(manifest, model, reader, source === target ? reader : openTokenizer(files[target]));
  }

  /**
   * @param {Manifest} manifest
   * @param {Model} model
   * @param {Tokenizer} reader
   * @param {Tokenizer} writer
   */
  constructor(manifest, model, reader, writer) {
    this.manifest = manifest;
    this.model = model;
    this.reader = reader;
    this.writer = writer;
  }

  /**
   * Any text. Line breaks and the spaces between sentences stay.
   * @param {string} text
   * @param {Languages} [languages]
   */
  async translate(text, languages = {}) {
    let result = "";
    for (const { segment } of new Intl.Segmenter("en", { granularity: "sentence" }).segment(text)) {
      const sentence = segment.trim();
      const translation = /\p{L}/u.test(sentence)
        ? (await this.translateSentence(sentence, languages)).text
        : sentence;
      // Chinese and Japanese have no space between sentences, which most other languages need.
      if (/[.!?]$/.test(result) && /^\S/.test(segment)) result += " ";
      result += segment.replace(sentence, () => translation);
    }
    return result;
  }

  /**
   * What `seqedge translate --raw --beam 1` does with a line.
   * @param {string} sentence
   * @param {Languages} [languages]
   */
  async translateSentence(sentence, languages = {}) {
    const { sourceIds, settings } = this.#prompt(sentence, languages);
    const targetIds = await generate(this.model, sourceIds, settings);
    const options = {
      skip_special_tokens: true,
      clean_up_tokenization_spaces: this.manifest.tokenizer.clean_up_spaces,
    };
    return { sourceIds, targetIds, text: this.writer.decode(targetIds, options).trim() };
  }

  /** Throws unless this device gives the results that the bundle carries. */
  async selfCheck() {
    for (const known of this.manifest.self_check ?? []) {
      const found = JSON.stringify(Object.values(await this.translateSentence(known.text, known)));
      const expected = JSON.stringify([known.source_ids, known.target_ids, known.translation.trim()]);
      if (found !== expected)
        throw new Error(`The self-check failed: "${known.text}" gives ${found}, not ${expected}.`);
    }
  }

  /**
   * The encoder's input, and the generation settings for this pair of languages.
   * @param {string} text
   * @param {Languages} languages
   */
  #prompt(text, { source, target }) {
    const { routes, generation, language_tokens: tokens } = this.manifest;
    const fitting = routes.filter(
      (route) => tokens || (fits(route.source, source) && fits(route.target, target)),
    );
    if (!fitting.length || fitting.some((route) => route.prefix !== fitting[0].prefix)) {
      const pairs = routes.map((route) => `${route.source ?? "any"} to ${route.target ?? "any"}`);
      throw new Error(`Name one of the bundle's pairs of languages: ${pairs.join(", ")}.`);
    }
    const ids = this.#encode(fitting[0].prefix + text);
    if (!tokens) return { sourceIds: ids, settings: generation };
    const [first, second] = [source ?? routes[0].source, target ?? routes[0].target].map((name) => {
      const found =
        tokens.languages.find((one) => one.name === name) ??
        tokens.languages.find((one) => one.code === name);
      if (!found)
        throw new Error(name ? `The bundle has no language ${name}.` : "Name the source and the target.");
      return found.token;
    });
    const start = tokens.target_starts
      ? { start_token: second, forced_first_token: null }
      : { forced_first_token: second };
    return {
      sourceIds: tokens.source_last ? [...ids, first] : [first, ...ids],
      settings: { ...generation, ...start },
    };
  }

  /** @param {string} text */
  #encode(text) {
    const { ids, tokens } = this.reader.encode(text);
    const idOf = (/** @type {string} */ piece) => this.reader.token_to_id(piece) ?? -1;
    return ids.flatMap((id, index) => {
      // A piece that the model has no row for counts as unknown.
      if (id >= this.manifest.spec.encoder.vocabulary) return idOf("<unk>");
      if (idOf(tokens[index]) === id || idOf("<0x00>") < 0) return id;
      // The library's Unigram model lacks the fallback from unknown characters to bytes.
      const bytes = new TextEncoder().encode(tokens[index]);
      return Array.from(bytes, (byte) => idOf(`<0x${byte.toString(16).toUpperCase().padStart(2, "0")}>`));
    });
  }
}

/** @param {Uint8Array} file */
function openTokenizer(file) {
  const definition = JSON.parse(new TextDecoder().decode(file));
  return new Tokenizer(definition, { unk_token: definition.model.unk_token });
}

/** @type {(known?: string | null, asked?: string | null) => boolean} */
const fits = (known, asked) => !known || !asked || known === asked;

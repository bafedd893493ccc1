// Translates with a seqedge bundle on onnxruntime-web, in a browser or under Node.
// docs/guides/ship-it.md says which of seqedge's guards it has.

import { Tokenizer } from "@huggingface/tokenizers";
import { env, InferenceSession } from "#onnxruntime";
import { isIntact, neededFiles, WEIGHTS } from "./bundle.js";
import { generate, longestSource } from "./generate.js";
import { NEAREST_MARKS } from "./patterns.js";
import {
  blanked,
  core,
  fault,
  fillGaps,
  GAP,
  mask,
  middleCut,
  protectedSpans,
  splitSentences,
} from "./text.js";

/** @import { Model } from "./generate.js" */
/** @import { Flag, Languages, Manifest, Options, Piece, Span } from "./types.js" */

export { env, neededFiles };

/** Why a sentence was kept as it is. The names are those of seqedge's flags. @type {Record<Flag, string>} */
const REASONS = {
  length_limit: "the output reached the length limit",
  empty: "the model wrote nothing",
  too_short: "the output was far too short",
  too_long: "the output was far too long",
  copied: "the model copied the text instead of translating it",
  digits: "the model changed a number",
  span: "the model lost or invented a protected span",
  unknown_letter: "the model needed a letter or a word that its vocabulary lacks",
  unreadable: "the sentence is in letters that the model's vocabulary lacks",
};

const BEAM = 4;
const PROSE = /\p{L}[\p{L}\p{M}]|\p{Lo}/u; // numbers, marks and single letters need no translation

export class Translator {
  /**
   * @param {Manifest} manifest
   * @param {(name: string) => Promise<Uint8Array>} read gives one of the bundle's files
   */
  static async load(manifest, read) {
    const pairs = neededFiles(manifest).map(async (name) => /** @type {const} */ ([name, await read(name)]));
    const files = Object.fromEntries(await Promise.all(pairs));
    const damaged = Object.keys(files).find((name) => !isIntact(files[name], manifest.files[name]));
    if (damaged) throw new Error(`The bundle's ${damaged} is damaged: it doesn't match its checksum.`);
    env.wasm.numThreads ??= 1; // more would need a server that sends the headers for cross-origin isolation
    const session = (/** @type {"encoder" | "decoder"} */ graph) =>
      InferenceSession.create(files[manifest.graphs.cpu?.[graph] ?? ""], {
        externalData: [{ path: WEIGHTS, data: files[WEIGHTS] }],
        graphOptimizationLevel: "disabled", // the graphs are final
      });
    const model = {
      spec: manifest.spec,
      quantized: manifest.precision.startsWith("int"),
      encoder: await session("encoder"),
      decoder: await session("decoder"),
    };
    const { source, target } = manifest.tokenizer.definitions;
    const reader = new Vocabulary(files[source], manifest);
    const writer = source === target ? reader : new Vocabulary(files[target], manifest);
    return new Translator(manifest, model, reader, writer);
  }

  /**
   * @param {Manifest} manifest
   * @param {Model} model
   * @param {Vocabulary} reader
   * @param {Vocabulary} writer
   */
  constructor(manifest, model, reader, writer) {
    this.manifest = manifest;
    this.model = model;
    this.reader = reader;
    this.writer = writer;
  }

  /**
   * Any text. Line breaks and the spaces between sentences stay, and so does a sentence that fails a check.
   * @param {string} text
   * @param {Options} [options]
   */
  async translate(text, options = {}) {
    let result = "";
    for await (const piece of this.stream(text, options)) result += piece.text;
    return result;
  }

  /**
   * The same, a sentence at a time. A piece with a `flag` is the source's text, and its `reason` says why in words.
   * @param {string} text
   * @param {Options} [options]
   * @returns {AsyncGenerator<Piece>}
   */
  async *stream(text, options = {}) {
    const { source } = this.#codes(options);
    let previous = { source: "", text: "" };
    for (const sentence of splitSentences(text, source ?? "en")) {
      for await (const piece of this.#translatePiece(sentence, options)) {
        // Chinese and Japanese have no space between sentences, which most other languages need.
        const needsSpace =
          /[.!?]$/.test(previous.text) && /[^.!?]$/.test(previous.source) && /^\S/.test(piece.text);
        previous = piece;
        yield {
          ...piece,
          text: (needsSpace ? " " : "") + piece.text,
          reason: piece.flag && REASONS[piece.flag],
        };
      }
    }
  }

  /**
   * What `seqedge translate --raw` does with a line: the bare model, which may lose or invent text.
   * @param {string} sentence
   * @param {Options} [options]
   */
  async translateSentence(sentence, options = {}) {
    const { beam = this.manifest.defaults?.beam ?? BEAM } = options;
    if (!Number.isInteger(beam) || beam < 1 || beam > 64) throw new Error("The beam must be from 1 to 64.");
    const { sourceIds, settings } = this.#prompt(sentence, options);
    const { targetIds, reachedLimit } = await generate(this.model, sourceIds, settings, beam);
    return { sourceIds, targetIds, text: this.writer.decode(targetIds), reachedLimit };
  }

  /** Throws unless this device gives the results that the bundle carries. */
  async selfCheck() {
    for (const known of this.manifest.self_check ?? []) {
      const { sourceIds, targetIds, text } = await this.translateSentence(known.text, { ...known, beam: 1 });
      const found = JSON.stringify([sourceIds, targetIds, text]);
      const expected = JSON.stringify([known.source_ids, known.target_ids, known.translation.trim()]);
      if (found !== expected)
        throw new Error(`The self-check failed: "${known.text}" gives ${found}, not ${expected}.`);
    }
  }

  /**
   * One sentence, in halves if it is longer than those that the model was trained on.
   * @param {string} source
   * @param {Options} options
   * @returns {AsyncGenerator<Piece>}
   */
  async *#translatePiece(source, options) {
    const { reader, writer, manifest } = this;
    // A tokenizer reads ² as 2 and ™ as TM, so it isn't enough that it reads a symbol.
    const lacks = (/** @type {string} */ text) =>
      !reader.reads(reader.plain(text)) || (/[\p{S}\p{No}]/u.test(text) && !writer.writes(text));
    const spans = protectedSpans(source, lacks);
    const prose = blanked(source, spans, " ");
    // Only the letters of other scripts count, as a name such as São Paulo is no reason to doubt a sentence.
    const unreadable = spans.map(({ start, end, kind }) =>
      kind === "UNSPELLABLE" ? source.slice(start, end) : "",
    );
    if (unreadable.join("").replace(/[\P{L}\p{sc=Latin}]/gu, "").length > prose.replace(/\P{L}/gu, "").length)
      return yield { source, text: source, flag: "unreadable" };
    if (!PROSE.test(prose)) return yield { source, text: source };
    const longest = Math.min(manifest.tokenizer.trained_length, longestSource(manifest.spec));
    const isShort = (/** @type {Span[]} */ hidden) =>
      this.#prompt(mask(source, hidden, "X").masked, options).sourceIds.length <= longest;
    if (!isShort(spans) || !isShort(spans.filter((span) => !isCopied(span)))) {
      const cut = middleCut(source, spans);
      if (!cut) return yield { source, text: source, flag: "length_limit" };
      yield* this.#translatePiece(source.slice(0, cut), options);
      return yield* this.#translatePiece(source.slice(cut), options);
    }
    const [start, end] = core(source, spans);
    const inside = spans
      .filter((span) => span.start >= start && span.end <= end)
      .map((span) => ({ ...span, start: span.start - start, end: span.end - start }));
    // Names and numbers make for better grammar, so they are hidden only after the model has changed one.
    const sentence = source.slice(start, end);
    let outcome = await this.#attempt(sentence, inside, "X", isCopied, options);
    if (outcome.flag && inside.length) {
      const second = await this.#attempt(sentence, inside, "Z", () => false, options);
      if (!second.flag) outcome = second;
    }
    yield { source, text: source.slice(0, start) + outcome.text + source.slice(end), flag: outcome.flag };
  }

  /**
   * Hides the spans, asks the model, puts them back, and checks the output. With a flag, the text is the source.
   * @param {string} source
   * @param {Span[]} spans
   * @param {string} letter of the stand-ins
   * @param {(span: Span) => boolean} isShown
   * @param {Options} options
   * @returns {Promise<{ text: string, flag?: Flag }>}
   */
  async #attempt(source, spans, letter, isShown, options) {
    const { masked, restore } = mask(
      source,
      spans.filter((span) => !isShown(span)),
      letter,
    );
    const { targetIds, reachedLimit } = await this.translateSentence(this.reader.plain(masked), options);
    if (reachedLimit) return { text: source, flag: "length_limit" };
    const output = fillGaps(this.writer.decode(targetIds, GAP), this.#codes(options).target);
    if (output.includes(GAP)) return { text: source, flag: "unknown_letter" };
    const text = restore(output);
    if (text === null) return { text: source, flag: "span" };
    const flag = fault(source, text, spans.filter(isShown));
    return { text: flag ? source : text, flag };
  }

  /**
   * The two languages' codes, where the caller or the bundle names them.
   * @param {Languages} languages
   */
  #codes({ source, target }) {
    const { routes, language_tokens: tokens } = this.manifest;
    const route = routes.find((one) => fits(one.source, source) && fits(one.target, target));
    const code = (/** @type {Languages["source"]} */ name) =>
      tokens?.languages.find((one) => one.name === name)?.code ?? name;
    return { source: code(source || route?.source), target: code(target || route?.target) };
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
    const ids = this.reader.encode(fitting[0].prefix + text);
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
}

/** A tokenizer, and what it can't spell. */
class Vocabulary {
  #tokenizer;
  #manifest;
  #unknown;
  /** For each mark that the vocabulary lacks, a near one that it has. @type {Map<string, string>} */
  #nearest = new Map();

  /**
   * @param {Uint8Array} file
   * @param {Manifest} manifest
   */
  constructor(file, manifest) {
    const definition = JSON.parse(new TextDecoder().decode(file));
    const { unk_id: id, unk_token: token } = definition.model;
    this.#tokenizer = new Tokenizer(definition, { unk_token: token });
    this.#manifest = manifest;
    this.#unknown = id ?? this.#tokenizer.token_to_id(token ?? "<unk>");
    for (const [marks, others] of NEAREST_MARKS) {
      const near = [...others].find((other) => this.reads(other));
      for (const mark of marks) if (near && !this.reads(mark)) this.#nearest.set(mark, near);
    }
  }

  /**
   * @param {string} text
   * @returns {number[]}
   */
  encode(text) {
    const { ids, tokens } = this.#tokenizer.encode(text);
    const idOf = (/** @type {string} */ piece) => this.#tokenizer.token_to_id(piece) ?? -1;
    return ids.flatMap((id, index) => {
      // A piece that the model has no row for counts as unknown.
      if (id >= this.#manifest.spec.encoder.vocabulary) return this.#unknown;
      if (idOf(tokens[index]) === id || idOf("<0x00>") < 0) return id;
      // The library's Unigram model lacks the fallback from unknown characters to bytes.
      const bytes = new TextEncoder().encode(tokens[index]);
      return Array.from(bytes, (byte) => idOf(`<0x${byte.toString(16).toUpperCase().padStart(2, "0")}>`));
    });
  }

  /**
   * @param {number[]} ids
   * @param {string} [gap] what to write for the unknown token
   */
  decode(ids, gap) {
    const special = this.#tokenizer.get_added_tokens_decoder();
    const hasGap = gap !== undefined && ids.includes(this.#unknown);
    const text = this.#tokenizer.decode(
      hasGap ? ids.filter((id) => id === this.#unknown || !special.get(id)?.special) : ids,
      {
        skip_special_tokens: !hasGap,
        clean_up_tokenization_spaces: this.#manifest.tokenizer.clean_up_spaces,
      },
    );
    return (
      hasGap ? text.replaceAll(this.#tokenizer.id_to_token(this.#unknown) ?? "<unk>", gap) : text
    ).trim();
  }

  /** @param {string} text */
  reads(text) {
    return !this.encode(text).includes(this.#unknown);
  }

  /** @param {string} text */
  writes(text) {
    return this.decode(this.encode(text)) === text;
  }

  /** With the quotes and dashes that the vocabulary has, and without soft hyphens. @param {string} text */
  plain(text) {
    return Array.from(text.replace(/[\u00ad\u2060]/g, ""), (mark) => this.#nearest.get(mark) ?? mark).join(
      "",
    );
  }
}

/** Whether the model usually copies such a span, and so may see it. @param {Span} span */
const isCopied = ({ kind }) => kind === "NAME" || kind === "NUMBER";

/** @type {(known?: string | null, asked?: string | null) => boolean} */
const fits = (known, asked) => !known || !asked || known === asked;

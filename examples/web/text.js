// What keeps a user's text whole: where sentences end, what the model must not touch, and the checks of its output.

// @ts-expect-error: this release, the last in plain JavaScript, has no types
import sentencex from "sentencex";
import { GAP_RULES, KINDS, PARTS, SPANS } from "./patterns.js";

/** @import { Flag, Span } from "./types.js" */

/** What a model's unknown token is read as. */
export const GAP = "\ufffd";

const pattern = (/** @type {string} */ source, flags = "g") => new RegExp(source, `${flags}v`);
const SPAN = pattern(SPANS);
const EMOJI_STOP = pattern(PARTS.EMOJI_STOP);
const NUMBER = pattern(PARTS.NUMBER);
const ORDINARY_NUMBER = pattern(`^(?:${PARTS.ORDINARY_NUMBER})$`, "");
const [DIGIT_GROUPS, CHAIN] = [pattern(PARTS.DIGIT_GROUPS), pattern(PARTS.CHAIN)];
const WORD_OR_SYMBOL = pattern(`${PARTS.SPACED_LETTER}+|\\S\\p{M}*`);
const [WORD_FIRST, WORD_LAST] = [pattern(`^${PARTS.W}+`, ""), pattern(`(?<!${PARTS.W})${PARTS.W}+$`, "")];
const LIST_MARKER = /^\s*(?:(?:[-*+–—•>]|#{1,6}|\[[ xX]\]|\d{1,3}[.)])\s+)*/;
const SENTENCES = new Intl.Segmenter("en", { granularity: "sentence" });

/**
 * Addresses, placeholders, code and emoji, from left to right.
 * @param {string} text
 * @returns {Span[]}
 */
export function findSpans(text) {
  return Array.from(text.matchAll(SPAN), ({ index, 0: found, groups }) => ({
    start: index,
    end: index + found.length,
    kind: KINDS[KINDS.findIndex((_, at) => groups?.[`span${at}`] !== undefined)],
  }));
}

/**
 * The same, with the words and symbols that the model lacks, codes such as ZX-99817, and numbers.
 * @param {string} text
 * @param {(text: string) => boolean} lacks
 */
export function protectedSpans(text, lacks) {
  const spans = findSpans(text);
  /** @type {(more: RegExp, kind: string, accepts: (found: string) => boolean) => void} */
  const add = (more, kind, accepts) => {
    for (const { index, 0: found } of blanked(text, spans, " ").matchAll(more))
      if (accepts(found)) spans.push({ start: index, end: index + found.length, kind });
    spans.sort((one, other) => one.start - other.start);
  };
  // The "000" of "1,000" is no code.
  const isCode = (/** @type {string} */ found) =>
    !ORDINARY_NUMBER.test(found) && /\d/.test(found) && !/^\d{3}\b/.test(found);
  add(DIGIT_GROUPS, "NAME", (found) => found.replace(/\D/g, "").length >= 7 && !ORDINARY_NUMBER.test(found));
  add(CHAIN, "NAME", isCode);
  add(NUMBER, "NUMBER", () => true);
  add(WORD_OR_SYMBOL, "UNSPELLABLE", lacks);
  return spans.map((span) =>
    ["NAME", "NUMBER"].includes(span.kind) && lacks(text.slice(span.start, span.end))
      ? { ...span, kind: "UNSPELLABLE" }
      : span,
  );
}

/**
 * `text` with `filler` for each code unit of the spans, which are in order.
 * @type {(text: string, spans: Span[], filler: string) => string}
 */
export function blanked(text, spans, filler) {
  const pieces = spans.map(
    ({ start, end }, at) => text.slice(spans[at - 1]?.end ?? 0, start) + filler.repeat(end - start),
  );
  return pieces.join("") + text.slice(spans.at(-1)?.end ?? 0);
}

/**
 * Pieces that add up to `text`: sentences with the spaces after them, and list markers.
 * @param {string} text
 * @param {string} language
 */
export function* splitSentences(text, language) {
  for (const line of text.split(/(?<=[\n\t])/)) {
    let start = LIST_MARKER.exec(line)?.[0].length ?? 0;
    if (start) yield line.slice(0, start);
    let shadow = blanked(line, findSpans(line), "X"); // no sentence ends inside an address
    for (const { index, 0: emoji } of line.matchAll(EMOJI_STOP))
      shadow = shadow.slice(0, index) + "!".repeat(emoji.length) + shadow.slice(index + emoji.length);
    for (const { index, segment } of SENTENCES.segment(shadow)) {
      const end = index + segment.length;
      if (end <= start || (end < line.length && followsAbbreviation(shadow, end, language))) continue;
      yield line.slice(start, end);
      start = end;
    }
  }
}

/**
 * Intl.Segmenter knows no abbreviations. sentencex does, but is slow on a long text.
 * @type {(text: string, end: number, language: string) => boolean}
 */
function followsAbbreviation(text, end, language) {
  const before = /[\p{L}\p{M}\d.]+\.\s+$/u.exec(text.slice(Math.max(end - 30, 0), end))?.[0];
  const after = /^[\p{L}\p{M}\d]*/u.exec(text.slice(end, end + 30))?.[0] || "X";
  return before !== undefined && sentencex(language, before + after).length === 1;
}

/**
 * Where the model's part of a sentence starts and ends: inside its spaces, emoji and layout tags.
 * @type {(text: string, spans: Span[]) => [number, number]}
 */
export function core(text, spans) {
  const isFrame = (/** @type {Span} */ { start, end, kind }) =>
    kind === "DECORATION" || (kind === "UNSPELLABLE" && !/[\p{L}\p{N}]/u.test(text.slice(start, end)));
  const inner = blanked(text, spans.filter(isFrame), " ");
  return [inner.length - inner.trimStart().length, inner.trimEnd().length];
}

/**
 * Puts stand-ins such as X1, which models copy, in place of the spans.
 * `restore` undoes that in the output, and gives null unless each stand-in came back exactly once.
 * @param {string} text
 * @param {Span[]} spans
 * @param {string} letter
 */
export function mask(text, spans, letter) {
  /** Spans with no word between them share a stand-in. @type {Span[]} */
  const runs = [];
  for (const span of spans) {
    const last = runs.at(-1);
    if (last && /^(?: +|[\p{P}\p{S}]*)$/u.test(text.slice(last.end, span.start))) {
      [last.end, last.kind] = [span.end, last.kind === "ORDERED" ? last.kind : span.kind];
    } else runs.push({ ...span });
  }
  let [masked, number] = ["", 0];
  const standIns = runs.map(({ start, end, kind }, at) => {
    while (text.includes(letter + ++number));
    const before = text.slice(runs[at - 1]?.end ?? 0, start);
    // The words that touch it, as in "%dpx", get a space for the model's sake.
    const [left, right] = [WORD_LAST.exec(before)?.[0], WORD_FIRST.exec(text.slice(end))?.[0]];
    masked += `${before}${left ? " " : ""}${letter}${number}${right ? " " : ""}`;
    return { label: letter + number, original: text.slice(start, end), kind, left, right };
  });
  masked += text.slice(runs.at(-1)?.end ?? 0);

  /** @param {string} output */
  function restore(output) {
    const labels = pattern(`(?<!${PARTS.W})(${letter}\\d+)(?!${PARTS.W})`);
    const sorted = (/** @type {string} */ some) => String(some.match(labels)?.sort());
    if (standIns.length && sorted(output) !== sorted(masked)) return null;
    const pieces = output.split(labels);
    const places = standIns.map(({ label }) => pieces.indexOf(label));
    const ordered = places.filter((_, at) => standIns[at].kind === "ORDERED"); // filled by position, like %s
    if (ordered.some((place, at) => place < ordered[at - 1])) return null;
    standIns.forEach(({ original, kind, left, right }, at) => {
      const [place, isTag] = [places[at], kind === "DECORATION"]; // a tag joins any word
      if (left && pieces[place - 1].endsWith(`${isTag ? "" : left} `))
        pieces[place - 1] = pieces[place - 1].trimEnd();
      if (right && pieces[place + 1].startsWith(` ${isTag ? "" : right}`))
        pieces[place + 1] = pieces[place + 1].trimStart();
      // German makes "X1-Dateien" of "X1 files", which suits a word, but not a count or an address.
      if (!/\p{L}$/u.test(original) || kind === "OPAQUE" || kind === "ORDERED") {
        if (!text.includes(`${original}-`))
          pieces[place + 1] = pieces[place + 1].replace(/^-(?=\p{L})/u, " ");
      }
      pieces[place] = original;
    });
    return pieces.join("");
  }
  return { masked, restore };
}

/**
 * Fills in the letters that a model meant but can't write, as T5 can't the Ö of "Öffnen".
 * @type {(output: string, language?: string | null) => string}
 */
export function fillGaps(output, language) {
  const rules = output.includes(GAP) ? GAP_RULES.filter(([own]) => own === language) : [];
  return rules.reduce((text, [, rule, letter]) => text.replace(pattern(rule), letter), output);
}

/**
 * The first thing that makes `output` unusable. `shown` are the spans that the model saw as they are.
 * @type {(source: string, output: string, shown: Span[]) => Flag | undefined}
 */
export function fault(source, output, shown) {
  if (!/[\p{L}\p{N}]/u.test(output)) return "empty";
  const [wanted, written] = [length(source), length(output)];
  if (wanted > 25 && written < 0.45 * (wanted - 12)) return "too_short";
  if (written > 2.2 * wanted + 25) return "too_long";
  if (output === source && source.split(/ \p{Ll}{2}/u).length > 4) return "copied"; // a name or a title may be
  const unused = numbers(output);
  for (const number of numbers(source)) {
    if (!unused.includes(number)) return "digits";
    unused.splice(unused.indexOf(number), 1);
  }
  if (numbers(source).some((number) => unused.includes(number))) return "digits"; // written twice
  for (const { start, end, kind } of shown) {
    const text = source.slice(start, end);
    const parts = kind === "NUMBER" ? (text.match(/^[-−]|[$€£%]|[ap]\.?m/gi) ?? []) : [text]; // its signs
    if (parts.some((part) => output.split(part).length < source.split(part).length))
      return kind === "NUMBER" ? "digits" : "span";
  }
}

/** Each number's digits, whatever marks its language puts between them. @param {string} text */
function numbers(text) {
  const joined = text.replace(/(?<=\d)[.,'’\s](?=\d{3}(?!\d))/g, "");
  return Array.from(joined.matchAll(/\p{Nd}+(?:[.,:]\p{Nd}+)*/gu), ([found]) => found.replace(/[,:]/g, "."));
}

/** About how many Latin letters a text is worth. @param {string} text */
function length(text) {
  return text.replace(/\p{sc=Han}/gu, "xxx").replace(/[\p{sc=Hang}\p{sc=Hira}\p{sc=Kana}\p{sc=Ethi}]/gu, "xx")
    .length;
}

/**
 * Where to cut a sentence that is too long: near its middle, at a clause, a word or a letter, and in no span.
 * @type {(text: string, spans: Span[]) => number | undefined}
 */
export function middleCut(text, spans) {
  const shadow = blanked(text, spans, "\0");
  const distance = (/** @type {number} */ cut) => Math.abs(2 * cut - text.length);
  for (const end of [/[.,;:!?]\s|[。，、；]/g, /\s/g, /[^\0](?!\p{M})/gu]) {
    const cuts = Array.from(shadow.matchAll(end), ({ index, 0: found }) => index + found.length);
    const fair = cuts.filter((cut) => distance(cut) < (2 * text.length) / 3);
    if (fair.length) return fair.reduce((best, cut) => (distance(cut) < distance(best) ? cut : best));
  }
}

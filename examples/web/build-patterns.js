// Writes patterns.js: the patterns that seqedge's Python uses, in JavaScript's syntax. `npm ci` runs this.

import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { rewrite } from "regex";
import { parse } from "smol-toml";

const NEEDED_PARTS = [
  "W",
  "SPACED_LETTER",
  "EMOJI_STOP",
  "NUMBER",
  "CHAIN",
  "DIGIT_GROUPS",
  "ORDINARY_NUMBER",
];
const WORD = String.raw`[\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\p{Join_Control}]`;
/** In Python, these stand for the characters of every script. @type {Record<string, string>} */
const SHORTHANDS = {
  w: WORD,
  W: `[^${WORD}]`,
  d: String.raw`\p{Nd}`,
  D: String.raw`\P{Nd}`,
  s: String.raw`\p{White_Space}`,
  S: String.raw`\P{White_Space}`,
  b: `(?:(?<=${WORD})(?!${WORD})|(?<!${WORD})(?=${WORD}))`,
};
const TOKEN = /\\[pP]\{[^}]+\}|\\U\w{8}|\\u\w{4}|\\x\w\w|\\.|\(\?i:|\(\?P<\w+>|\(\?P=\w+\)|\[\^|--|&&|./gsu;

/** @param {string} pattern in the syntax of Python's `regex` module */
function inJavaScript(pattern) {
  let openClasses = 0;
  const ignoresCase = [false]; // for each open group, as Node 20 has no (?i:...)
  const converted = pattern.replace(TOKEN, (token, offset) => {
    if (token[0] === "\\") return escapeSequence(token);
    if (token === "-" && /^\[-|-\]$/.test(pattern.slice(offset - 1, offset + 2))) return literal(token); // no range
    if (ignoresCase.at(-1) && /^[a-z]$/.test(token)) return `[${token}${token.toUpperCase()}]`;
    if (token[0] === "[") openClasses++;
    else if (token === "]") openClasses--;
    else if (openClasses) return /^[^\w\-\P{ASCII}]$/u.test(token) ? literal(token) : token;
    else if (token.startsWith("(?P=")) return `\\k<${token.slice(4, -1)}>`;
    else if (token[0] === "(") ignoresCase.push(token === "(?i:" || Boolean(ignoresCase.at(-1)));
    else if (token === ")") ignoresCase.pop();
    return token.replace("(?P<", "(?<").replace("(?i:", "(?:");
  });
  // JavaScript has no possessive repeats, so this writes each as a lookahead and a backreference.
  return rewrite(converted, { disable: { x: true, n: true } }).pattern;
}

/** @param {string} token */
function escapeSequence(token) {
  const letter = token[1];
  if (letter === "U") return `\\u{${token.slice(2)}}`;
  if (!/[a-z]/i.test(letter)) return literal(token.slice(1));
  try {
    return new RegExp(SHORTHANDS[letter] ?? token, "v").source;
  } catch {
    return token.replace("{", "{Script="); // \p{Han}
  }
}

/** @param {string} character */
function literal(character) {
  return `\\u{${character.codePointAt(0)?.toString(16)}}`;
}

/** @type {any} */
const table = parse(readFileSync(new URL("../../runtime/text/patterns.toml", import.meta.url), "utf8"));
/** @type {Record<string, string>} */
const parts = {};
for (const [name, written] of Object.entries(table.parts)) {
  const pattern = [written].flat().join("|");
  parts[name] = pattern.replace(/(?<!\\p)\{([A-Z_]+)\}/g, (_, earlier) => parts[earlier]);
}
/** @type {[string, string][]} */
const spans = table.spans;
const exported = {
  SPANS: inJavaScript(spans.map(([name], index) => `(?P<span${index}>${parts[name]})`).join("|")),
  KINDS: spans.map(([, kind]) => kind),
  PARTS: Object.fromEntries(NEEDED_PARTS.map((name) => [name, inJavaScript(parts[name])])),
  NEAREST_MARKS: Object.entries(table.nearest),
  GAP_RULES: Object.entries(table.gaps).flatMap(([language, rules]) =>
    /** @type {string[][]} */ (rules).map(([before, after, letter]) => [
      language,
      inJavaScript(`${before}\ufffd(?=${after})`),
      letter,
    ]),
  ),
};
const lines = Object.entries(exported).map(
  ([name, value]) => `export const ${name} = ${JSON.stringify(value)};\n`,
);
const [file, script] = [
  new URL("patterns.js", import.meta.url),
  `// Written by build-patterns.js.\n${lines.join("")}`,
];
// Another process may be reading it.
if (!existsSync(file) || readFileSync(file, "utf8") !== script) writeFileSync(file, script);

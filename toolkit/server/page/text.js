// The two panes. Text enters the page only as text nodes, never as HTML.

import { ask, recall, remember } from "./api.js";

const PAUSE_MS = 300;
const PATIENCE_MS = 10_000; // an edit doesn't wait for an older request, whose connection may be dead
const ALTERNATIVES = 3;
const LONGEST_WITH_ALTERNATIVES = 160; // for longer texts, they are hard to tell apart
const CHARACTERS_AT_ONCE = 1200; // enough to fill a batch, and few enough to show progress

const [input, output, count, problem, progress, doubts, alternatives, clear, copy, copied] = [
  "input",
  "output",
  "count",
  "problem",
  "progress",
  "doubts",
  "alternatives",
  "clear",
  "copy",
  "copied",
].map((id) => document.getElementById(id));

function element(name, properties) {
  return Object.assign(document.createElement(name), properties);
}

function fillNotes(section, items) {
  section.lastElementChild.replaceChildren(...items);
  section.hidden = !items.length;
}

export function showProblem(message) {
  problem.textContent = message;
}

/** A piece of the text has a result: its translation's `text` and `doubts`, and `alternatives` of the same form. */
export class TextPanes {
  #languages;
  #settings;
  #ready;
  #results = new Map(); // by languages and piece
  #plan = null; // the pieces of the text that was last split
  #request = null; // what is being asked, and the way to stop it
  #isTyping = false;
  #isRunning = false;
  #isDue = false;
  #pause;
  #tick = null;

  /** Nothing is asked before `ready`, which gives the languages and the settings. */
  constructor(languages, settings, ready) {
    [this.#languages, this.#settings, this.#ready] = [languages, settings, ready];
    input.value ||= recall("sessionStorage", "text") ?? "";
    input.addEventListener("input", () => this.#typed());
    clear.addEventListener("click", () => {
      this.#replaceInput("");
      input.focus();
    });
    copy.addEventListener("click", () => this.#copy());
    languages.onChange(() => this.translate());
    languages.onSwap(() => this.#replaceInput(copy.disabled ? input.value : output.textContent));
    addEventListener("beforeunload", (event) => {
      if (input.value && recall("sessionStorage", "text") !== input.value) event.preventDefault();
    });
    this.translate();
  }

  translate() {
    this.#outdate();
    this.#run();
  }

  /** Finished sentences are translated while the user types on, and the last one after a pause. */
  #typed() {
    this.#outdate();
    this.#isTyping = true;
    clearTimeout(this.#pause);
    this.#pause = setTimeout(() => {
      clearTimeout(this.#tick);
      [this.#isTyping, this.#tick] = [false, null];
      this.#run();
    }, PAUSE_MS);
    this.#tick ??= setTimeout(() => {
      this.#tick = null;
      this.#run();
    }, 2 * PAUSE_MS);
  }

  /** From here until the new translation is whole, what is shown can't be copied. */
  #outdate() {
    remember("sessionStorage", "text", input.value);
    [copy.disabled, copied.textContent, clear.hidden, output.ariaBusy] = [true, "", !input.value, "true"];
    output.classList.remove("growing");
    fillNotes(alternatives, []);
    // Aborting a request also stops its work on the server.
    if (!this.#request) return;
    const { pair, texts, since, stop } = this.#request;
    const isUseful = pair === this.#pair && texts.some((text) => input.value.includes(text));
    if (!isUseful || Date.now() - since > PATIENCE_MS) stop.abort();
  }

  get #pair() {
    return `${this.#languages.source} ${this.#languages.target}`;
  }

  /** One step at a time, until the output is that of the input as it is by then. */
  async #run() {
    this.#isDue = true;
    if (this.#isRunning) return;
    this.#isRunning = true;
    await this.#ready;
    while (this.#isDue) {
      this.#isDue = false;
      const state = this.#pair + input.value;
      try {
        await this.#step();
      } catch (error) {
        // An unfinished text may be refused where the whole one won't be.
        if (state === this.#pair + input.value && !this.#isTyping && error.name !== "AbortError")
          this.#show([], error.message);
      }
    }
    this.#isRunning = false;
  }

  /** Shows what is known, and asks for the next thing that isn't. */
  async #step() {
    const [text, pair, limit] = [input.value, this.#pair, this.#settings.charLimit];
    const length = [...text].length;
    count.textContent = `${length.toLocaleString()} / ${limit.toLocaleString()}`;
    count.classList.toggle("problem", length > limit);
    if (!text.trim() || length > limit) {
      this.#results.clear();
      return this.#show([], length > limit ? "This text is too long. Translate it as a file." : "");
    }
    const { source, target } = this.#languages;
    if (this.#plan?.text !== text || this.#plan.pair !== pair) {
      const { sentences, detectedLanguage: found } = await this.#ask("sentences", [text], {
        q: text,
        source,
        target,
      });
      this.#plan = {
        text,
        pair,
        sentences,
        source: found?.language ?? source,
        detected: found?.confidence ? found.language : null,
      };
      // During steady typing, a plan is always a few letters behind.
      if (pair !== this.#pair || !input.value.startsWith(text)) return;
    }
    const plan = this.#plan;
    const isFinal = !this.#isTyping && text === input.value;
    const isShort = isFinal && length <= LONGEST_WITH_ALTERNATIVES;
    const pieces = isShort ? [text] : isFinal ? plan.sentences : plan.sentences.slice(0, -1);
    const keyOf = (piece) => `${plan.source} ${target} ${isShort} ${piece}`;
    const results = pieces.map((piece) => this.#results.get(keyOf(piece)));
    if (results.some(Boolean)) this.#show(isFinal ? results : [...results, undefined], "", pieces);

    const missing = [...new Set(pieces.filter((_, index) => !results[index]))];
    if (!missing.length) {
      if (isFinal) this.#results = new Map(pieces.map((piece, index) => [keyOf(piece), results[index]]));
      return;
    }
    Object.assign(progress, { hidden: isShort || !isFinal, value: 1 - missing.length / pieces.length });
    let size = 0;
    const q = missing.filter((piece) => (size += piece.length) - piece.length < CHARACTERS_AT_ONCE);
    const wanted = isShort ? ALTERNATIVES : 0;
    const reply = await this.#ask("translate", q, {
      q,
      source: plan.source,
      target,
      alternatives: wanted,
      doubts: true,
    });
    q.forEach((piece, index) => {
      const others = (reply.alternatives?.[index] ?? []).map((text, at) => ({
        text,
        doubts: reply.alternativeDoubts[index][at],
      }));
      this.#results.set(keyOf(piece), {
        text: reply.translatedText[index],
        doubts: reply.doubts[index],
        alternatives: others,
      });
    });
    this.#isDue = true;
  }

  async #ask(path, texts, body) {
    const stop = new AbortController();
    this.#request = { pair: this.#pair, texts, since: Date.now(), stop };
    return ask(path, body, { signal: stop.signal, onWait: showProblem });
  }

  /** A result that is missing is still to come. `pieces` are the results' sources. */
  #show(results, message = "", pieces = []) {
    const [parts, reasons] = [[], []];
    results.forEach((result, index) => {
      if (!result) return (index && !results[index - 1]) || parts.push("… ");
      const characters = [...result.text]; // the server counts code points
      let done = 0;
      for (const { start, end, reason } of result.doubts) {
        const mark = element("mark", { textContent: characters.slice(start, end).join(""), title: reason });
        mark.dataset.number = reasons.push(`${reason[0].toUpperCase()}${reason.slice(1)}.`);
        parts.push(characters.slice(done, start).join(""), mark);
        done = end;
      }
      // Chinese and Japanese have no space between sentences, which most other languages need.
      const needsSpace =
        index + 1 < results.length && /[^\s.!?"]$/.test(pieces[index]) && /[.!?]"?$/.test(result.text);
      parts.push(characters.slice(done).join("") + (needsSpace ? " " : ""));
    });
    const isWhole = results.every(Boolean);
    output.replaceChildren(...parts);
    [output.lang, output.ariaBusy] = [this.#languages.target, String(!isWhole)];
    output.classList.toggle("growing", !isWhole);
    fillNotes(
      doubts,
      reasons.map((textContent) => element("li", { textContent })),
    );
    fillNotes(
      alternatives,
      (results[0]?.alternatives ?? []).map((_, index) => this.#alternative(results[0], index)),
    );
    this.#languages.showDetected(results.length ? this.#plan.detected : null);
    showProblem(message);
    progress.hidden ||= isWhole;
    [copy.hidden, copy.disabled, copied.textContent] = [!results.length, !results.length || !isWhole, ""];
  }

  /** Choosing an alternative exchanges it with the translation. Each has its own doubts. */
  #alternative(result, index) {
    const other = result.alternatives[index];
    const button = element("button", { textContent: other.text, dir: "auto", lang: this.#languages.target });
    button.addEventListener("click", () => {
      result.alternatives[index] = { text: result.text, doubts: result.doubts };
      this.#show([Object.assign(result, other)]);
      alternatives.querySelectorAll("button")[index].focus();
    });
    const item = element("li");
    item.append(button);
    return item;
  }

  #replaceInput(text) {
    input.value = text;
    output.replaceChildren();
    this.translate();
  }

  async #copy() {
    try {
      await navigator.clipboard.writeText(output.textContent);
      copied.textContent = "Copied";
    } catch {
      // Over plain HTTP, browsers allow only the older way.
      getSelection().selectAllChildren(output);
      copied.textContent = document.execCommand("copy") ? "Copied" : "Press Ctrl+C to copy";
    }
  }
}

// The two panes. Text enters the page only as text nodes, never as HTML.

import { ask } from "./api.js";

const PAUSE_MS = 300;
const ALTERNATIVES = 3;
const LONGEST_WITH_ALTERNATIVES = 160; // for longer texts, they are hard to tell apart

const [input, output, count, problem, doubts, alternatives, clear, copy, copied] = [
  "input", "output", "count", "problem", "doubts", "alternatives", "clear", "copy", "copied",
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

export class TextPanes {
  #languages;
  #limit;
  #timer;
  #pending = new AbortController();

  constructor(languages, limit) {
    this.#languages = languages;
    this.#limit = limit;
    input.addEventListener("input", (event) => event.isComposing || this.translate(PAUSE_MS));
    input.addEventListener("compositionend", () => this.translate(PAUSE_MS));
    clear.addEventListener("click", () => {
      this.#replaceInput("");
      input.focus();
    });
    copy.addEventListener("click", () => this.#copy());
    languages.onChange(() => this.translate());
    languages.onSwap(() => this.#replaceInput(output.textContent || input.value));
  }

  /** Aborting the earlier request also stops its work on the server. */
  translate(delay = 0) {
    clearTimeout(this.#timer);
    this.#pending.abort();
    const text = input.value;
    const length = [...text].length;
    count.textContent = `${length.toLocaleString()} / ${this.#limit.toLocaleString()}`;
    count.classList.toggle("problem", length > this.#limit);
    clear.hidden = !text;
    if (!text.trim()) return this.#show({});
    if (length > this.#limit) return this.#show({}, "This text is too long. Translate it as a file.");
    output.ariaBusy = "true";
    this.#timer = setTimeout(() => this.#request(text), delay);
  }

  async #request(text) {
    const { signal } = (this.#pending = new AbortController());
    const { source, target } = this.#languages;
    const wanted = text.length <= LONGEST_WITH_ALTERNATIVES ? ALTERNATIVES : 0;
    try {
      const reply = await ask("translate", { q: text, source, target, alternatives: wanted, doubts: true }, { signal });
      if (!signal.aborted) this.#show(reply);
    } catch (error) {
      if (!signal.aborted) this.#show({}, error.message);
    }
  }

  #show(reply, message = "") {
    const { translatedText = "", doubts: spans = [], alternatives: others = [], detectedLanguage } = reply;
    const characters = [...translatedText]; // the server counts code points
    const between = (start, end) => characters.slice(start, end).join("");
    const parts = spans.flatMap(({ start, end, reason }, index) => {
      const mark = element("mark", { textContent: between(start, end), title: reason });
      mark.dataset.number = index + 1;
      return [between(spans[index - 1]?.end ?? 0, start), mark];
    });
    output.replaceChildren(...parts, between(spans.at(-1)?.end ?? 0));
    output.lang = this.#languages.target;
    output.ariaBusy = "false";
    const sentence = (reason) => `${reason[0].toUpperCase()}${reason.slice(1)}.`;
    fillNotes(doubts, spans.map(({ reason }) => element("li", { textContent: sentence(reason) })));
    fillNotes(alternatives, others.map((other, index) => this.#alternative(other, index, reply)));
    this.#languages.showDetected(detectedLanguage?.confidence ? detectedLanguage.language : null);
    showProblem(message);
    copy.hidden = !translatedText;
    copied.textContent = "";
  }

  /** Choosing an alternative exchanges it with the translation. */
  #alternative(text, index, reply) {
    const button = element("button", { textContent: text, dir: "auto", lang: this.#languages.target });
    button.addEventListener("click", () => {
      // The server doesn't say where the doubts lie in an alternative, so all of it is marked.
      const reason = [...new Set(reply.doubts.map((doubt) => doubt.reason))].join("; ");
      this.#show({
        ...reply,
        translatedText: text,
        alternatives: reply.alternatives.with(index, reply.translatedText),
        doubts: reason ? [{ start: 0, end: [...text].length, reason }] : [],
      });
      alternatives.querySelectorAll("button")[index].focus();
    });
    const item = element("li");
    item.append(button);
    return item;
  }

  #replaceInput(text) {
    input.value = text;
    this.#show({});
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

// The two lists of languages, and the button that swaps them.

import { recall, remember } from "./api.js";

const source = document.getElementById("source");
const target = document.getElementById("target");
const swap = document.getElementById("swap");

export class Languages {
  #listed = new Map();
  #detected = null;
  #defaultTarget;

  /** Keeps the user's choice, from now or from an earlier visit, where the server still has it. */
  list(listed, defaultTarget) {
    const from = source.value || recall("localStorage", "source");
    const into = target.value || recall("localStorage", "target");
    [this.#listed, this.#defaultTarget] = [new Map(listed.map((one) => [one.code, one])), defaultTarget];
    const sources = listed.filter((language) => language.targets.length);
    source.replaceChildren(
      new Option("Detect language", "auto"),
      ...sources.map(({ name, code }) => new Option(name, code)),
    );
    source.value = from;
    source.value ||= "auto";
    this.#fillTargets(into);
  }

  /** For the codes of both APIs. */
  nameOf(code) {
    return this.#listed.get(code)?.name ?? new Intl.DisplayNames("en", { type: "language" }).of(code);
  }

  get source() {
    return source.value;
  }

  get target() {
    return target.value;
  }

  onChange(listener) {
    for (const select of [source, target]) {
      select.addEventListener("change", () => {
        this.#choose(source.value, target.value);
        listener();
      });
    }
  }

  onSwap(listener) {
    swap.addEventListener("click", () => {
      this.#choose(target.value, this.#actualSource);
      listener();
    });
  }

  showDetected(code) {
    this.#detected = code;
    source.options[0].text = code ? `${this.nameOf(code)} (detected)` : "Detect language";
    this.#updateSwap();
  }

  get #actualSource() {
    return source.value === "auto" ? this.#detected : source.value;
  }

  #choose(from, into) {
    source.value = from;
    this.#fillTargets(into);
    remember("localStorage", "source", source.value);
    remember("localStorage", "target", target.value);
  }

  #fillTargets(wanted) {
    const all = [...this.#listed.values()];
    const codes = new Set(this.#listed.get(source.value)?.targets ?? all.flatMap(({ targets }) => targets));
    const offered = all.filter(({ code }) => codes.has(code));
    target.replaceChildren(...offered.map(({ name, code }) => new Option(name, code)));
    target.value = [wanted, this.#defaultTarget].find((code) => codes.has(code)) ?? offered[0]?.code;
    this.#updateSwap();
  }

  #updateSwap() {
    swap.disabled = !this.#listed.get(target.value)?.targets.includes(this.#actualSource);
  }
}

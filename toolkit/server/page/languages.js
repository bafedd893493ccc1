// The two lists of languages, and the button that swaps them.

const source = document.getElementById("source");
const target = document.getElementById("target");
const swap = document.getElementById("swap");

export class Languages {
  #listed;
  #detected = null;

  constructor(listed) {
    this.#listed = new Map(listed.map((language) => [language.code, language]));
    const sources = listed.filter((language) => language.targets.length);
    source.append(new Option("Detect language", "auto"), ...sources.map(({ name, code }) => new Option(name, code)));
    source.value = localStorage.getItem("source");
    source.value ||= "auto";
    this.#fillTargets(localStorage.getItem("target"));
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
    source.options[0].text = code ? `${this.#listed.get(code)?.name ?? code} (detected)` : "Detect language";
    this.#updateSwap();
  }

  get #actualSource() {
    return source.value === "auto" ? this.#detected : source.value;
  }

  #choose(from, into) {
    source.value = from;
    this.#fillTargets(into);
    localStorage.setItem("source", source.value);
    localStorage.setItem("target", target.value);
  }

  #fillTargets(wanted) {
    const all = [...this.#listed.values()];
    const codes = new Set(this.#listed.get(source.value)?.targets ?? all.flatMap(({ targets }) => targets));
    const offered = all.filter(({ code }) => codes.has(code));
    target.replaceChildren(...offered.map(({ name, code }) => new Option(name, code)));
    const preferred = [wanted, ...navigator.languages.flatMap((tag) => [tag, tag.split("-")[0]])];
    target.value = preferred.find((code) => codes.has(code)) ?? offered[0]?.code;
    this.#updateSwap();
  }

  #updateSwap() {
    swap.disabled = !this.#listed.get(target.value)?.targets.includes(this.#actualSource);
  }
}

// Dropped and chosen files: upload, progress and download.

import { ask, forget, send, sleep } from "./api.js";

const POLL_MS = 400;
const POLL_TIMEOUT_MS = 10_000;
const UPLOAD_SHARE = 0.1; // of the progress bar
const MOST_UPLOADS = 3; // without being asked; the file may be why the server went away

const [picker, choose, formats, jobs, template] = ["file", "choose", "formats", "jobs", "job"].map((id) =>
  document.getElementById(id),
);

/** A file that comes before `ready` waits for the languages and the settings. */
export function acceptFiles(languages, settings, ready) {
  const start = (files) => [...files].forEach((file) => ready.then(() => new Job(file, languages, settings)));
  const hasFiles = (event) => event.dataTransfer.types.includes("Files");
  ready.then(() => {
    const extensions = [...settings.supportedFilesFormat, ...settings.tableFormats];
    picker.accept = extensions.join();
    formats.textContent = `Office documents, books, web pages, subtitles, tables and app strings, up to ${settings.fileMegabytes}\u00a0MB`;
    formats.title = extensions.join(" ");
  });
  choose.addEventListener("click", () => picker.click());
  picker.addEventListener("change", () => {
    start(picker.files);
    picker.value = "";
  });
  for (const type of ["dragover", "dragleave", "drop"]) {
    document.addEventListener(type, (event) => {
      if (!hasFiles(event)) return;
      event.preventDefault();
      document.body.classList.toggle("dragging", type === "dragover");
      if (type === "drop") start(event.dataTransfer.files);
    });
  }
}

class Job {
  #row = template.content.firstElementChild.cloneNode(true);
  #stop = new AbortController();
  #handle = null; // while the server holds the document
  #isUnsaved = false; // from the start of the work until the download
  #file;
  #languages;
  #source;
  #target;

  constructor(file, languages, { fileMegabytes, tableFormats }) {
    [this.#file, this.#languages, this.#source, this.#target] = [
      file,
      languages,
      languages.source,
      languages.target,
    ];
    const { signal } = this.#stop;
    this.#part(".name").textContent = file.name;
    this.#part("progress").ariaLabel = `Progress of ${file.name}`;
    this.#part(".remove").ariaLabel = `Remove ${file.name}`;
    this.#part(".remove").addEventListener("click", () => this.#remove());
    this.#part("a").addEventListener("click", () => (this.#isUnsaved = false));
    this.#part("form").addEventListener("submit", (event) => {
      event.preventDefault();
      this.#start();
    });
    addEventListener("beforeunload", (event) => this.#isUnsaved && event.preventDefault(), { signal });
    addEventListener("pagehide", () => this.#forget(), { signal });
    this.#showLanguages(this.#source === "auto" ? null : this.#source);
    jobs.prepend(this.#row);
    this.#row.scrollIntoView({ block: "nearest" });
    const isTable = tableFormats.some((extension) => file.name.toLowerCase().endsWith(extension));
    this.#part("label").hidden = this.#part("input").disabled = !isTable;
    if (file.size > fileMegabytes * 1e6) this.#fail(`The file is larger than ${fileMegabytes} MB.`, false);
    else if (isTable) this.#askForColumn();
    else this.#start();
  }

  #askForColumn() {
    this.#show("Name the column to translate.");
    [this.#part("form").hidden, this.#part("progress").hidden] = [false, true];
    this.#part("form button").textContent = "Translate";
    this.#part("input").focus();
  }

  /** A server that restarts forgets its documents, so the file is then sent again. */
  async #start() {
    [this.#isUnsaved, this.#part("form").hidden, this.#part("progress").hidden] = [true, true, false];
    this.#part(".state").classList.remove("problem");
    for (let uploads = 1; ; uploads++) {
      try {
        return await this.#run();
      } catch (error) {
        const isForgotten = error.status === 404;
        if (isForgotten && uploads < MOST_UPLOADS) continue;
        const mayPass = error.status !== 400 || !this.#part("label").hidden;
        return this.#fail(isForgotten ? "The server keeps losing this file." : error.message, mayPass);
      }
    }
  }

  async #run() {
    const options = { signal: this.#stop.signal, onWait: (message) => this.#show(message) };
    const data = new FormData();
    // To a browser, a file that has been moved or changed looks like a server that can't be reached.
    const bytes = await this.#file
      .arrayBuffer()
      .catch(() => Promise.reject(new Error("The file can't be read. Choose it again.")));
    data.append("file", new Blob([bytes]), this.#file.name);
    data.append("target_lang", this.#target);
    data.append("source_lang", this.#source === "auto" ? "" : this.#source);
    data.append("column", this.#part("input").value.trim());
    this.#part("progress").value = 0;
    this.#show("Uploading");
    const onUpload = (part) => this.#show("Uploading", UPLOAD_SHARE * part);
    const handle = (this.#handle = await ask("v2/document", data, { ...options, onUpload }));
    const path = `v2/document/${handle.document_id}`;
    for (; ; await sleep(POLL_MS)) {
      const report = await ask(path, handle, { ...options, timeout: POLL_TIMEOUT_MS });
      if (report.source_lang) this.#showLanguages(report.source_lang.toLowerCase());
      if (report.status === "error") throw new Error(report.error_message);
      if (report.status === "done")
        return this.#finish(await send(`${path}/result`, handle, options), report);
      const state = report.status === "queued" ? "Waiting" : "Translating";
      this.#show(state, UPLOAD_SHARE + (1 - UPLOAD_SHARE) * report.progress);
    }
  }

  #finish(translation, { notices, more_notices: more }) {
    this.#handle = null;
    this.#show("Translated", 1);
    this.#part("progress").hidden = true;
    const download = this.#file.name.replace(/\.[^.]*$/, `.${this.#target}$&`);
    Object.assign(this.#part("a"), { href: URL.createObjectURL(translation), download, hidden: false });
    this.#part("details").hidden = !notices.length;
    this.#part("summary").textContent = `Worth checking (${(notices.length + more).toLocaleString()})`;
    const lines = more ? [...notices, `… and ${more.toLocaleString()} more, which are not listed.`] : notices;
    this.#part("ul").append(
      ...lines.map((textContent) => Object.assign(document.createElement("li"), { textContent })),
    );
  }

  #showLanguages(source) {
    const target = this.#languages.nameOf(this.#target);
    this.#part(".pair").textContent = source
      ? `${this.#languages.nameOf(source)} → ${target}`
      : `Into ${target}`;
  }

  #show(state, progress = 0) {
    if (this.#part(".state").textContent !== state) this.#part(".state").textContent = state;
    this.#part("progress").value = Math.max(this.#part("progress").value, progress);
  }

  #fail(message, mayTryAgain) {
    this.#show(message);
    this.#part(".state").classList.add("problem");
    [this.#isUnsaved, this.#part("progress").hidden, this.#part("form").hidden] = [false, true, !mayTryAgain];
    this.#forget();
  }

  #remove() {
    this.#stop.abort();
    this.#forget();
    URL.revokeObjectURL(this.#part("a").href);
    this.#row.remove();
    choose.focus();
  }

  #forget() {
    if (this.#handle) forget(this.#handle);
    this.#handle = null;
  }

  #part(selector) {
    return this.#row.querySelector(selector);
  }
}

// Dropped and chosen files: upload, progress and download.

import { ask, forget, recall, remember, send, sleep } from "./api.js";

const POLL_MS = 400;
const POLL_TIMEOUT_MS = 10_000;
const UPLOAD_SHARE = 0.1; // of the progress bar
const MOST_UPLOADS = 3; // without being asked; the file may be why the server went away

const [picker, choose, formats, jobs, template] = ["file", "choose", "formats", "jobs", "job"].map((id) =>
  document.getElementById(id),
);

/** Each file that is not downloaded yet, with what finds it on the server again after a reload. */
const unsaved = new Map();

/** A file that comes before `ready` waits for the languages and the settings. */
export function acceptFiles(languages, settings, ready) {
  const start = (files) => [...files].forEach((file) => ready.then(() => new Job(file, languages, settings)));
  const earlierJobs = JSON.parse(recall("sessionStorage", "jobs") ?? "[]");
  const hasFiles = (event) => event.dataTransfer.types.includes("Files");
  ready.then(() => {
    const extensions = [...settings.supportedFilesFormat, ...settings.tableFormats];
    picker.accept = extensions.join();
    formats.textContent = `Office documents, books, web pages, subtitles, tables and app strings, up to ${settings.fileMegabytes}\u00a0MB`;
    formats.title = extensions.join(" ");
    for (const earlier of earlierJobs) new Job({ name: earlier.name }, languages, settings, earlier);
  });
  // A reload loses nothing that is uploaded, but a browser doesn't tell it from closing the tab.
  addEventListener("beforeunload", (event) => unsaved.size && event.preventDefault());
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
  #file; // after a reload, only its name
  #languages;
  #source;
  #target;

  constructor(file, languages, { fileMegabytes, tableFormats }, earlier) {
    [this.#file, this.#languages, this.#handle] = [file, languages, earlier?.handle];
    this.#chooseLanguages(earlier ?? languages);
    this.#part(".name").textContent = file.name;
    this.#part("progress").ariaLabel = `Progress of ${file.name}`;
    this.#part(".remove").ariaLabel = `Remove ${file.name}`;
    this.#part(".remove").addEventListener("click", () => this.#remove());
    this.#part("a").addEventListener("click", () => this.#forget());
    this.#part("form").addEventListener("submit", (event) => {
      event.preventDefault();
      this.#chooseLanguages(languages); // an error may have asked for others
      this.#start();
    });
    jobs.prepend(this.#row);
    this.#row.scrollIntoView({ block: "nearest" });
    const isTable = tableFormats.some((extension) => file.name.toLowerCase().endsWith(extension));
    this.#part("label").hidden = this.#part("input").disabled = !isTable;
    if (file.size > fileMegabytes * 1e6) this.#fail(`The file is larger than ${fileMegabytes} MB.`, false);
    else if (isTable && !earlier) this.#askForColumn();
    else this.#start();
  }

  #chooseLanguages({ source, target }) {
    [this.#source, this.#target] = [source, target];
    this.#showLanguages(source === "auto" ? null : source);
  }

  #askForColumn() {
    this.#show("Name the column to translate.");
    [this.#part("form").hidden, this.#part("progress").hidden] = [false, true];
    this.#part("form button").textContent = "Translate";
    this.#part("input").focus();
  }

  /** A server that restarts forgets its documents, so the file is then sent again. */
  async #start() {
    [this.#part("form").hidden, this.#part("progress").hidden] = [true, false];
    this.#part(".state").classList.remove("problem");
    const options = { signal: this.#stop.signal, onWait: (message) => this.#show(message) };
    for (let uploads = 1; ; uploads++) {
      try {
        if (!this.#handle) await this.#upload(options);
        return await this.#collect(options);
      } catch (error) {
        const isForgotten = error.status === 404;
        if (isForgotten) this.#handle = null;
        if (isForgotten && uploads < MOST_UPLOADS) continue;
        const mayPass = error.status !== 400 || !this.#part("label").hidden;
        return this.#fail(isForgotten ? "The server keeps losing this file." : error.message, mayPass);
      }
    }
  }

  async #upload(options) {
    if (!(this.#file instanceof File)) throw new Error("The server doesn't have this file. Choose it again.");
    this.#record();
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
    this.#handle = await ask("v2/document", data, { ...options, onUpload });
  }

  async #collect(options) {
    this.#record();
    const handle = this.#handle;
    const path = `v2/document/${handle.document_id}`;
    for (; ; await sleep(POLL_MS)) {
      const report = await ask(path, handle, { ...options, timeout: POLL_TIMEOUT_MS });
      if (report.source_lang) this.#showLanguages(report.source_lang.toLowerCase());
      if (report.status === "error") throw new Error(report.error_message);
      if (report.status === "done")
        return this.#finish(await send(`${path}/result`, { ...handle, keep: true }, options), report);
      const state = report.status === "queued" ? "Waiting" : "Translating";
      this.#show(state, UPLOAD_SHARE + (1 - UPLOAD_SHARE) * report.progress);
    }
  }

  #finish(translation, { notices, more_notices: more }) {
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
    this.#part("progress").hidden = true;
    this.#part("form").hidden = !mayTryAgain || !(this.#file instanceof File);
    this.#forget();
  }

  #remove() {
    this.#stop.abort();
    this.#forget();
    URL.revokeObjectURL(this.#part("a").href);
    this.#row.remove();
    choose.focus();
  }

  #record() {
    const [{ name }, source, target, handle] = [this.#file, this.#source, this.#target, this.#handle];
    unsaved.set(this, { name, source, target, handle });
    remember("sessionStorage", "jobs", JSON.stringify([...unsaved.values()]));
  }

  #forget() {
    if (this.#handle) forget(this.#handle);
    this.#handle = null;
    unsaved.delete(this);
    remember("sessionStorage", "jobs", JSON.stringify([...unsaved.values()]));
  }

  #part(selector) {
    return this.#row.querySelector(selector);
  }
}

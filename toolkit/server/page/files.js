// Dropped and chosen files: upload, progress and download.

import { ask, send, upload } from "./api.js";

const POLL_MS = 400;
const UPLOAD_SHARE = 0.1; // of the progress bar

const [picker, choose, formats, jobs, template] = ["file", "choose", "formats", "jobs", "job"].map((id) =>
  document.getElementById(id),
);

export function acceptFiles(languages, settings) {
  const start = (files) => [...files].forEach((file) => new Job(file, languages, settings.fileMegabytes));
  const hasFiles = (event) => event.dataTransfer.types.includes("Files");
  picker.accept = settings.supportedFilesFormat.join();
  formats.textContent = `Office documents, books, web pages, subtitles and app strings, up to ${settings.fileMegabytes}\u00a0MB`;
  formats.title = settings.supportedFilesFormat.join(" ");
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

  constructor(file, { source, target }, megabytes) {
    this.#part(".name").textContent = file.name;
    this.#part("progress").ariaLabel = `Progress of ${file.name}`;
    this.#part("button").ariaLabel = `Remove ${file.name}`;
    this.#part("button").addEventListener("click", () => this.#remove());
    addEventListener("pagehide", () => this.#forget(), { signal: this.#stop.signal });
    jobs.prepend(this.#row);
    this.#row.scrollIntoView({ block: "nearest" });
    if (file.size > megabytes * 1e6) this.#fail(`The file is larger than ${megabytes} MB.`);
    else this.#run(file, source, target).catch((error) => this.#fail(error.message));
  }

  async #run(file, source, target) {
    const { signal } = this.#stop;
    const data = new FormData();
    data.append("file", file);
    data.append("target_lang", target);
    if (source !== "auto") data.append("source_lang", source);
    this.#show("Uploading", 0);
    this.#handle = await upload("v2/document", data, signal, (part) => this.#show("Uploading", UPLOAD_SHARE * part));
    const path = `v2/document/${this.#handle.document_id}`;
    let report;
    while ((report = await ask(path, this.#handle, { signal })).status !== "done") {
      if (report.status === "error") throw new Error(report.error_message);
      const state = report.status === "queued" ? "Waiting" : "Translating";
      this.#show(state, UPLOAD_SHARE + (1 - UPLOAD_SHARE) * report.progress);
      await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    }
    const translation = await (await send(`${path}/result`, this.#handle, { signal })).blob();
    this.#handle = null;
    this.#finish(translation, file.name.replace(/\.[^.]*$/, `.${target}$&`), report.notices);
  }

  #finish(translation, name, notices) {
    this.#show("Translated", 1);
    this.#part("progress").hidden = true;
    Object.assign(this.#part("a"), { href: URL.createObjectURL(translation), download: name, hidden: false });
    this.#part("details").hidden = !notices.length;
    this.#part("summary").textContent = `Worth checking (${notices.length})`;
    const items = notices.map((textContent) => Object.assign(document.createElement("li"), { textContent }));
    this.#part("ul").append(...items);
  }

  #show(state, progress) {
    if (this.#part(".state").textContent !== state) this.#part(".state").textContent = state;
    this.#part("progress").value = Math.max(this.#part("progress").value, progress);
  }

  #fail(message) {
    this.#show(message, 0);
    this.#part(".state").classList.add("problem");
    this.#part("progress").hidden = true;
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
    const handle = this.#handle;
    this.#handle = null;
    // If this fails, the document expires by itself.
    if (handle) send(`v2/document/${handle.document_id}`, handle, { method: "DELETE", keepalive: true }).catch(() => {});
  }

  #part(selector) {
    return this.#row.querySelector(selector);
  }
}

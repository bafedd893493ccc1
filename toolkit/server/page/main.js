// Starts the page.

import { ask, askForKeyIfMissing, server, sleep } from "./api.js";
import { acceptFiles } from "./files.js";
import { Languages } from "./languages.js";
import { TextPanes, showProblem } from "./text.js";

const TIMEOUT_MS = 10_000;
const RECHECK_MS = 4000;

const settings = {};
const languages = new Languages();

/** A server that has restarted may have other languages, other limits, or a key. */
async function readServer() {
  const options = { onWait: showProblem, timeout: TIMEOUT_MS };
  for (;;) {
    try {
      const listed = await ask("languages", undefined, options);
      Object.assign(settings, await ask("frontend/settings", undefined, options));
      if (!listed.length) throw new Error("This server has no translation model yet.");
      languages.list(listed, settings.language.target.code);
      if (settings.keyRequired) askForKeyIfMissing();
      return;
    } catch (error) {
      showProblem(error.message);
      await sleep(RECHECK_MS);
    }
  }
}

const ready = readServer();
const panes = new TextPanes(languages, settings, ready);
acceptFiles(languages, settings, ready);
await ready;
server.addEventListener("back", () => readServer().then(() => panes.translate()));
server.addEventListener("key", () => document.getElementById("input").focus());

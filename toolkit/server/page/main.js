// Starts the page.

import { ask, askForKeyIfMissing, onKey } from "./api.js";
import { acceptFiles } from "./files.js";
import { Languages } from "./languages.js";
import { TextPanes, showProblem } from "./text.js";

try {
  const [listed, settings] = await Promise.all([ask("languages"), ask("frontend/settings")]);
  if (!listed.length) throw new Error("This server has no translation model yet.");
  const languages = new Languages(listed);
  const panes = new TextPanes(languages, settings.charLimit);
  acceptFiles(languages, settings);
  onKey(() => {
    document.getElementById("input").focus();
    panes.translate();
  });
  if (settings.keyRequired) askForKeyIfMissing();
  panes.translate();
} catch (error) {
  showProblem(error.message);
}

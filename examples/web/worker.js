// Runs the model, off the page's thread.

import { env, Translator } from "./translator.js";

/** @import { Reply, Task } from "./types.js" */

const send = (/** @type {Reply} */ reply) => postMessage(reply);
/** @type {Translator} */
let translator;

onmessage = async (/** @type {MessageEvent<Task>} */ { data: task }) => {
  try {
    if (task.type === "load") {
      env.wasm.wasmBinary = task.files["onnxruntime.wasm"];
      translator = await Translator.load(task.manifest, async (name) => task.files[`bundle/${name}`]);
      await translator.selfCheck();
    } else {
      for await (const piece of translator.stream(task.text, task.options)) send({ type: "piece", piece });
    }
    send({ type: "done" });
  } catch (error) {
    send({
      type: "error",
      message: error instanceof Error ? error.message : `ONNX Runtime failed (${error}).`,
    });
  }
};

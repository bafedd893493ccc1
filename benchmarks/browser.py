"""examples/web in headless Chromium: how often it gives Python's text, its time and its download.

With --optimum-python, transformers.js runs beside it, on Optimum's int8 export of t5-small. Both use
WebAssembly on one thread. It needs npm, and Chromium on the PATH.
"""

import json
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from statistics import mean, median
from threading import Thread
from typing import Any

from playwright.sync_api import sync_playwright
from workbench import HERE, PREFIXES, T5_SMALL, Models, argument_parser, processor_name, wmt14

from seqedge import Translator

EXAMPLE = HERE.parent / "examples" / "web"
PEER = "@huggingface/transformers@4.3.2"
QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]

# transformers.js takes the encoder, and the decoder that merges the first step with the others.
OPTIMUM_EXPORT = """
import shutil, sys, tempfile
from pathlib import Path
from optimum.exporters.onnx import main_export
from optimum.onnxruntime import AutoQuantizationConfig, ORTQuantizer

model, output = sys.argv[1], Path(sys.argv[2])
with tempfile.TemporaryDirectory() as scratch:
    main_export(model, scratch, task="text2text-generation-with-past", do_validation=False)
    recipe = AutoQuantizationConfig.avx2(is_static=False, per_channel=False)
    for graph in ("encoder_model.onnx", "decoder_model_merged.onnx"):
        ORTQuantizer.from_pretrained(scratch, graph).quantize(recipe, output / "onnx")
    for file in Path(scratch).glob("*.json"):
        shutil.copy(file, output)
"""


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument(
        "--bundle", type=Path, help="from English to German; by default t5-small in reproducible int8"
    )
    parser.add_argument("--against", type=Path, help="its float32 bundle, to count the texts that equal its")
    parser.add_argument("--source", type=Path, help="a sentence on each line; by default WMT14")
    parser.add_argument("--sentences", type=int, default=100)
    arguments = parser.parse_args()
    if arguments.source:
        lines = arguments.source.read_text("utf-8").splitlines()[: arguments.sentences]
    else:
        lines = wmt14(arguments.data, "de", "en", arguments.sentences)
    site = arguments.work / "browser"
    bundle = arguments.bundle or Models(arguments.work).reproducible(T5_SMALL)
    engines = {"seqedge": bundle}
    if arguments.optimum_python:
        engines["transformers_js"] = export = arguments.work / "t5-small-transformers-js"
        if not (export / "config.json").exists():
            subprocess.run([arguments.optimum_python, "-c", OPTIMUM_EXPORT, T5_SMALL, export], check=True)
    build(site, engines)

    truths = {"Python's": in_python(bundle, lines)}
    print(f"{processor_name()}, {len(lines)} sentences")
    if arguments.against:
        truths["float32's"] = in_python(arguments.against, lines)
        print(f"Python: {same(*truths.values())} as float32's")
    for engine in engines:
        results, size = in_browser(site, engine, lines)
        texts, times = [result["text"] for result in results], [result["ms"] for result in results]
        speed = f"median {median(times):.0f} ms, mean {mean(times):.0f} ms"
        counts = ", ".join(f"{same(texts, truth)} as {name}" for name, truth in truths.items())
        print(f"{engine}: {speed}, {size / 1e6:.1f} MB, {counts}")


def build(site: Path, engines: dict[str, Path]) -> None:
    """A script and a model's folder for each engine. Each takes the ONNX Runtime that it asks for."""
    npm = partial(subprocess.run, check=True, stdout=sys.stderr)
    if not (EXAMPLE / "node_modules").exists():
        npm(["npm", "ci"], cwd=EXAMPLE)
    site.mkdir(parents=True, exist_ok=True)
    (site / "index.html").write_text('<!doctype html><link rel="icon" href="data:,">')
    if "transformers_js" in engines and not (site / "node_modules").exists():
        npm(["npm", "install", "--ignore-scripts", "--prefix", site, PEER])
    esbuild = [
        EXAMPLE / "node_modules/.bin/esbuild",
        "--bundle",
        "--format=esm",
        "--minify",
        "--log-level=error",
    ]
    for engine, model in engines.items():
        script, home = HERE / "engines" / f"with_{engine}.js", EXAMPLE if engine == "seqedge" else site
        options = "--loader:.wasm=file", f"--outfile={site / engine}.js"
        subprocess.run([*esbuild, *options], input=script.read_bytes(), cwd=home, check=True)
        (site / engine).unlink(missing_ok=True)
        (site / engine).symlink_to(model.resolve())


def in_python(bundle: Path, lines: list[str]) -> list[str]:
    return [result.text for result in Translator(bundle).translate(lines, target="de", raw=True, beam=1)]


def same(texts: list[str], others: list[str]) -> int:
    return sum(text.strip() == other.strip() for text, other in zip(texts, others, strict=True))


def in_browser(site: Path, engine: str, lines: list[str]) -> tuple[list[dict[str, Any]], int]:
    """Each line's text and time, after one run to warm up, and the bytes that the page fetched."""
    run = f"""async (lines) => {{
        const translate = await (await import("./{engine}.js")).load({json.dumps(PREFIXES["de"])});
        await translate(lines[0]);
        const results = [];
        for (const line of lines) {{
            const start = performance.now();
            results.push({{ text: await translate(line), ms: performance.now() - start }});
        }}
        return results;
    }}"""
    fetched: set[Path] = set()
    with serving(site, fetched) as address, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        page = browser.new_page()
        page.on("console", lambda message: print(message.text, file=sys.stderr))
        page.goto(address)
        results = page.evaluate(run, lines)
    return results, sum(file.stat().st_size for file in fetched if file.is_file())


@contextmanager
def serving(folder: Path, fetched: set[Path]) -> Iterator[str]:
    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_: Any) -> None:
            fetched.add(Path(self.translate_path(self.path)))

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


if __name__ == "__main__":
    main()

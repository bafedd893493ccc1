"""The page of examples/web in real browsers, from a server that makes faults."""

import json
import re
import shutil
import subprocess
import zlib
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Event, Thread

import browsers
import pytest
import tiny_models

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples" / "web"
SOURCE, TRANSLATION = "red cat 🎉\n\nbig house sleeps", "blue dog 🎉\n\nsmall tree eats"

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not (EXAMPLE / "node_modules").is_dir(), reason="needs `npm ci` in examples/web"),
]


class Site(ThreadingHTTPServer):
    """Serves a folder under /app/. `faults` maps a file's name, or "*" for all, to its fault."""

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), partial(Handler, directory=folder.parent))
        self.folder, self.url = folder, f"http://127.0.0.1:{self.server_port}/app/"
        self.faults, self.stalled, self.closed = {}, Event(), Event()
        Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def publish_page(self, heading):
        page, checksums = self.folder / "index.html", self.folder / "site.json"
        page.write_text(re.sub("<h1>.*</h1>", f"<h1>{heading}</h1>", page.read_text("utf-8")), "utf-8")
        entry = {"size": page.stat().st_size, "crc32": zlib.crc32(page.read_bytes())}
        checksums.write_text(json.dumps(json.loads(checksums.read_text()) | {"index.html": entry}))

    def publish_bundle(self, bundle):
        shutil.copytree(bundle, self.folder / "bundle", dirs_exist_ok=True)


class Handler(SimpleHTTPRequestHandler):
    def do_GET(self):
        file, faults = Path(self.translate_path(self.path)), self.server.faults
        fault = faults.get(file.name) or faults.get("*")
        if fault is None:
            super().do_GET()
        elif isinstance(fault, int):
            self.send_error(fault)
        elif fault != "unreachable":
            data = file.read_bytes()
            self.send_response(200)
            self.send_header("Content-Length", str(len(data)))
            self.send_header("Cache-Control", "max-age=3600")
            self.end_headers()
            middle = len(data) // 2
            self.wfile.write(data[:middle])
            if fault == "damaged":
                self.wfile.write(bytes([data[middle] ^ 1]) + data[middle + 1 :])
            elif fault == "stalled":
                self.server.stalled.set()
                self.server.closed.wait()

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    subprocess.run(["npm", "run", "build", "--", f"--outdir={folder}"], cwd=EXAMPLE, check=True)
    return folder


@pytest.fixture
def site(built, marian_int8, tmp_path):
    with Site(shutil.copytree(built, tmp_path / "app")) as site:
        site.publish_bundle(marian_int8)
        yield site
        site.closed.set()
        site.shutdown()


@pytest.fixture(scope="module")
def browser():
    with browsers.chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    with browser.new_context() as context:
        page, errors = context.new_page(), []
        page.on("pageerror", errors.append)
        yield page
    assert errors == []


def translated(page, text=SOURCE):
    page.get_by_label("Text").fill(text)
    page.get_by_role("button", name="Translate").click()
    expect(page.get_by_role("button", name="Translate")).to_be_enabled()
    return page.get_by_label("Translation").text_content()


def install(page, site):
    page.goto(site.url)
    expect(page.locator("#offline")).to_have_text("This page now opens offline too.")


def opens_offline(page, site):
    site.faults = {"*": "unreachable"}
    page.context.new_cdp_session(page).send("Network.clearBrowserCache")
    page.reload()
    return translated(page) == TRANSLATION


def kept_files(page):
    return page.evaluate(
        "async () => (await (await caches.open((await caches.keys())[0])).keys()).map((key) => key.url)"
    )


def test_sentences_appear_as_they_finish_and_what_is_kept_is_marked(page, site):
    install(page, site)
    page.evaluate("""window.shown = []; const box = document.getElementById("translation");
        new MutationObserver(() => shown.push(box.textContent)).observe(box, { childList: true })""")
    text = (
        "red cat https://example.com/track?id=48213&lang=en big <i>house</i>"  # the toy can't copy a stand-in
    )
    assert translated(page, f"red cat\n{text}") == f"blue dog\n{text}"
    assert "blue dog\n" in page.evaluate("shown")
    expect(page.locator("mark")).to_have_text(text)
    expect(page.locator("#kept li")).to_contain_text(f"“{text}”: the model")
    expect(page.get_by_role("status")).to_have_text("Done, but 1 sentence was kept untranslated.")
    page.reload()
    expect(page.get_by_label("Text")).to_have_value(f"red cat\n{text}")
    assert opens_offline(page, site)


def test_each_fault_of_a_download_is_named_and_can_be_tried_again(page, site):
    page.clock.install()
    site.faults = {"manifest.json": 404}
    page.goto(site.url)
    expect(page.get_by_role("status")).to_have_text("The server has no /app/bundle/manifest.json.")
    for name, fault, message in [
        ("site.json", "unreachable", "The download of site.json didn't start. Check the connection."),
        ("onnxruntime.wasm", "damaged", "onnxruntime.wasm arrived damaged: it doesn't match its checksum."),
        ("encoder.onnx", 503, "The server answered with status 503 for encoder.onnx."),
        ("decoder.onnx", "cut", "The download of decoder.onnx broke off. Check the connection."),
        ("weights.bin", "damaged", "bundle/weights.bin arrived damaged: it doesn't match its checksum."),
        ("weights.bin", "stalled", "The download of weights.bin stalled. Check the connection."),
        ("worker.js", 500, "The script worker.js didn't load, or stopped."),
    ]:
        site.faults = {name: fault}
        page.get_by_role("button", name="Try again").click()
        while fault == "stalled" and page.get_by_role("button", name="Try again").is_hidden():
            assert site.stalled.wait(60)
            page.clock.fast_forward(30_000)
        expect(page.get_by_role("status")).to_have_text(message)
        expect(page.locator("progress")).to_be_hidden()
    site.faults = {}
    page.get_by_role("button", name="Try again").click()
    assert translated(page) == TRANSLATION


def test_files_that_were_damaged_in_storage_are_downloaded_again(page, site):
    install(page, site)
    page.evaluate("""async () => {
        const cache = await caches.open((await caches.keys())[0]);
        for (const key of (await cache.keys()).filter(({ url }) => url.includes("crc32"))) {
            const data = new Uint8Array(await (await cache.match(key)).arrayBuffer());
            await cache.put(key, new Response(data.fill(0, 100, 2000)));
        }
    }""")
    page.reload()
    assert translated(page) == TRANSLATION
    assert opens_offline(page, site)


def test_an_update_replaces_the_offline_copy_only_when_it_is_whole(page, site, marian_float32):
    install(page, site)
    before = kept_files(page)
    site.publish_page("Second")
    site.publish_bundle(marian_float32)
    for name, fault in [("weights.bin", "cut"), ("index.html", "damaged")]:
        site.faults = {name: fault}
        page.reload()
        expect(page.locator("#update")).to_contain_text(re.compile(f"this is the earlier version.*{name}"))
        assert opens_offline(page, site)
        expect(page.locator("h1")).to_have_text("Translate on this device")
    site.faults = {}
    page.reload()
    expect(page.locator("h1")).to_have_text("Second")
    expect(page.locator("#offline")).to_have_text("This page now opens offline too.")
    assert len(kept_files(page)) == len(before)
    assert not any("weights" in url for url in set(kept_files(page)) & set(before))
    assert opens_offline(page, site)


def test_an_update_that_fails_its_self_check_leaves_the_offline_copy(page, site):
    install(page, site)
    site.publish_page("Second")
    tiny_models.zero_weights(site.folder / "bundle")
    page.reload()
    expect(page.locator("#update")).to_contain_text("The self-check failed")
    assert opens_offline(page, site)


def test_an_update_with_a_damaged_manifest_says_so_but_being_offline_is_no_failure(page, site):
    install(page, site)
    (site.folder / "bundle" / "manifest.json").write_text("{")
    page.reload()
    expect(page.locator("#update")).to_contain_text("manifest.json is damaged")
    assert opens_offline(page, site)
    expect(page.locator("#update")).to_be_empty()


def test_with_too_little_storage_it_translates_and_promises_nothing(page, site):
    quota = {"origin": site.url.removesuffix("/app/"), "quotaSize": 2_000_000}
    page.context.new_cdp_session(page).send("Storage.overrideQuotaForOrigin", quota)
    page.goto(site.url)
    expect(page.locator("#offline")).to_contain_text("won't open offline")
    assert translated(page) == TRANSLATION


def test_the_guides_steps_for_your_own_app_work_in_an_empty_folder(page, site, marian_int8, tmp_path):
    guide = (ROOT / "docs/guides/ship-it.md").read_text("utf-8").partition("### In your own app")[2]
    app = tmp_path / "empty"
    app.mkdir()
    (app / "app.js").write_text(
        re.search(r"```js\n(.*?)```", guide, re.S)[1].replace("We have 5 dogs. They sleep.", "red cat")
    )
    steps = re.search(r"```sh\n(.*?)```", guide, re.S)[1]
    subprocess.run(
        ["bash", "-ec", steps.replace("~/seqedge", str(ROOT)).replace("~/t5-int8", str(marian_int8))],
        cwd=app,
        check=True,
    )
    shutil.rmtree(site.folder)
    (app / "site").rename(site.folder)
    page.goto(site.url)
    expect(page.locator("body")).to_have_text("blue dog")


def test_in_firefox_it_refuses_damage_translates_and_opens_offline(site, tmp_path):
    with browsers.firefox(tmp_path / "profile") as tab:
        site.faults = {"weights.bin": "damaged"}
        tab.goto(site.url)
        tab.wait_for("#status", "arrived damaged")
        site.faults = {}
        tab.click("[name=retry]")
        for _ in ("online", "offline"):
            tab.wait_for("#offline", "now opens offline")
            tab.type("textarea", "red cat\nbig house {name}")
            tab.click("[name=start]")
            tab.wait_for("#status", "1 sentence was kept")
            assert tab.text("#translation") == "blue dog\nbig house {name}"
            site.faults = {"*": "unreachable"}
            tab.goto(site.url)

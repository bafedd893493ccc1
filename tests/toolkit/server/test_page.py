"""The page, in headless Chromium. CHROMIUM names the browser where it isn't on the PATH."""

import os
import shutil

import pytest
from fake_models import rot13
from servers import DOUBTFUL, SLOW, FakeModels, until

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
pytestmark = pytest.mark.slow

MARKUP = (
    '<img src=x onerror="document.title=1"><script>document.title=2</script> <b>Good</b> day &amp; night.'
)


@pytest.fixture(scope="module")
def browser():
    program = os.environ.get("CHROMIUM") or shutil.which("chromium") or pytest.skip("Chromium is absent")
    expect.set_options(timeout=30_000)
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program)


@pytest.fixture
def visit(browser):
    """Afterwards, checks that no script failed, the policy blocked nothing, and no other site was asked."""
    contexts, faults = [], []

    def visit(server, path="/", **options):
        contexts.append(browser.new_context(locale="de-DE", **options))
        page = contexts[-1].new_page()
        own = (server.url, "blob:", "data:")
        page.route(lambda url: not url.startswith(own), lambda route: faults.append(route.request.url))
        page.on("pageerror", faults.append)
        page.on("console", lambda message: "Security Policy" in message.text and faults.append(message.text))
        page.goto(server.url + path)
        if path == "/":
            expect(page.locator("#target")).to_have_value("de")
        return page

    yield visit
    for context in contexts:
        context.close()
    assert faults == []


def test_typing_detecting_swapping_and_copying_by_keyboard(server, visit):
    page = visit(server, permissions=["clipboard-read", "clipboard-write"])
    page.keyboard.type("We are going for a walk.")
    expect(page.locator("#output")).to_have_text("Jr ner tbvat sbe n jnyx.")
    expect(page.locator("#source option:checked")).to_have_text("English (detected)")
    for key in ("Tab", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#copied")).to_have_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == "Jr ner tbvat sbe n jnyx."
    for key in ["Shift+Tab"] * 5 + ["Enter"]:
        page.keyboard.press(key)
    expect(page.locator("#output")).to_have_text("We are going for a walk.")
    assert [page.input_value(side) for side in ("#source", "#target")] == ["de", "en"]


def test_markup_stays_text_and_a_doubt_is_marked_with_its_reason(server, visit):
    page, text = visit(server), f"🎉 {MARKUP}\n{DOUBTFUL}"
    page.select_option("#source", "en")
    page.fill("#input", text)
    expect(page.locator("#output mark").last).to_have_text(DOUBTFUL)
    expect(page.locator("#doubts li").last).to_contain_text("the source text was kept")
    assert page.text_content("#output") == server.translate(text).json()["translatedText"]
    assert "<img" in page.text_content("#output")
    assert page.locator("#output :not(mark)").count() == 0
    assert page.title() == "Translate · seqedge"


def test_an_alternative_takes_the_translations_place(server, visit):
    page = visit(server)
    reply = {"translatedText": "Erstens.", "alternatives": ["<i>Zweitens</i>."], "flags": [], "doubts": []}
    page.route("**/translate", lambda route: route.fulfill(json=reply))
    page.fill("#input", "First.")
    page.get_by_role("button", name="<i>Zweitens</i>.").click()
    expect(page.locator("#output")).to_have_text("<i>Zweitens</i>.")
    expect(page.locator("#alternatives button")).to_have_text("Erstens.")


def test_typing_on_cancels_the_earlier_request(start, visit):
    server = start()
    page = visit(server)
    page.fill("#input", SLOW)
    until(lambda: page.title() and server.models.held)  # the browser goes on only while it is talked to
    page.fill("#input", "Good day.")
    expect(page.locator("#output")).to_have_text("Tbbq qnl.")
    until(server.models.held[0].cancelled)


def test_a_dropped_file_shows_its_progress_and_is_downloaded(start, visit):
    server, text = start(), f"Good day.\n\n{SLOW}\n"
    page = visit(server)
    dropped = page.evaluate_handle(
        """text => { const data = new DataTransfer();
            for (const name of ["<b>notes.md", "scan.pdf"]) data.items.add(new File([text], name));
            return data; }""",
        text,
    )
    page.dispatch_event("#input", "drop", {"dataTransfer": dropped})
    refused, running = page.locator("#jobs > li").all()
    expect(refused).to_contain_text("none of the extensions")
    expect(running.locator("progress")).to_have_js_property("value", 0.55)
    server.models.release()
    with page.expect_download() as download:
        running.get_by_role("link", name="Download").click()
    assert download.value.suggested_filename.endswith("notes.de.md")
    assert download.value.path().read_text() == rot13(text)
    expect(running.locator(".name")).to_have_text("<b>notes.md")


def test_the_key_is_asked_for_until_it_is_right(start, visit):
    page = visit(start(api_key="secret"))
    page.fill("#input", "Good day.")
    expect(page.locator("#problem")).to_contain_text("key")
    for key, place, text in (
        ("wrong", "#problem", "The API key is wrong."),
        ("secret", "#output", "Tbbq qnl."),
    ):
        page.fill("#key", key)
        page.keyboard.press("Enter")
        expect(page.locator(place)).to_have_text(text)


def test_a_phone_in_the_dark_and_right_to_left(start, visit):
    server = start(FakeModels(lambda text: "صباح الخير يا صديقي."))
    page = visit(server, viewport={"width": 320, "height": 640}, color_scheme="dark", is_mobile=True)
    page.select_option("#target", "ar")
    page.fill("#input", "Good morning, my friend.")
    expect(page.locator("#output")).to_have_text("صباح الخير يا صديقي.")
    expect(page.locator("#output")).to_have_css("direction", "rtl")
    expect(page.locator("body")).to_have_css("background-color", "rgb(16, 22, 21)")
    source, target = (page.locator(pane).bounding_box() for pane in ("#input", "#output"))
    assert target["y"] > source["y"] + source["height"]
    assert page.evaluate("document.documentElement.scrollWidth") == 320


def test_the_openapi_page_needs_no_other_site(server, visit):
    expect(visit(server, "/docs").get_by_text("/v2/translate").first).to_be_visible()

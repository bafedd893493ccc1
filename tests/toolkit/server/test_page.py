"""The page, in headless Chromium and Firefox."""

import browsers
import pytest
from fake_models import rot13
from servers import DOUBTFUL, SLOW, FakeModels, until

from seqedge.server.models import Pairs

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
pytestmark = pytest.mark.slow

MARKUP = (
    '<img src=x onerror="document.title=1"><script>document.title=2</script> <b>Good</b> day &amp; night.'
)


@pytest.fixture(scope="module")
def browser():
    with browsers.chromium() as browser:
        yield browser


@pytest.fixture
def visit(browser):
    """Afterwards, checks that no script failed, the policy blocked nothing, and no other site was asked."""
    contexts, faults = [], []

    def visit(server, path="/", **options):
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        own = (server.url, "blob:", "data:")
        page.route(lambda url: not url.startswith(own), lambda route: faults.append(route.request.url))
        page.on("pageerror", faults.append)
        page.on("console", lambda message: "Security Policy" in message.text and faults.append(message.text))
        page.goto(server.url + path)
        if path == "/":
            page.select_option("#target", "de")
            page.focus("#input")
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


def test_an_alternative_takes_the_translations_place_with_its_own_marks(server, visit):
    page, doubt = visit(server), {"start": 0, "end": 7, "reason": "the model changed a unit"}
    reply = {
        "translatedText": "Erstens.",
        "alternatives": ["<i>Zweitens</i>."],
        "doubts": [doubt],
        "alternativeDoubts": [[]],
    }
    page.route("**/translate", lambda route: route.fulfill(json={name: [one] for name, one in reply.items()}))
    page.fill("#input", "First.")
    page.get_by_role("button", name="<i>Zweitens</i>.").click()
    expect(page.locator("#output")).to_have_text("<i>Zweitens</i>.")
    expect(page.locator("#output mark, #doubts li")).to_have_count(0)
    page.get_by_role("button", name="Erstens.").click()
    expect(page.locator("#output mark")).to_have_text("Erstens")


def test_an_earlier_texts_translation_is_neither_copied_nor_swapped(start, visit):
    page = visit(start(), permissions=["clipboard-read", "clipboard-write"])
    page.fill("#input", "Pay the invoice.")
    expect(page.locator("#copy")).to_be_enabled()
    page.fill("#input", SLOW)
    assert page.locator("#copy").is_disabled()
    page.click("#swap")
    assert page.input_value("#input") == SLOW
    page.fill("#input", "Do not pay the invoice.")
    page.select_option("#source", "en")
    page.click("#copy")
    expect(page.locator("#copied")).to_have_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == rot13("Do not pay the invoice.")


def test_finished_sentences_appear_during_steady_typing(server, visit):
    page = visit(server)
    page.clock.install()
    page.clock.pause_at(2**33)
    page.keyboard.type("Mr. Smith is here. We")
    while rot13("Mr. Smith is here.") not in page.text_content("#output"):
        assert len(page.input_value("#input")) < 400
        page.keyboard.type(" go")
        page.clock.run_for(200)  # never as long as a pause
    assert page.locator("#copy").is_disabled()
    page.clock.resume()
    expect(page.locator("#output")).to_have_text(rot13(page.input_value("#input")))


def test_a_long_text_shows_its_progress_and_an_edit_sends_one_sentence(start, visit):
    server, text = start(), "".join(f"We have {number} dogs in the garden. " for number in range(90)) + SLOW
    page = visit(server)
    page.fill("#input", text)
    until(lambda: page.title() and server.models.held)
    expect(page.locator("#output")).to_contain_text(rot13("We have 50 dogs"))
    assert page.locator("#progress").is_visible()
    assert 0.5 < page.evaluate("document.getElementById('progress').value") < 1
    server.models.release()
    expect(page.locator("#output")).to_have_text(rot13(text))
    expect(page.locator("#progress")).to_be_hidden()
    with page.expect_request("**/translate") as request:
        page.fill("#input", text.replace("7 dogs", "7 cats", 1))
    assert request.value.post_data_json["q"] == ["We have 7 cats in the garden. "]


def test_a_mixed_paragraph_is_translated_and_its_foreign_line_marked(server, visit):
    page = visit(server)
    italian = "Vi ricordiamo che i nostri uffici resteranno chiusi per tutta la prossima settimana."
    page.fill(
        "#input",
        f"Hi team, our price list is online at https://example.com/prices 🎉\n{italian}\nSee you on Monday.",
    )
    expect(page.locator("#output")).to_contain_text(rot13("See you on Monday."))
    expect(page.locator("#output mark")).to_have_text(italian)


def test_after_a_restart_it_goes_on_by_itself_and_asks_for_a_new_key(start, visit):
    server = start()
    page = visit(server)
    page.set_input_files("#file", {"name": "a.txt", "mimeType": "text/plain", "buffer": SLOW.encode()})
    until(lambda: page.title() and server.models.held)
    server.stop()
    page.fill("#input", "Good day.")
    for place in ("#problem", "#jobs .state"):
        expect(page.locator(place)).to_have_text("The server can't be reached. Trying again…")
    models = FakeModels()
    models.pairs = lambda: Pairs({"en": frozenset(["de", "nl"])})
    start(models, port=server.port, api_key="secret")
    page.fill("#key", "secret")
    page.keyboard.press("Enter")
    expect(page.locator("#output")).to_have_text("Tbbq qnl.")
    expect(page.locator("#target option")).to_have_text(["Dutch", "German"])
    until(lambda: page.title() and models.held)
    models.release()
    expect(page.get_by_role("link", name="Download")).to_be_visible()


def test_failed_requests_for_the_languages_and_for_a_status_are_repeated(start, visit):
    page = visit(start(targets=("fr",)), "/page/icon.svg")
    page.route("**/languages", lambda route: route.abort(), times=2)
    page.route("**/v2/document/*", lambda route: route.fulfill(status=500), times=1)
    page.route("**/result", lambda route: route.fetch() and route.abort(), times=1)
    page.goto(page.url.removesuffix("page/icon.svg"))
    page.fill("#input", "Good day.")
    expect(page.locator("#output")).to_have_text("Tbbq qnl.")
    expect(page.locator("#target")).to_have_value("fr")
    page.set_input_files("#file", {"name": "a.txt", "mimeType": "text/plain", "buffer": b"Good day."})
    expect(page.get_by_role("link", name="Download")).to_be_visible()


def test_a_reload_keeps_the_text_and_warns_of_a_file_that_was_not_downloaded(server, visit):
    page, dialogs = visit(server), []
    page.on("dialog", lambda dialog: (dialogs.append(dialog.type), dialog.accept()))
    page.keyboard.type("Good day.")
    with page.expect_popup():
        page.get_by_role("link", name="API").click()
    for is_downloaded in (True, False):
        page.set_input_files("#file", {"name": "a.txt", "mimeType": "text/plain", "buffer": b"Good day."})
        page.get_by_role("link", name="Download").click(trial=not is_downloaded)
        page.reload()
        expect(page.locator("#output")).to_have_text("Tbbq qnl.")
        assert dialogs == ([] if is_downloaded else ["beforeunload"])


def test_running_and_finished_files_outlast_a_reload(start, visit):
    server = start()
    page = visit(server)
    page.on("dialog", lambda dialog: dialog.accept())
    texts = {"done.txt": "Good day.", "running.txt": SLOW}
    files = [
        {"name": name, "mimeType": "text/plain", "buffer": text.encode()} for name, text in texts.items()
    ]
    page.set_input_files("#file", files)
    expect(page.locator("#jobs .state")).to_have_text(["Translating", "Translated"])
    page.select_option("#target", "fr")
    page.reload()
    expect(page.locator("#jobs .state")).to_have_text(["Translating", "Translated"])
    until(lambda: server.models.held)
    server.models.release()
    for name, text in texts.items():
        with page.expect_download() as download:
            page.locator("#jobs > li", has_text=name).get_by_role("link", name="Download").click()
        assert download.value.suggested_filename == name.replace(".", ".de.")
        assert download.value.path().read_text().strip() == rot13(text)
    until(lambda: page.title() and not len(server.service.documents))

    page.set_input_files("#file", files[0])
    expect(page.locator("#jobs .state")).to_have_text(["Translated"] * 3)
    server.stop()
    start(port=server.port)
    page.reload()
    expect(page.locator("#jobs .state")).to_have_text(["The server doesn't have this file. Choose it again."])
    expect(page.get_by_role("button", name="Try again")).to_be_hidden()


def test_a_restart_without_the_chosen_language_brings_the_new_list(start, visit):
    server, models = start(), FakeModels()
    page = visit(server)
    server.stop()
    page.fill("#input", "Good day.")
    expect(page.locator("#problem")).to_contain_text("can't be reached")
    models.pairs = lambda: Pairs({"en": frozenset(["nl"])})
    start(models, port=server.port)
    expect(page.locator("#target option")).to_have_text(["Dutch"])
    expect(page.locator("#output")).to_have_text("Tbbq qnl.")


def test_a_file_is_tried_again_with_the_languages_as_they_are_then(server, visit):
    page, text = visit(server), b"The weather is very nice today, and we are going for a walk."
    page.select_option("#target", "en")
    page.set_input_files("#file", {"name": "a.txt", "mimeType": "text/plain", "buffer": text})
    expect(page.locator("#jobs .state")).to_contain_text("already in the target language")
    page.select_option("#target", "fr")
    page.get_by_role("button", name="Try again").click()
    expect(page.locator("#jobs .pair")).to_have_text("English → French")
    expect(page.locator("#jobs .state")).to_have_text("Translated")


def test_a_table_is_asked_for_its_column_and_its_row_says_what_is_in_doubt(server, visit):
    page, table = visit(server), "city,text\n" + f"Bath,{DOUBTFUL}\n" * 103
    page.set_input_files("#file", {"name": "a.csv", "mimeType": "text/csv", "buffer": table.encode()})
    for column, state in [("words", "city, text"), ("text", "Translated")]:
        page.get_by_label("Column").fill(column)
        page.keyboard.press("Enter")
        expect(page.locator("#jobs .state")).to_contain_text(state)
    expect(page.locator("#jobs .pair")).to_have_text("English → German")
    expect(page.locator("#jobs summary")).to_have_text("Worth checking (103)")
    expect(page.locator("#jobs details li").first).to_contain_text(DOUBTFUL)
    expect(page.locator("#jobs details li").last).to_contain_text("and 3 more")


def test_typing_on_cancels_the_earlier_request(start, visit):
    server = start()
    page = visit(server)
    page.fill("#input", SLOW)
    until(lambda: page.title() and server.models.held)  # the browser goes on only while it is talked to
    page.fill("#input", "Good day.")
    expect(page.locator("#output")).to_have_text("Tbbq qnl.")
    until(server.models.held[0].cancelled)


def test_typing_on_gives_up_a_request_that_hangs(server, visit):
    page = visit(server)
    page.clock.install()
    page.route("**/translate", lambda route: None, times=1)
    with page.expect_request("**/translate"):
        page.fill("#input", "Good day")
    page.clock.fast_forward(11_000)
    page.keyboard.type(".")
    expect(page.locator("#output")).to_have_text("Tbbq qnl.")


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
    expect(refused).to_contain_text("PDF files aren't supported.")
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
    page.fill("#key", "wrong")
    page.keyboard.press("Enter")
    expect(page.locator("#key-problem")).to_have_text("The API key is wrong.")
    page.keyboard.type("secret\n")
    expect(page.locator("#output")).to_have_text("Tbbq qnl.")
    expect(page.locator("#key-form")).to_be_hidden()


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
    page.fill("#input", "Good morning, my friend. " * 40)
    expect(page.locator("#copy")).to_be_enabled()
    page.evaluate("scrollTo(0, 0)")
    expect(page.locator("#copy")).to_be_in_viewport(ratio=1)


def test_the_openapi_page_needs_no_other_site(server, visit):
    expect(visit(server, "/docs").get_by_text("/v2/translate").first).to_be_visible()


def test_in_firefox_a_key_a_text_a_restart_a_file_and_a_reload(start, tmp_path):
    server, file = start(api_key="secret"), tmp_path / "notes.md"
    file.write_text(f"Good day.\n\n{DOUBTFUL}\n")
    with browsers.firefox(tmp_path / "profile") as tab:
        tab.goto(server.url)
        tab.wait_for("#target", "German")
        tab.type("#key", "wrong\n")
        tab.wait_for("#key-problem", "wrong")
        tab.type("#key", "secret\n")
        until(lambda: tab.evaluate("document.getElementById('key-form').hidden"))
        server.stop()
        tab.type("#input", f"Good day. {DOUBTFUL}")
        tab.wait_for("#problem", "can't be reached")
        start(port=server.port, api_key="secret")
        tab.wait_for("#output mark", DOUBTFUL)
        tab.goto(server.url)
        tab.wait_for("#output", f"Tbbq qnl. {DOUBTFUL}")
        tab.choose_file("#file", file)
        tab.wait_for("#jobs .state", "Translated")
        assert tab.text("#jobs .pair") == "English → Arabic"
        assert DOUBTFUL in tab.text("#jobs details")

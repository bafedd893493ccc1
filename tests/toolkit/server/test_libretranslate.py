import io

import docx
import pytest
import requests
from deep_translator import LibreTranslator
from deep_translator.exceptions import AuthorizationException
from fake_models import rot13
from hypothesis import given, settings
from hypothesis import strategies as st
from libretranslatepy import LibreTranslateAPI
from servers import DOUBTFUL, FakeModels

from seqedge.runtime.results import Alternative, Translation
from seqedge.server.texts import find_doubts

ENGLISH = "The weather is very nice today, and we are going for a walk."
GERMAN = "Das Wetter ist heute sehr schön, und wir gehen spazieren."
SPANISH = "El tiempo es muy bueno hoy y vamos a dar un paseo por el parque."


def test_libretranslatepy(start):
    client = LibreTranslateAPI(start(api_key="secret").url, "secret")
    assert client.translate(ENGLISH, "en", "de") == rot13(ENGLISH)
    assert client.detect(GERMAN)[0]["language"] == "de"
    assert {"code": "de", "name": "German", "targets": ["ar", "en", "fr", "zh-Hans"]} in client.languages()


def test_deep_translator_sends_everything_in_the_query(start):
    url = start(api_key="secret").url + "/"
    client = LibreTranslator("en", "de", api_key="secret", custom_url=url)
    assert client.translate_batch([ENGLISH, "Good day."]) == [rot13(ENGLISH), "Tbbq qnl."]
    with pytest.raises(AuthorizationException):
        LibreTranslator("en", "de", api_key="wrong", custom_url=url).translate(ENGLISH)


def test_a_request_like_mastodons(server):
    emoji = '<span translate="no">:blob_cat:</span>'
    link = '<a href="https://example.org/tags/walk" class="mention hashtag" rel="tag">'
    texts = [f"<p>{ENGLISH} {emoji}</p><p>Read {link}more</a> here &amp; now.</p>", "", "Yes please"]
    reply = server.translate(texts, "auto", format="html", api_key=None).json()
    assert reply["translatedText"] == [
        f"<p>{rot13(ENGLISH)} {emoji}</p><p>Ernq {link}zber</a> urer &amp; abj.</p>",
        "",
        "Lrf cyrnfr",
    ]
    assert [entry["language"] for entry in reply["detectedLanguage"]] == ["en"] * 3


def test_a_form_like_discourses_or_weblates(server):
    fields = {"q": "<p>Good <b>day</b>.</p>", "source": "en", "target": "fr", "format": "html", "api_key": ""}
    assert server.post("/translate", data=fields).json() == {
        "translatedText": "<p>Tbbq <b>qnl</b>.</p>",
        "flags": [],
    }


@pytest.mark.parametrize(
    "request_",
    [
        {"data": "q=Good+café.&source=en&target=de".encode()},  # as curl -d sends it
        {"files": {"q": (None, "Good café."), "source": (None, "EN"), "target": (None, "de")}},
        {"data": {"q": "Good café."}, "params": {"source": "English", "target": "de-DE"}},
        {
            "data": '\ufeff{"q": "Good café.", "source": "en", "target": "de"}'.encode(),
            "headers": {"Content-Type": "Application/JSON; charset=utf-8"},
        },
    ],
)
def test_every_way_of_sending_parameters_gives_one_result(server, request_):
    assert server.post("/translate", **request_).json()["translatedText"] == "Tbbq pnsé."


def test_layout_is_kept_and_markup_in_plain_text_stays_as_it_is(server):
    reply = server.translate("  Good day.\r\n\r\n- Fish &amp; chips\n").json()
    assert reply["translatedText"] == "  Tbbq qnl.\r\n\r\n- Svfu &amp; puvcf\n"


def test_what_the_model_writes_into_html_stays_text(start):
    server = start(FakeModels(lambda text: "Tbbq & qnl < urer."))
    reply = server.translate("<p>Good and day here.</p>", format="html").json()
    assert reply["translatedText"] == "<p>Tbbq &amp; qnl &lt; urer.</p>"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"q": ""}, "q"),
        ({"q": []}, "q"),
        ({"q": [1]}, "q"),
        ({"source": None}, "source is missing"),
        ({"format": "pdf"}, "format"),
        ({"alternatives": "many"}, "alternatives"),
        ({"target": "ja"}, "no model from English into Japanese"),
        ({"source": "zh", "target": "zt"}, "no model"),
        ({"target": "../../model"}, "Unknown language"),
        ({"target": "google-t5/t5-small"}, "Unknown language"),
        ({"q": SPANISH, "source": "auto"}, "Spanish"),
    ],
)
def test_a_wrong_request_gets_400_and_its_cause(server, change, cause):
    reply = server.post("/translate", json={"q": "Good day.", "source": "en", "target": "de"} | change)
    assert reply.status_code == 400
    assert cause in reply.json()["error"]


def test_only_a_tag_of_the_clients_language_reaches_the_models(start):
    server = start()
    for target in ("zt", "ZH-hans", "de.something.else"):
        assert server.translate("Good day.", "english", target, model="/some/folder").ok
    assert server.models.asked == [("en", "zh-Hant"), ("en", "zh-Hans"), ("en", "de")]


@pytest.mark.parametrize(
    ("text", "target", "language", "expected"),
    [
        (GERMAN, "fr", "de", rot13(GERMAN)),
        (GERMAN, "de", "de", GERMAN),
        ("Save", "de", "en", "Fnir"),
        ("🎉 🎉", "de", "en", "🎉 🎉"),
    ],
)
def test_auto(server, text, target, language, expected):
    reply = server.translate(text, "auto", target).json()
    assert (reply["detectedLanguage"]["language"], reply["translatedText"]) == (language, expected)


def test_chinese_that_may_be_in_the_other_script_is_flagged(server):
    reply = server.translate("今天天气很好，我们去公园散步。", "auto", "zh-Hant").json()
    assert (reply["detectedLanguage"]["language"], reply["flags"]) == ("zh-Hans", ["source_kept"])


def test_detect(server):
    (spanish,) = server.post("/detect", json={"q": SPANISH}).json()
    assert spanish["language"] == "es"
    assert 90 < spanish["confidence"] <= 100
    assert server.post("/detect", json={"q": "123"}).json() == [{"language": "en", "confidence": 0}]


def test_flags_and_the_sentences_that_they_belong_to(server):
    reply = server.translate([f"🎉 Good day. {DOUBTFUL} See you.", "Good day."], doubts=True).json()
    (doubt,), none = reply["doubts"]
    assert reply["translatedText"][0][doubt["start"] : doubt["end"]] == DOUBTFUL
    assert "source_kept" in reply["flags"][0]
    assert "the source text was kept" in doubt["reason"]
    assert reply["flags"][1] == none == []
    assert "source_kept" in server.translate(f"<p>{DOUBTFUL}</p>", format="html").json()["flags"]


@pytest.mark.parametrize("source", ["en", "auto"])
def test_a_file(server, source):
    document, data = docx.Document(), io.BytesIO()
    document.add_paragraph(ENGLISH)
    document.save(data)
    files = {"file": ("C:\\Users\\me\\Über uns.DOCX", data.getvalue())}
    reply = server.post("/translate_file", files=files, data={"source": source, "target": "de"}).json()
    url = reply["translatedFileUrl"]
    assert url.startswith(server.url + "/download_file/")
    download = requests.get(url)
    assert [p.text for p in docx.Document(io.BytesIO(download.content)).paragraphs] == [rot13(ENGLISH)]
    assert download.headers["Content-Disposition"] == "attachment; filename*=utf-8''%C3%9Cber%20uns_de.DOCX"
    assert requests.get(url.replace(".DOCX", "0.DOCX")).status_code == 404


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [("a.pdf", b"%PDF", "DOCX"), ("a.docx", b"PK broken", "a.docx"), ("a.txt", b"", "empty")],
)
def test_a_file_that_cant_be_read_is_refused_and_not_kept(start, name, data, cause):
    server = start()
    reply = server.post(
        "/translate_file", files={"file": (name, data)}, data={"source": "en", "target": "de"}
    )
    assert reply.status_code == 400
    assert cause in reply.json()["error"]
    assert len(server.service.documents) == 0


def test_an_upload_is_not_taken_for_the_servers_own_file_of_that_name(server, tmp_path, monkeypatch):
    page = b"[[notes#Plans]] [[notes#Cats]]"
    (tmp_path / ".obsidian").mkdir()
    (tmp_path / "notes.md").write_text("# Plans")
    monkeypatch.chdir(tmp_path)

    def upload():
        fields = {"source": "en", "target": "de"}
        reply = server.post("/translate_file", files={"file": ("a.md", page)}, data=fields)
        return requests.get(reply.json()["translatedFileUrl"]).content

    alone = upload()
    (tmp_path / "a.md").write_bytes(page)
    assert upload() == alone


def test_frontend_settings(start):
    settings = start(api_key="secret", max_characters=500).get("/frontend/settings").json()
    assert (settings["charLimit"], settings["keyRequired"], settings["suggestions"]) == (500, True, False)
    assert {".txt", ".docx", ".srt"} <= set(settings["supportedFilesFormat"])
    assert settings["language"]["source"]["code"] == "auto"


def test_a_mixed_text_is_translated_and_its_foreign_sentence_marked(server):
    italian = "Vi ricordiamo che i nostri uffici resteranno chiusi per tutta la prossima settimana."
    reply = server.translate(f"{italian} See you on Monday.", source="auto", doubts=True).json()
    assert reply["translatedText"] == f"{italian} {rot13('See you on Monday.')}"
    assert [(doubt["start"], doubt["end"]) for doubt in reply["doubts"]] == [(0, len(italian))]


PARTS = [
    "Go home.",
    "Mr. Smith is here!",
    "**Stop. Now.**",
    "`a. B`",
    "1.",
    "-",
    "Why?",
    "we",
    " ",
    "\n",
    "\t",
    "\r\n",
]


@settings(max_examples=60)
@given(st.lists(st.sampled_from(PARTS), min_size=1, max_size=10).map(" ".join))
def test_a_texts_sentences_are_translated_as_the_whole_is(server, text):
    pieces = server.post("/sentences", json={"q": text, "source": "en", "target": "de"}).json()["sentences"]
    assert "".join(pieces) == text
    assert (
        "".join(server.translate(pieces).json()["translatedText"])
        == server.translate(text).json()["translatedText"]
    )


def test_an_alternative_has_doubts_of_its_own():
    kept, doubt = Translation("Stay.", "Stay.", flags=("empty",)), ("omitted",)
    listed = (Alternative("Geh.", -1, doubt), Alternative("Geh nicht.", -2))
    sentences = [Translation("Don't go.", "Geh.", flags=doubt, alternatives=listed), kept]
    for text, flags, marked in [
        ("Geh. Stay.", ["omitted", "empty"], ["Geh.", "Stay."]),
        ("Geh nicht. Stay.", ["empty"], ["Stay."]),
    ]:
        assert [text[each.start : each.end] for each in find_doubts(sentences, text, flags)] == marked

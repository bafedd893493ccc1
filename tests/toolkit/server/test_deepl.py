import io
import json
import os
import subprocess
from pathlib import Path

import deepl
import pytest
from fake_models import rot13
from servers import DOUBTFUL, SLOW, until

ENGLISH = "The weather is very nice today, and we are going for a walk."
GERMAN = "Das Wetter ist heute sehr schön, und wir gehen spazieren."


def client_of(server, key="secret"):
    return deepl.DeepLClient(key, server_url=server.url)


@pytest.fixture
def client(server):
    return client_of(server)


def test_each_text_has_its_own_language(client):
    results = client.translate_text([ENGLISH, GERMAN, ""], target_lang="FR")
    assert [result.text for result in results] == [rot13(ENGLISH), rot13(GERMAN), ""]
    assert [result.detected_source_lang for result in results[:2]] == ["EN", "DE"]
    assert results[0].billed_characters == len(ENGLISH)


@pytest.mark.parametrize(("other", "translated"), [(ENGLISH, rot13(ENGLISH)), (GERMAN, GERMAN)])
def test_a_text_in_a_language_without_a_model_is_kept_beside_the_others(server, other, translated):
    italian = "Vi ricordiamo che i nostri uffici resteranno chiusi per tutta la prossima settimana."
    reply = server.post("/v2/translate", json={"text": [italian, other], "target_lang": "DE"}).json()
    results = [(one["text"], "other_language" in one["flags"]) for one in reply["translations"]]
    assert results == [(italian, True), (translated, False)]
    assert "Italian" in server.post("/v2/translate", json={"text": [italian] * 2, "target_lang": "DE"}).text


def test_languages_are_listed_as_the_client_accepts_them(client):
    assert [language.code for language in client.get_source_languages()] == ["AR", "DE", "EN", "FR"]
    targets = client.get_target_languages()
    assert [language.code for language in targets] == ["AR", "DE", "EN-GB", "EN-US", "FR", "ZH", "ZH-HANS"]
    assert client.translate_text(GERMAN, source_lang="DE", target_lang=targets[3]).text == rot13(GERMAN)


def test_the_key_and_the_usage(start):
    server = start(api_key="secret")
    with pytest.raises(deepl.AuthorizationException):
        client_of(server, "wrong").get_usage()
    client = client_of(server)
    client.translate_text(ENGLISH, source_lang="EN", target_lang="DE")
    usage = client.get_usage()
    assert (usage.character.count, usage.any_limit_reached) == (len(ENGLISH), False)


@pytest.mark.parametrize(
    "option",
    [
        {"formality": "prefer_more"},
        {"formality": "default"},
        {"model_type": "prefer_quality_optimized"},
        {"preserve_formatting": True},
        {"split_sentences": "0"},
        {"tag_handling": "html", "tag_handling_version": "v2"},
    ],
)
def test_a_preference_and_what_is_honoured_anyway_are_accepted(client, option):
    assert client.translate_text(ENGLISH, target_lang="DE", **option).text == rot13(ENGLISH)


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ({"formality": "less"}, "prefer_less"),
        ({"model_type": "quality_optimized"}, "model_type"),
        ({"style_rule": "some-id"}, "style_id"),
        ({"custom_instructions": ["Be brief."]}, "custom_instructions"),
        ({"split_sentences": "0"}, "one sentence"),
        ({"ignore_tags": ["x"], "tag_handling": "html"}, "tag_handling=xml"),
    ],
)
def test_an_option_that_cant_be_honoured_is_refused(client, option, cause):
    with pytest.raises(deepl.DeepLException, match=cause) as raised:
        client.translate_text("Good day. See you.", source_lang="EN", target_lang="DE", **option)
    assert raised.value.http_status_code == 400


def test_nonewlines_gives_the_model_the_whole_sentence(start):
    server, seen = start(), []
    server.models.behaviour = lambda text: seen.append(text) or rot13(text)
    result = client_of(server).translate_text(
        "We are going\nfor a walk.", source_lang="EN", target_lang="DE", split_sentences="nonewlines"
    )
    assert (seen, result.text) == (["We are going for a walk."], "Jr ner tbvat\nsbe n jnyx.")


def test_requests_like_weblates(server):
    assert {"language": "DE", "name": "German", "supports_formality": False} in server.get(
        "/v2/languages", params={"type": "target"}
    ).json()
    text = 'Dear <x id="5"></x>, the fish &amp; chips are in <x id="40"></x> now.'
    body = {"text": [text, DOUBTFUL], "source_lang": "DE", "target_lang": "EN", "formality": "default"}
    body |= {"tag_handling": "xml", "ignore_tags": ["x"]}
    first, second = server.post(
        "/v2/translate", json=body | {"source_lang": "EN", "target_lang": "DE"}
    ).json()["translations"]
    assert first["text"] == 'Qrne <x id="5"></x>, gur svfu &amp; puvcf ner va <x id="40"></x> abj.'
    assert (first["flags"], "source_kept" in second["flags"]) == ([], True)
    # Older releases send a form, and all of them plain EN.
    (only,) = server.post("/v2/translate", data=body | {"text": GERMAN}).json()["translations"]
    assert only["text"] == rot13(GERMAN)


def test_the_list_of_languages_that_newer_weblates_read(server):
    listed = server.get("/v3/languages", params={"resource": "translate_text"}).json()
    sides = {entry["lang"]: (entry["usable_as_source"], entry["usable_as_target"]) for entry in listed}
    assert (sides["en"], sides["en-GB"], sides["zh"]) == ((True, True), (False, True), (False, True))
    assert not any("formality" in entry["features"] for entry in listed)
    assert server.get("/v3/languages", params={"resource": "voice"}).status_code == 400


def test_a_request_like_libreoffices(start):
    fields = {"auth_key": "secret", "target_lang": "DE", "text": f"<span><b>Good day.</b> {ENGLISH}</span>"}
    reply = start(api_key="secret").post("/v2/translate?tag_handling=html", data=fields).json()
    assert reply["translations"][0]["text"] == f"<span><b>Tbbq qnl.</b> {rot13(ENGLISH)}</span>"


def test_a_document_from_upload_to_its_one_download(start):
    server = start()
    client, output = client_of(server), io.BytesIO()
    text = f"- Good day\n\n{SLOW}\n"
    handle = client.translate_document_upload(
        text, target_lang="DE", filename="notes.md", formality="default"
    )
    until(lambda: server.models.held)
    assert client.translate_document_get_status(handle).status.value == "translating"
    named = {"document_id": handle.document_id, "document_key": handle.document_key}
    assert server.result(named).status_code == 503
    assert server.status(named | {"document_key": "0" * 64}).status_code == 404
    server.models.release()
    server.finished(named)
    assert client.translate_document_wait_until_done(handle).billed_characters == len("Good day" + SLOW)
    client.translate_document_download(handle, output)
    assert output.getvalue().decode() == rot13(text)
    assert server.result(named).status_code == 404


def test_a_documents_error_and_notices_go_to_its_client(server):
    broken = server.finished(server.upload("a.json", b'{"a": ').json())
    assert (broken["status"], broken["error_message"][:8]) == ("error", "a.json:1")
    doubtful = server.finished(server.upload("a.txt", f"Good day.\n{DOUBTFUL}\n".encode("utf-16")).json())
    assert "source_kept" in doubtful["flags"]
    assert [notice[:13] for notice in doubtful["notices"]] == ["a.txt: line 2"]
    assert "output_format" in server.upload("a.md", b"Good day.", output_format="docx").json()["message"]


def test_a_hard_wrapped_text_file_is_read_in_whole_sentences(start):
    server, seen = start(), []
    server.models.behaviour = lambda text: seen.append(text) or rot13(text)
    lines = ["The weather is very nice today, and so all of us are going for a long", "walk in the park."]
    server.finished(server.upload("a.txt", "\r\n".join(lines)).json())
    assert seen == [" ".join(lines)]


@pytest.mark.parametrize("name", ["a.txt", "a.md"])
def test_a_files_encoding_can_be_named(server, name):
    handle = server.upload(name, "Good café.".encode("cp850"), encoding="cp850", source_lang="").json()
    server.finished(handle)
    assert server.result(handle).content.decode() == "Tbbq pnsé."
    assert "Unknown encoding" in server.upload(name, "Good day.", encoding="base64").json()["message"]


def test_progress_moves_while_a_document_runs(start):
    server = start()
    handle = server.upload("a.md", f"Good day.\n\n{SLOW}\n".encode()).json()
    until(lambda: server.models.held)
    assert server.status(handle).json()["progress"] == 0.5
    server.models.release()
    assert server.finished(handle)["progress"] == 1


def test_a_glossary_of_version_2(start):
    server = start()
    client = client_of(server)
    assert ("en", "de") in {(pair.source_lang, pair.target_lang) for pair in client.get_glossary_languages()}
    glossary = client.create_glossary("Pets", "EN", "DE", {"dog": "Hund", 'the "cat"': "die Katze"})
    assert (glossary.ready, glossary.entry_count, glossary.creation_time.tzname()) == (True, 2, "UTC")
    assert [each.name for each in client.list_glossaries()] == ["Pets"]
    assert client.get_glossary_entries(glossary) == {"dog": "Hund", 'the "cat"': "die Katze"}
    languages = {"source_lang": "EN", "target_lang": "DE"}
    assert client.translate_text("My dog is old.", glossary=glossary, **languages).text == "Zl Hund vf byq."
    handle = server.upload("a.txt", b"My dog is old.", glossary_id=glossary.glossary_id).json()
    server.finished(handle)
    assert server.result(handle).text == "Zl Hund vf byq."
    with pytest.raises(deepl.DeepLException, match="no entries from en into fr"):
        client.translate_text("My dog.", glossary=glossary.glossary_id, source_lang="EN", target_lang="FR")
    client.delete_glossary(glossary)
    with pytest.raises(deepl.GlossaryNotFoundException):
        client.get_glossary(glossary.glossary_id)


def test_a_glossary_of_version_3(client):
    entries = deepl.api_data.MultilingualGlossaryDictionaryEntries
    glossary = client.create_multilingual_glossary(
        "Pets", [entries("EN", "DE", {"dog": "Hund"}), entries("EN", "FR", {"dog": "chien"})]
    )

    def entries_into(target):
        return client.get_multilingual_glossary_entries(glossary, "EN", target).dictionaries[0].entries

    client.update_multilingual_glossary_dictionary(glossary, entries("EN", "DE", {"cat": "Katze"}))
    client.replace_multilingual_glossary_dictionary(glossary, entries("EN", "FR", {"cat": "chat"}))
    assert (entries_into("DE"), entries_into("FR")) == ("dog\tHund\ncat\tKatze", "cat\tchat")
    result = client.translate_text("My cat is old.", source_lang="EN", target_lang="FR", glossary=glossary)
    assert result.text == "Zl chat vf byq."
    client.update_multilingual_glossary_name(glossary, "Animals")
    client.delete_multilingual_glossary_dictionary(glossary, source_lang="EN", target_lang="FR")
    (listed,) = client.list_multilingual_glossaries()
    assert (listed.name, [each.entry_count for each in listed.dictionaries]) == ("Animals", [2])
    client.delete_multilingual_glossary(glossary)
    assert client.list_multilingual_glossaries() == []


def test_glossaries_from_csv_outlive_the_server_in_their_file(start, tmp_path):
    file = tmp_path / "glossaries.json"
    rows = '\ufeffdog,Hund,en,de\r\n\r\n"big, old",groß,en,de\r\ndog,chien,en,fr\r\n'
    glossary = client_of(start(glossaries=file)).create_glossary_from_csv("Pets", "EN", "DE", rows)
    assert client_of(start(glossaries=file)).get_glossary_entries(glossary) == {
        "dog": "Hund",
        "big, old": "groß",
    }


@pytest.mark.parametrize(
    "entries", ["", "dog", "dog\tHund\ndog\tKöter", "dog\t", "a\tb\tc", "a" * 201 + "\tb"]
)
def test_faulty_entries_are_refused(server, entries):
    body = {"name": "Pets", "source_lang": "en", "target_lang": "de", "entries": entries}
    assert server.post("/v2/glossaries", json=body).status_code == 400


def test_a_glossarys_update_with_an_unknown_field_is_refused(server):
    fields = {"name": "Pets", "source_lang": "en", "target_lang": "de", "entries": "dog\tHund"}
    path = "/v3/glossaries/" + server.post("/v2/glossaries", data=fields).json()["glossary_id"]
    assert server.ask("PATCH", path, data={"dictionaries[0][entries]": "cat\tKatze"}).status_code == 400
    assert server.ask("DELETE", path).ok


@pytest.mark.slow
@pytest.mark.skipif(
    not os.environ.get("SEQEDGE_TEST_DEEPL_NODE"),
    reason="SEQEDGE_TEST_DEEPL_NODE names a folder with deepl-node",
)
def test_deepls_client_for_node(start, tmp_path):
    command = ["node", Path(__file__).with_name("deepl_client.cjs"), start(api_key="secret").url, tmp_path]
    libraries = {"NODE_PATH": os.environ["SEQEDGE_TEST_DEEPL_NODE"] + "/node_modules"}
    assert json.loads(subprocess.check_output(command, env=os.environ | libraries, timeout=120)) == {
        "name": "Animals",
        "entries": [{"dog": "Hund", "cat": "Katze", "bear": "Bär"}, {"cat": "chat"}],
        "text": "Gur Katze fyrrcf.",
        "glossaries": [["Animals", 1], ["Other", 1], ["Older", 1]],
        "targets": ["ar", "de", "en", "en-GB", "en-US", "fr", "zh", "zh-HANS"],
        "table": "city,text\nBath,Tb ubzr.\n",
        "characters": 23,
    }

"""An upload goes through the same entry as a file on the command line."""

import gzip

import pytest
import requests
from servers import DOUBTFUL


@pytest.mark.parametrize("source", ["en", "auto"])
def test_a_file_that_programs_read_is_refused(server, source):
    files = {"file": ("package.json", b'{"name": "shop", "scripts": {"test": "echo No tests here"}}')}
    reply = server.post("/translate_file", files=files, data={"source": source, "target": "de"})
    assert reply.status_code == 400
    assert "npm package manifest" in reply.json()["error"]


def translate_file(server, name, data, **fields):
    return server.post(
        "/translate_file", files={"file": (name, data)}, data={"source": "auto", "target": "de"} | fields
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_table_has_its_columns_translated(server, encoding):
    table = "city;title;text\r\nKöln;The food;We are going for a walk.\r\n".encode(encoding)
    reply = translate_file(server, "a.CSV", table, column=["title", "text"])
    data = requests.get(reply.json()["translatedFileUrl"], timeout=60).content
    assert data.decode(encoding) == "city;title;text\r\nKöln;Gur sbbq;Jr ner tbvat sbe n jnyx.\r\n"


@pytest.mark.parametrize(
    ("name", "data", "fields", "cause"),
    [
        ("a.txt", gzip.compress(b"Go home.\n" * 100), {}, "binary"),
        ("a.csv", b"city,text\nBath,Go.\n", {}, "city, text"),
        ("a.csv", b"city,text\nBath,Go.\n", {"column": "words"}, "city, text"),
        ("a.PDF", b"%PDF", {}, "PDF files aren't supported. Translate the file that it was made from"),
        ("a.doc", b"a", {}, "DOC files aren't supported. Save it as DOCX."),
        ("notes", b"a", {}, "Files without an extension aren't supported."),
    ],
)
def test_a_file_that_cant_be_translated_gets_the_cause_and_a_remedy(server, name, data, fields, cause):
    reply = translate_file(server, name, data, **fields)
    assert reply.status_code == 400
    assert cause in reply.json()["error"]


@pytest.mark.parametrize("name", ["a.txt", "a.md"])
def test_notices_quote_their_text_and_all_are_counted(server, caplog, name):
    reply = translate_file(server, name, f"{DOUBTFUL}\n\n".encode() * 103).json()
    assert (len(reply["notices"]), reply["more_notices"]) == (100, 3)
    assert reply["notices"][0].endswith(f"the source text was kept: “{DOUBTFUL}”")
    assert DOUBTFUL not in caplog.text

"""Public files, read back by parsers other than those that wrote them, and a real model."""

import io
import json
import re
from xml.etree import ElementTree

import docx
import html5lib
import pytest
import srt
import webvtt
from babel.messages.pofile import read_po
from document_doubles import FakeTranslator, each_text
from markdown_it import MarkdownIt

from seqedge import Translator
from seqedge.documents import translate_document, translate_folder
from seqedge.formats.registry import format_of

MARK = "ǭ"
ENCODINGS = {
    "example-in-non-utf8.srt": "utf-16",
    "gb2312.srt": "gb2312",
    "test_iso-8859-15.po": "iso-8859-15",
}


def page(text):
    elements = html5lib.parse(text).iter()
    return [(str(e.tag), [a for a in e.attrib.items() if a[0] != "lang"], e.text, e.tail) for e in elements]


def units(text):
    root = ElementTree.fromstring(text)
    return [
        ElementTree.canonicalize(ElementTree.tostring(e), strip_text=True)
        for e in root.iterfind(".//{*}source")
    ]


def paragraphs(data):
    return [(p.style, p.text) for p in docx.Document(io.BytesIO(data)).element.body.xpath(".//w:p")]


READERS = {
    "srt": lambda text: [(c.index, c.start, c.end, c.proprietary, c.content) for c in srt.parse(text)],
    "vtt": lambda text: [
        (c.identifier, c.start, c.end, c.settings, c.lines) for c in webvtt.from_string(text)
    ],
    "markdown": lambda text: (
        MarkdownIt("commonmark").enable("table").render(re.sub('<a id="[^"]*"></a>', "", text))
    ),
    "html": page,
    "po": lambda text: [
        (m.id, m.context, m.locations, m.user_comments, m.flags - {"fuzzy"})
        for m in read_po(io.StringIO(text))
        if m.id
    ],
    "xliff": units,
}


def content(format, data, encoding="utf-8-sig"):
    if format == "docx":
        return paragraphs(data)
    return READERS[format](re.sub(r"\r\n?", "\n", data.decode(encoding)))


def letters(value):
    """Without the mark, and without white space, which moves when lines are wrapped again."""
    return re.sub(rf"\\n|[\s{MARK}]", "", repr(value))


@pytest.mark.parametrize("format", [*READERS, "docx"])
def test_public_files_keep_their_content(format, shared_data):
    paths = [path for path in (shared_data / "formats" / format).iterdir() if format_of(path) == format]
    assert paths
    for path in paths:
        data, source = path.read_bytes(), "zh" if path.stem == "gb2312" else "en"
        before = content(format, data, ENCODINGS.get(path.name, "utf-8-sig"))
        same = translate_document(FakeTranslator(), data, format=format, source=source)
        assert content(format, same.data) == before, path.name
        marking = each_text(lambda text: re.sub(r"(?<=[a-z])\Z", MARK, text))
        marked = translate_document(marking, data, format=format, source=source)
        assert (same.flagged, marked.flagged) == (0, 0)
        if format in ("markdown", "html", "docx"):
            assert letters(content(format, marked.data)) == letters(before), path.name
        else:
            assert len(content(format, marked.data)) == len(before), path.name


def test_a_real_model_translates_a_tree(t5_int8, tmp_path):
    files = {
        "a.txt": "The house is small.\n",
        "b.md": "I bought the **red** car for [my sister](s.html).\n",
        "c.json": '{"a": "{n, plural, one {You have one message.} other {You have # messages.}}"}',
        "d.srt": "1\n00:00:01,000 --> 00:00:02,000\nI have never seen\n\n"
        "2\n00:00:02,000 --> 00:00:03,000\nthis man.\n",
    }
    (tmp_path / "en").mkdir()
    for name, text in files.items():
        (tmp_path / "en" / name).write_text(text)
    reports = translate_folder(Translator(t5_int8, threads=1), tmp_path / "en", tmp_path / "de", target="de")
    assert [(report.error, report.flagged) for report in reports] == [(None, 0)] * 4
    text, markdown, messages, subtitles = (report.output.read_text("utf-8") for report in reports)
    assert text == "Das Haus ist klein.\n"
    assert "**rote**" in markdown
    assert "Schwester](s.html)" in markdown
    assert json.loads(messages)["a"].endswith("other {Sie haben # Nachrichten.}}")
    # The verb of the first cue ends the German sentence, which it can only do if that was translated whole.
    assert [cue.content for cue in srt.parse(subtitles)][1].endswith("gesehen.")

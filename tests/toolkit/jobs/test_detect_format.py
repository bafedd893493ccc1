from pathlib import Path

import pytest

from seqedge.jobs.detect_format import detect_format, refuse_mismatch
from seqedge.jobs.job import FileOptions, Input
from seqedge.runtime.errors import InputError, UsageError

PROSE = "Mamy pięć psów (i kota).\nTo jest drugie zdanie, bez kropki\n"


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("guide.RST", "Title\n=====\n", "reStructuredText"),
        ("letter.rtf", "", "RTF"),
        ("main.py", "print('Hello there')\n", "Python"),
        ("Main.JAVA", "", "Java"),
        ("Makefile", "all:\n", "Makefile"),
        ("tool.pl", "use strict;\nmy $a = 1;\n", "Perl"),
        ("app.ts", "export const a = 'Go';\n", "TypeScript"),
        ("shop.xml", "<project><name>Shop</name></project>", "XML"),
        ("package.json", '{"name": "shop", "type": "module"}', "not a catalogue"),
        ("paper.pdf", "%PDF-1.4", "PDF"),
        ("talk.mp3", "ID3", "seqedge run"),
        (".env", "GREETING=Hello there\n", "configuration"),
        ("rules.xyzzy", "greeting = hello(world);\n" * 5, "source code"),
        ("install", "#!/bin/sh\necho Hello\n", "a script"),
        ("letter", "{\\rtf1\\ansi Hello}", "RTF"),
        ("rows.out", '\ufeff{"text": "Hello"}\n', "format='json'"),
        ("page", "\r\n<!DOCTYPE html><p>Hello", "format='html'"),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_what_cannot_be_read_is_refused_by_name(tmp_path, name, text, cause, encoding):
    (tmp_path / name).write_bytes(text.removeprefix("\ufeff" * (encoding == "utf-16")).encode(encoding))
    with pytest.raises(InputError, match=cause):
        detect_format(Input.at(tmp_path / name), FileOptions())
    assert detect_format(Input.at(tmp_path / name), FileOptions(format="text")) == "text"


@pytest.mark.parametrize(
    "name",
    ["corpus.en", "corpus.pl", "news.cs", "train.es", "README", "README.1st", "part.1", "chat.log", "a.src"],
)
def test_prose_stays_plain_text_whatever_its_extension_may_also_mean(tmp_path, name):
    (tmp_path / name).write_text(PROSE, "utf-8")
    assert detect_format(Input.at(tmp_path / name), FileOptions()) == "text"


@pytest.mark.parametrize(
    ("kind", "output"),
    [
        ("html", "a.docx"),
        ("docx", "a.txt"),
        ("srt", "a.ass"),
        ("json", "a.po"),
        ("markdown", "a.PDF"),
        ("text", "a.srt"),
    ],
)
def test_an_output_in_another_format_is_refused(kind, output):
    with pytest.raises(UsageError, match="doesn't convert"):
        refuse_mismatch(kind, None, Path(output))

import shutil
import subprocess

import javaproperties
import pytest
from document_doubles import HOSTILE, FakeTranslator, awkward_text, each_text, seen, translated, writing
from hypothesis import example, given
from hypothesis import strategies as st

from seqedge.documents import translate_document
from seqedge.formats.catalogues.properties import parse_properties
from seqedge.runtime.errors import InputError

FILE = r"""# A comment
! another
title = The red house
a\ key\:b:Caf\u00e9 time
long   One \
       sentence\nTwo
open=Don''t open {0}
plain=Don't go
menu=E&xit
count=There {0,choice,0#are none|1#is one|1<are {0} more}.
# NOI18N
font=Dialog
flag=true
empty
"""
READER = """import java.io.*; import java.util.*; import java.text.*;
public class Reader { public static void main(String[] a) throws Exception {
  Properties p = new Properties(); p.load(new FileInputStream(a[0]));
  PrintStream out = new PrintStream(System.out, true, "UTF-8");
  out.println(p.size() + p.getProperty("title"));
  for (String key : List.of("open", "count")) out.println(MessageFormat.format(p.getProperty(key), 7));
} }"""


def test_only_values_change():
    assert translated("properties", FILE, FakeTranslator()) == FILE
    result = translated("properties", FILE)
    assert result.startswith("# A comment\n! another\ntitle = THE RED HOUSE\na\\ key\\:b:CAF\\u00e9 TIME\n")
    assert javaproperties.loads(result) == javaproperties.loads(FILE) | {
        "title": "THE RED HOUSE",
        "a key:b": "CAFé TIME",
        "long": "ONE SENTENCE\nTWO",
        "open": "DON''T OPEN {0}",
        "plain": "DON'T GO",
        "menu": "E&XIT",
        "count": "THERE {0,choice,0#ARE NONE|1#IS ONE|1<ARE {0} MORE}.",
    }
    assert {"Don't open @", "Exit"} <= set(seen("properties", FILE))


@pytest.mark.parametrize(
    ("data", "result"),
    [
        (b"a=Door", rb"a=T\u00fcr \u20ac"),
        ("a=Café".encode(), "a=Tür €".encode()),
        ("a=Café au lait".encode("latin-1"), b"a=T\xfcr \\u20ac"),
    ],
)
def test_the_file_keeps_its_encoding(data, result):
    assert translate_document(writing("Tür €"), data, format="properties").data == result


@given(awkward_text)
@example(HOSTILE)
def test_model_output_adds_no_key(text):
    assert list(javaproperties.loads(translated("properties", FILE, writing(text)))) == list(
        javaproperties.loads(FILE)
    )


@given(st.text("ab \t=:\\\n#!", max_size=16))
def test_a_file_is_read_as_another_parser_reads_it(text):
    root = parse_properties(text)
    assert root.written() == text
    entries = {node.key: node.text for node in root.children}
    assert entries | {"": ""} == javaproperties.loads(text) | {"": ""}


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("javac"), reason="needs a JDK")
def test_java_reads_and_formats_the_result(tmp_path):
    (tmp_path / "Reader.java").write_text(READER)
    (tmp_path / "a.properties").write_text(
        translated("properties", FILE, each_text(lambda text: f"l'é{text}"))
    )
    done = subprocess.run(
        ["java", "Reader.java", "a.properties"], cwd=tmp_path, capture_output=True, check=True
    )
    assert done.stdout.decode().replace("’", "'").splitlines() == [
        "10l'éThe red house",
        "l'éDon't open 7",
        "l'éThere l'éare 7l'é morel'é.",
    ]


def test_a_broken_escape_is_refused_with_its_line():
    with pytest.raises(InputError, match=r"in.properties:2: \\u12 is no valid escape"):
        translated("properties", "a=b\nc=\\u12")

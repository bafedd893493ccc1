import json
import os

import pytest
from fake_models import FakeModel, rot13
from hypothesis import given
from hypothesis import strategies as st

from seqedge import Decoding
from seqedge.documents import translate_document, translate_folder
from seqedge.runtime.errors import UsageError
from seqedge.runtime.results import Markup
from seqedge.runtime.text.segments import nesting_fault
from seqedge.translation.memory import like
from seqedge.translator import translator_for

MEMORY = {
    "Close the door.": "Tür zu!",
    "Sit down. Be quiet.": "Setzen und Ruhe!",
    "Café is open.": "Das Café hat auf.",
    "Hello {name}, you owe %s.": "%s schuldest du, {name}.",
    "Press <b>Save</b> now.": "Jetzt <b>Speichern</b> drücken.",
    "Bye {name}.": "Tschüss.",
    "Take the red house.": "Gnxr bitte gur erq Haus.",
}


@pytest.fixture
def model():
    return FakeModel()


def document(model, format, text):
    return translate_document(
        translator_for(model), text.encode(), format=format, memory=MEMORY
    ).data.decode()


@pytest.mark.parametrize(
    ("text", "expected", "seen"),
    [
        ("Close the door.", "Tür zu!", []),
        ("  - Close  the door. ", "  - Tür zu! ", []),
        ("Sit down. Be quiet.", "Setzen und Ruhe!", []),
        ("Cafe\u0301 is open.", "Das Café hat auf.", []),
        ("Go in. Close the door.  Wait.", "Tb va. Tür zu!  Jnvg.", ["Go in.", "Wait."]),
        ("Close the door.\tSit down. Be quiet.", "Tür zu!\tSetzen und Ruhe!", []),
    ],
)
def test_texts_and_sentences_that_the_memory_has_never_reach_the_model(model, text, expected, seen):
    (result,) = translator_for(model).translate(text, memory=MEMORY)
    assert (result.source, result.text, result.from_memory, model.seen) == (text, expected, True, seen)


@pytest.mark.parametrize("text", ["close the door.", "Close the door", "Close the door, Tom.", ""])
def test_a_near_match_is_no_match(model, text):
    (result,) = translator_for(model).translate(text, memory=MEMORY)
    assert (result.text, result.from_memory) == (rot13(text), False)


def test_placeholders_and_tags_go_where_the_approved_text_has_them(model):
    source = {"a": "Close the door. Hello {name}, you owe %s.", "b": "Close the door. Press <b>Save</b> now."}
    expected = {"a": "Tür zu! %s schuldest du, {name}.", "b": "Tür zu! Jetzt <b>Speichern</b> drücken."}
    assert json.loads(document(model, "json", json.dumps(source))) == expected
    assert model.seen == []


def test_an_approved_sentence_that_lost_a_placeholder_is_not_used(model):
    assert json.loads(document(model, "json", '["Close the door. Bye {name}."]')) == ["Tür zu! Olr {name}."]


@pytest.mark.parametrize(
    ("source", "approved", "is_used"),
    [
        ("Hi %s", "Hallo", False),
        ("Hi {name}", "Hallo {Name}", False),
        ("Hi %(name)s", "Hallo %(nom)s", False),
        ("Hi", "Hallo %d", False),
        ("%s has %d", "%2$d hat %1$s", True),
        ("Save 5% now", "Spar 5 % davon", True),
        ("%I:%M %p", "%H:%M", True),
        ("{n, plural, one {file} other {files}}", "{n, plural, one {Datei} other {Dateien}}", True),
    ],
)
def test_a_whole_message_needs_its_own_placeholders(model, source, approved, is_used):
    result = translate_document(
        translator_for(model), json.dumps([source]).encode(), format="json", memory={source: approved}
    )
    assert (json.loads(result.data) == [approved]) == is_used


def test_an_approved_apostrophe_is_doubled_for_java(model):
    memory = {"Open {0}": "Ouvrir l'objet {0}"}
    result = translate_document(translator_for(model), b"a=Open {0}\n", format="properties", memory=memory)
    assert result.data == b"a=Ouvrir l''objet {0}\n"


def test_lines_and_cells_still_line_up(model):
    memory = {"Mind the gap.": "Achtung,\n    eine Lücke\xa0!", "Two\nlines.": "Zwei\nZeilen."}
    results = translator_for(model).translate(
        ["Mind the gap.", "Mind\tthe gap.", "Two\nlines."], memory=memory
    )
    assert [r.text for r in results] == ["Achtung, eine Lücke\xa0!", rot13("Mind\tthe gap."), "Zwei\nZeilen."]


@pytest.mark.parametrize("markup", ["`Q`", "<kbd>Q</kbd>", "![](key.png)"])
def test_code_matches_its_bare_text_and_an_image_an_empty_code(model, markup):
    memory = {"Press \ufffc now.": "Jetzt \ufffc drücken.", "Press Q now.": "Jetzt Q drücken."}
    data = f"Press {markup} now.\n".encode()
    page = translate_document(translator_for(model), data, format="markdown", memory=memory)
    assert page.data.decode() == f"Jetzt {markup} drücken.\n"


@pytest.mark.skipif(not os.path.isdir("/dev/fd"), reason="needs a pipe with a name")  # noqa: PTH112
def test_a_run_reads_its_memory_once(model, tmp_path):
    (tmp_path / "locales").mkdir()
    for name in "ab":
        (tmp_path / "locales" / f"{name}.json").write_text('{"a": "Close the door."}')
    reading, writing = os.pipe()
    os.write(writing, b'msgid "Close the door."\nmsgstr "Zu!"\n')
    os.close(writing)
    translate_folder(
        translator_for(model), tmp_path / "locales", tmp_path / "out", memory=f"/dev/fd/{reading}"
    )
    os.close(reading)
    assert [path.read_text() for path in (tmp_path / "out").glob("*.json")] == ['{"a": "Zu!"}'] * 2


def test_a_documents_markup_is_carried_into_the_approved_text(model):
    assert (
        document(model, "html", "<p>Take the <b>red</b> house.</p>")
        == "<p>Gnxr bitte gur <b>erq</b> Haus.</p>"
    )
    assert document(model, "markdown", "Go in. *Close the door.*\n") == "Tb va. *Tür zu!*\n"


def test_approved_text_stays_text(model):
    page = translate_document(translator_for(model), b"<p>Hi.</p>", format="html", memory={"Hi.": "<i> & Co"})
    assert page.data == b"<p>&lt;i&gt; &amp; Co</p>"


@pytest.mark.parametrize("options", [{"raw": True}, {"decoding": Decoding(n_best=2)}])
def test_options_that_would_bypass_the_memory_are_refused(model, options):
    with pytest.raises(UsageError, match="`memory`"):
        translator_for(model).translate("Hi.", memory=MEMORY, **options)


def flattened(tree, keys):
    for item in tree:
        if isinstance(item, str):
            yield item
        else:
            key = next(keys)
            yield from (Markup(key, "open"), *flattened(item, keys), Markup(key, "close"))


phrases = st.sampled_from(["Close the door. ", "Close ", "the door.", "Go. ", " ", "Sit down. ", "Be quiet."])
trees = st.lists(
    st.recursive(phrases, lambda children: st.lists(children, max_size=4), max_leaves=6), max_size=5
)


@given(tree=trees)
def test_no_markup_is_lost_or_crossed(tree):
    segment = tuple(flattened(tree, iter(range(1000))))
    (result,) = translator_for(FakeModel()).translate_marked([segment], memory=MEMORY)
    for parts in (result.parts, like(segment, ("Ganz andere door. Worte",))):
        assert nesting_fault(parts) is None
        assert sorted(repr(part) for part in parts if isinstance(part, Markup)) == sorted(
            repr(part) for part in segment if isinstance(part, Markup)
        )

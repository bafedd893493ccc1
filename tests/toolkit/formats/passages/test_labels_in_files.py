"""A file's own labels show what a doubtful one means."""

import json

import pytest
from fake_models import FakeModel, rot13

from seqedge import translate_file
from seqedge.translator import translator_for

ENTRIES = {
    "a.json": lambda texts: json.dumps({text: text for text in texts}),
    "a.html": lambda texts: "".join(f"<p>{text}</p>" for text in texts),
    "a.strings": lambda texts: "".join(f'"{text.lower()}" = "{text}";\n' for text in texts),
    "a.po": lambda texts: "".join(f'msgid "{text}"\nmsgstr ""\n\n' for text in texts),
}
WEEK = ["Mon", "Tue", "Wed", "Sun"]


def translated(folder, name, texts, output="de", **options):
    (folder / name).write_text(ENTRIES[name](texts))
    path = folder / f"{output}.{name}"
    translate_file(translator_for(FakeModel()), folder / name, path, target="de", **options)
    return path.read_text()


@pytest.mark.parametrize("name", ENTRIES)
def test_an_update_of_one_label_gives_what_a_full_run_gives(tmp_path, name):
    translated(tmp_path, name, WEEK[:-1])
    update = translated(tmp_path, name, WEEK)
    assert "So" in update
    assert update == translated(tmp_path, name, WEEK, "full")


def test_among_planets_the_sun_is_a_star(tmp_path):
    assert rot13("Sun") in translated(tmp_path, "a.html", ["Mars", "Venus", "Earth", "Sun"])


def test_a_glossary_comes_before_the_files_labels(tmp_path):
    assert "Sonnt" in translated(tmp_path, "a.json", WEEK, glossary={"Sun": "Sonnt"})

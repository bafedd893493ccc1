import os

import pytest
from fake_models import FakeModel, rot13

from seqedge import Translator
from seqedge.documents import translate_folder
from seqedge.jobs.job import FileJob, FileOptions
from seqedge.jobs.selection import is_translated_file, source_language
from seqedge.translator import translator_for


@pytest.mark.parametrize(
    ("name", "beside", "expected"),
    [
        ("de.json", "en.json", True),
        ("pt-BR.yml", "en.yml", True),
        ("devise.fr.yml", "devise.en.yml", True),
        ("README.de.md", "README.md", True),
        ("app_zh_Hant.arb", "app_en.arb", True),
        ("messages_de.properties", "messages.properties", True),
        ("values-pt-rBR/strings.xml", "values/strings.xml", True),
        ("de.lproj/Main.strings", "en.lproj/Main.strings", True),
        ("de.json", "fr.json", False),
        ("en.json", "de.json", False),
        ("user_id.md", "user.md", False),
        ("how-to/index.md", "how/index.md", False),
        ("hr/index.md", "en/index.md", False),
        ("next.js.md", "next.md", False),
    ],
)
def test_a_translation_is_known_by_its_name_and_its_neighbour(tmp_path, name, beside, expected):
    for path in (tmp_path / name, tmp_path / beside):
        path.parent.mkdir(exist_ok=True)
        path.touch()
    found = is_translated_file(
        tmp_path / name, lambda: "en", is_in_subfolder="/" in name, names_in=os.listdir
    )
    assert found == expected


def test_a_folder_run_copies_it_and_says_so(tmp_path, caplog):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.md").write_text("Good day.")
    (tmp_path / "in/a.fr.md").write_text("Bonjour.")
    translate_folder(translator_for(FakeModel()), tmp_path / "in", tmp_path / "out")
    assert (tmp_path / "out/a.md").read_text() == rot13("Good day.")
    assert (tmp_path / "out/a.fr.md").read_text() == "Bonjour."
    assert "translations of other files: a.fr.md" in caplog.text


@pytest.mark.parametrize("options", [{}, {"target": "de"}, {"source": "pl"}])
def test_the_source_is_in_the_models_language_and_need_not_be_english(tmp_path, options):
    (locales := tmp_path / "locales").mkdir()
    (locales / "pl.json").write_text('{"a": "Dobry dom"}')
    (locales / "en.json").write_text('{"a": "Good house"}')
    translate_folder(translator_for(FakeModel(source="pl")), locales, tmp_path / "out", **options)
    assert (tmp_path / "out/pl.json").read_text() == '{"a": "Qboel qbz"}'
    assert (tmp_path / "out/en.json").read_text() == '{"a": "Good house"}'


def test_the_source_is_not_taken_to_be_english_when_that_is_the_target():
    job = FileJob.of(Translator(), FileOptions(target="en"))
    assert (source_language(job), source_language(FileJob.of(Translator(), FileOptions(target="de")))) == (
        None,
        "en",
    )

"""Streaming, resuming, and the language of each row."""

import io
import stat
from dataclasses import replace

import pytest
from fake_models import FakeModel, rot13
from table_doubles import sentences, translated, translator_with

from seqedge import Translator, translate_file
from seqedge.jobs.job import FileJob, FileOptions, Input
from seqedge.jobs.run import run
from seqedge.runtime.errors import LanguageError
from seqedge.translation.languages import cell_languages
from seqedge.translator import translator_for


def table_of(texts):
    return "id,text\n" + "".join(f"{number},{text}\n" for number, text in enumerate(texts))


class Counting:
    def __init__(self, stop_at=None):
        self.seen, self.stop_at = [], stop_at

    def __call__(self, text):
        if text == self.stop_at:
            raise KeyboardInterrupt
        self.seen.append(text)
        return rot13(text)


@pytest.fixture
def interrupted(tmp_path):
    """A job that was stopped in its third window. Returns its texts."""
    texts = sentences(400)
    with pytest.raises(KeyboardInterrupt):
        translated(tmp_path, "a.csv", table_of(texts), Counting(texts[390]), raw=True)
    return texts


def test_a_stopped_job_resumes_even_from_a_journal_that_was_cut_off(tmp_path, interrupted, caplog):
    journal = tmp_path / "out-a.csv.seqedge-resume"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.csv", journal.name]
    assert stat.S_IMODE(journal.stat().st_mode) == 0o600
    journal.write_bytes(journal.read_bytes()[:-9])
    output = translated(tmp_path, "a.csv", table_of(interrupted), model := Counting(), raw=True)
    assert (output.decode(), model.seen) == (table_of(map(rot13, interrupted)), interrupted[128:])
    assert "after 128 finished texts" in caplog.text
    assert not journal.exists()


def test_an_edited_window_is_translated_again(tmp_path, interrupted):
    texts = ["Go home.", *interrupted[1:]]
    output = translated(tmp_path, "a.csv", table_of(texts), model := Counting(), raw=True)
    assert (output.decode(), model.seen) == (table_of(map(rot13, texts)), texts[:128] + texts[384:])


def test_other_options_start_again(tmp_path, interrupted):
    translated(tmp_path, "a.csv", table_of(interrupted), model := Counting(), raw=True, beam=2)
    assert model.seen == interrupted


def test_rows_are_written_before_the_input_has_been_read():
    source, positions = io.BytesIO(table_of(["Go home." + " " * 1000] * 3000).encode()), []

    class Watching(io.BytesIO):
        def write(self, data):
            positions.extend([source.tell()] if data else [])
            return super().write(data)

    job = FileJob.of(translator_with(), FileOptions(source="en", raw=True, column="text"))
    run(job, Input("<stdin>", stream=source), Watching())
    assert positions[0] < len(source.getvalue()) == positions[-1]


def test_a_cell_that_is_too_long_for_the_bare_model_is_kept(tmp_path, caplog):
    texts = ["Go.", "word " * 600, "Stay."]
    output = translated(tmp_path, "a.csv", table_of(texts), raw=True)
    assert output.decode() == table_of([rot13(texts[0]), texts[1], rot13(texts[2])])
    assert "row 3, text: " in caplog.text


class EnglishAndFrench(FakeModel):
    def directions(self, source, target, caller):
        if source not in ("en", "fr"):
            raise LanguageError(f"The model doesn't read {source}.")
        return [
            replace(
                self, source=source, behaviour=rot13 if source == "en" else lambda text: rot13(text).upper()
            )
        ]


def test_auto_goes_row_by_row(tmp_path, caplog):
    english, french = "The room was very clean.", "Le produit ne fonctionne pas du tout."
    german, italian = (
        "Ich möchte meine Bestellung stornieren.",
        "La camera era sporca e il personale scortese.",
    )
    (tmp_path / "a.csv").write_text(table_of([french, english, german, italian, "12", french]), "utf-8")
    translator = translator_for(EnglishAndFrench(alphabet=None))
    report = translate_file(
        translator, tmp_path / "a.csv", tmp_path / "b.csv", column="text", source="auto", raw=True
    )
    expected = [rot13(french).upper(), rot13(english), german, italian, "12", rot13(french).upper()]
    assert ((tmp_path / "b.csv").read_text("utf-8"), report.flagged) == (table_of(expected), 1)
    assert "Rows in Italian are kept" in caplog.text


def test_short_texts_take_a_language_that_the_table_holds():
    texts = {
        "La chambre était sale et le personnel désagréable.": "fr",
        "Merci beaucoup": "fr",
        "Sehr gut": "de",
        "Das Hotel war sehr schön und sauber. The staff were rude to us.": "en",
        "Super!": "en",
        "Nice pizza": "en",
        "很好": "zh",
        "https://example.org/a 12": None,
    }
    assert cell_languages(list(texts), "en", "de") == list(texts.values())


def test_a_column_gives_the_same_text_as_a_plain_file(t5_int8, tmp_path):
    lines = ["We have 5 dogs.", 'He said "no", and left. See https://example.org.', "Great!"]
    (tmp_path / "a.en").write_text("\n".join(lines))
    (tmp_path / "a.tsv").write_text("\n".join(f"1\t{line}" for line in ["text", *lines]))
    translator = Translator(t5_int8, threads=1)
    translate_file(translator, tmp_path / "a.en", tmp_path / "b.de", target="de")
    translate_file(translator, tmp_path / "a.tsv", tmp_path / "b.tsv", target="de", column="text")
    plain, (_, *rows) = ((tmp_path / name).read_text("utf-8").splitlines() for name in ("b.de", "b.tsv"))
    assert rows == [f"1\t{line}" for line in plain]
    assert plain[0] == "Wir haben 5 Hunde."

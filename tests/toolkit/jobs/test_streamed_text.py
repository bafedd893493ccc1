import os
import stat

import pytest
from fake_models import FakeModel, rot13

from seqedge.documents import translate_file
from seqedge.io import streams
from seqedge.io.writing import atomic_write
from seqedge.jobs.journal import Journal
from seqedge.runtime.errors import InputError, LanguageError, UsageError
from seqedge.translator import translator_for

LINES = [f"Line {number} is here." for number in range(300)]
TEXT = "\r\n".join(LINES)


def interrupt_at_line_200(text):
    if " 200 " in text:
        raise KeyboardInterrupt
    return rot13(text)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "work").mkdir()
    (tmp_path / "work" / "in.txt").write_bytes(TEXT.encode())
    return tmp_path / "work"


@pytest.fixture
def run(folder):
    def run(behaviour=rot13, output="out.txt", identity="fake", **options):
        model = FakeModel(behaviour)
        translate_file(
            translator_for(model, identity=identity), folder / "in.txt", folder / output, **options
        )
        return model.seen

    return run


@pytest.fixture
def interrupted(run, folder):
    with pytest.raises(KeyboardInterrupt):
        run(interrupt_at_line_200)
    return folder / "out.txt.seqedge-resume"


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def test_an_interrupted_job_leaves_only_private_resume_data(interrupted, folder):
    assert names(folder) == ["in.txt", interrupted.name]
    if os.name == "posix":
        assert stat.S_IMODE(interrupted.stat().st_mode) == 0o600


def test_a_resumed_job_translates_only_the_rest_and_cleans_up(interrupted, run, folder):
    assert run() == LINES[128:]
    assert (folder / "out.txt").read_bytes() == rot13(TEXT).encode()
    assert names(folder) == ["in.txt", "out.txt"]


def test_a_window_that_the_kill_cut_off_is_translated_again(interrupted, run, folder):
    interrupted.write_bytes(interrupted.read_bytes()[:-1])
    assert run() == LINES
    assert (folder / "out.txt").read_bytes() == rot13(TEXT).encode()


@pytest.mark.parametrize("text", [TEXT.replace("Line 5 ", "Row 5 "), "\r\n".join(LINES[:9]) + "\r\n"])
def test_nothing_stale_comes_from_an_input_that_has_changed(interrupted, run, folder, text):
    (folder / "in.txt").write_bytes(text.encode())
    run()
    assert (folder / "out.txt").read_bytes() == rot13(text).encode()


@pytest.mark.parametrize("options", [{"beam": 2}, {"glossary": {"dog": "Hund"}}])
def test_other_options_start_afresh(interrupted, run, options):
    assert run(**options) == LINES


def test_another_model_starts_afresh(interrupted, run):
    assert run(identity="another") == LINES


def test_bad_input_leaves_an_earlier_output_as_it_was(run, folder):
    (folder / "in.txt").write_bytes(bytes(range(256)))
    (folder / "out.txt").write_text("earlier")
    with pytest.raises(InputError, match="encoding"):
        run(force=True)
    assert ((folder / "out.txt").read_text(), names(folder)) == ("earlier", ["in.txt", "out.txt"])


def test_the_input_is_never_overwritten_under_another_name(run, folder):
    (folder / "link.txt").hardlink_to(folder / "in.txt")
    with pytest.raises(UsageError, match="also an input"):
        run(output="link.txt")


def test_an_edit_during_the_job_is_kept_and_so_are_the_finished_lines(run, folder):
    def edit(text):
        (folder / "out.txt").write_text("mine")
        return rot13(text)

    with pytest.raises(InputError, match="changed while"):
        run(edit)
    assert (folder / "out.txt").read_text() == "mine"
    assert run(force=True) == [] and (folder / "out.txt").read_bytes() == rot13(TEXT).encode()


def test_a_failed_write_leaves_nothing(folder):
    with pytest.raises(OSError, match="full"), atomic_write(folder / "out.txt") as file:
        file.write(b"half")
        raise OSError("full")
    assert names(folder) == ["in.txt"]


def test_a_bad_byte_late_in_the_file_loses_no_finished_line(run, folder, monkeypatch):
    monkeypatch.setattr(streams, "BLOCK_BYTES", 1000)
    lines = [f"Café {number} is here." for number in range(1200)]
    good = "\n".join(lines).encode()
    (folder / "in.txt").write_bytes(good.replace(b" 1150 ", b" 1150 \xff"))
    with pytest.raises(InputError, match=r"in\.txt:1151: not valid utf-8"):
        run(raw=True)
    (folder / "in.txt").write_bytes(good)
    assert run(raw=True) == lines[1024:]
    assert (folder / "out.txt").read_text("utf-8") == rot13("\n".join(lines))


@pytest.mark.parametrize("mistake", [{"encoding": "utf-32"}, {"beam": 2}])
def test_a_second_run_with_a_mistake_loses_no_finished_line(interrupted, run, mistake):
    with pytest.raises((InputError, KeyboardInterrupt)):
        run(interrupt_at_line_200, **mistake)
    assert run() == LINES[128:]


def test_a_resumed_job_keeps_the_language_that_follows_a_start_in_the_target_language(folder):
    lines = [f"We have {number} dogs in the house." for number in range(128)]
    lines += [f"Nous avons {number} chiens dans la maison." for number in range(256)]
    lines += [f"Wir haben {number} Hunde in unserem Haus." for number in range(20)]
    (folder / "in.txt").write_text("\n".join(lines))
    asked, save = [], Journal.save

    class IntoEnglish(FakeModel):
        def directions(self, source, target, caller):
            asked.append(source)
            return [FakeModel(source=source, target="en")]

    def save_and_stop(journal, window, results):
        save(journal, window, results)
        if "Nous" in window.texts[0]:
            raise KeyboardInterrupt

    def translate():
        translate_file(
            translator_for(IntoEnglish(target="en")),
            folder / "in.txt",
            folder / "o.txt",
            source="auto",
            target="en",
        )

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Journal, "save", save_and_stop)
        translate()
    translate()
    assert set(asked) == {"fr"}


@pytest.mark.parametrize("source", [None, "auto"])
def test_a_resumed_job_keeps_the_language_of_the_files_start(folder, source):
    lines = [f"We have {number} dogs." for number in range(128)]
    lines += [f"Nous avons {number} chiens dans la maison." for number in range(128, 300)]
    (folder / "in.txt").write_text("\n".join(lines))

    class EnglishOnly(FakeModel):
        def directions(self, source, target, caller):
            if source not in (None, "en"):
                raise LanguageError("No such model.")
            return [self]

    def save_and_stop(*given):
        save(*given)
        raise KeyboardInterrupt

    def translate(model, output):
        options = {"source": source, "raw": source == "auto"}
        translate_file(translator_for(model), folder / "in.txt", folder / output, **options)
        return (folder / output).read_bytes()

    whole, save = translate(EnglishOnly(), "whole.txt"), Journal.save
    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Journal, "save", save_and_stop)
        translate(EnglishOnly(), "out.txt")
    assert translate(model := EnglishOnly(), "out.txt") == whole
    assert lines[0] not in model.seen

"""What the commands do about outputs that already exist, and what they refuse before a model is loaded."""

import errno
import io
import json
import os
import sys

import pytest
from document_doubles import shouting
from fake_models import FakeModel, rot13

from seqedge.formats import limits
from seqedge.jobs.record import RECORD_NAME
from seqedge.runtime.bundle.manifest import Defaults
from seqedge.translator import translator_for


@pytest.fixture
def translate(command):
    """Counts the models that it loads in `loads`, and lists what they were given in `seen`."""

    def translate(arguments, **options):
        model = FakeModel()
        translate.loads = 0

        def load(name, load_options):
            translate.loads += 1
            return translator_for(model)

        result = command("translate", *arguments.split(), load=load, **options)
        translate.seen = model.seen
        return result

    return translate


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode() if isinstance(text, str) else text)


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


JOBS = ["-i a.txt -o out.txt", "-i a.md -o out.md", "Go. -o out.txt", "-o out.txt", "--format md -o out.md"]


@pytest.mark.parametrize("job", [*JOBS, "-i a.txt --json -o out.jsonl"])
def test_a_script_runs_twice_without_litter_until_someone_edits_its_output(translate, tmp_path, job):
    write(tmp_path, {"a.txt": "Go.\n", "a.md": "Go.\n"})
    output = tmp_path / job.split()[-1]
    assert translate(job, stdin=b"Go.\n")[0] == 0
    write(tmp_path, {"a.txt": "Sit.\n", "a.md": "Sit.\n"})
    job = job.replace("Go.", "Sit.")
    assert translate(job, stdin=b"Sit.\n")[0] == 0 and "Fvg." in output.read_text()
    assert set(contents(tmp_path)) == {"a.txt", "a.md", output.name}

    output.write_text("Reviewed.\n")
    status, _, errors = translate(job, stdin=b"Sit.\n")
    assert (status, translate.loads, output.read_text()) == (1, 0, "Reviewed.\n")
    assert "was edited" in errors and "--force" in errors
    assert translate(f"{job} --force", stdin=b"Sit.\n")[0] == 0 and "Fvg." in output.read_text()


@pytest.mark.parametrize(
    "arguments",
    [
        "translate Go. --explain mine.html",
        "translate -i a.txt -o mine.html --format text",
        "run -m absent Go. -o mine.html",
        "run -m absent -i a.txt --to de -o mine.html",
        "score -m absent --source a.txt --translation a.txt -o mine.html",
    ],
)
def test_no_command_replaces_a_file_that_it_did_not_write(command, tmp_path, arguments):
    write(tmp_path, {"a.txt": "Go.\n", "mine.html": "Mine."})
    status, _, errors = command(*arguments.split(), load=lambda *_: pytest.fail("loaded"))
    assert status == 1 and "no record of writing it" in errors
    assert (tmp_path / "mine.html").read_text() == "Mine."


@pytest.mark.parametrize("job", JOBS)
def test_an_empty_file_or_a_device_is_no_loss(translate, tmp_path, job):
    write(tmp_path, {"a.txt": "Go.\n", "a.md": "Go.\n", job.split()[-1]: ""})
    assert translate(job, stdin=b"Go.\n")[0] == 0
    assert (tmp_path / job.split()[-1]).read_text() == "Tb.\n"
    assert translate(f"{job} -o {os.devnull}", stdin=b"Go.\n")[0] == 0


@pytest.mark.parametrize("change", ["--beam 2", "--glossary terms.csv", "-m other", "--force", "--to fr"])
def test_an_output_is_up_to_date_until_an_option_changes(translate, tmp_path, change):
    write(tmp_path, {"a.txt": "Go.\n", "terms.csv": "dog,Hund\n"})
    translate("-i a.txt -o b.txt")
    assert (translate("-i a.txt -o b.txt")[2], translate.loads) == ("b.txt is up to date.\n", 0)
    translate(f"-i a.txt -o b.txt {change}")
    assert translate.seen == ["Go."]


def test_an_edited_glossary_is_a_changed_option(translate, tmp_path):
    for term in ("Hund", "Köter"):
        write(tmp_path, {"a.md": "My dog.\n", "terms.csv": f"dog,{term}\n"})
        translate("-i a.md -o b.md --glossary terms.csv")
        assert (tmp_path / "b.md").read_text("utf-8") == f"Zl {term}.\n"


def test_strict_fails_again_for_a_flagged_output_that_is_up_to_date(command, tmp_path):
    write(tmp_path, {"a.txt": "Go home.\n"})
    arguments = ["translate", "-i", "a.txt", "-o", "b.txt", "--strict"]
    assert command(*arguments, load=lambda *_: translator_for(FakeModel(lambda text: "")))[0] == 1
    status, _, errors = command(*arguments, load=lambda *_: pytest.fail("loaded"))
    assert status == 1 and "1 flagged" in errors


@pytest.mark.parametrize("languages", ["--to de,pt_BR", "--to German --to pt_BR", "--to de,pt_BR,de,"])
def test_each_language_gets_its_output_from_one_model(translate, tmp_path, languages):
    write(tmp_path, {"a.md": "Go.\n"})
    assert translate(f"-i a.md {languages} -o out/{{lang}}/a.md")[0] == 0
    assert (set(contents(tmp_path / "out")), translate.loads) == ({"de/a.md", "pt_BR/a.md"}, 1)


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("-i a.md --to de --to fr -o b.md", 2, "{lang}"),
        ("Go. --to de,fr", 2, "{lang}"),
        ("--to de,fr -o {lang}.txt", 2, "only once"),
        ("-i a.md -o {lang}.md", 2, "--to"),
        ("-i a.md --to de,zzzz -o {lang}.md", 1, "zzzz"),
        ("-i a.md --to de,fr -o {lang}.md", 1, "fr.md exists"),
        ("-i a.md -o b.docx", 2, ".md"),
        ("Go. -o b.pdf", 2, "PDF"),
        ("-i a.md --exclude x", 2, "folder"),
        ("-i a.md --exclude-keys x", 2, "catalogues"),
        ("-i data.jsonl", 2, "--column"),
        ("-i en.json -o en.json", 2, "also an input"),
    ],
)
def test_a_refusal_comes_before_the_model_and_writes_nothing(translate, tmp_path, arguments, status, cause):
    write(tmp_path, {"a.md": "Go.\n", "fr.md": "Va.\n", "data.jsonl": "{}\n", "en.json": '{"a": "Go home."}'})
    before = contents(tmp_path)
    result = translate(arguments)
    assert (result[0], translate.loads, contents(tmp_path)) == (status, 0, before) and cause in result[2]


def test_format_text_reads_what_would_be_refused(translate, tmp_path):
    write(tmp_path, {"a.rst": "Go.\n"})
    assert translate("-i a.rst -o b.rst --format text")[0] == 0
    assert (tmp_path / "b.rst").read_text() == "Tb.\n"


@pytest.mark.skipif(sys.platform != "linux", reason="needs a folder in which even root can make no file")
@pytest.mark.parametrize("job", ["Go. -o /proc/out.txt", "-i in -o /proc/out"])
def test_an_unwritable_folder_is_noticed_before_the_model_loads(translate, tmp_path, job):
    write(tmp_path, {"in/a.md": "Go.\n"})
    status, _, errors = translate(job)
    assert (status, translate.loads) == (1, 0) and "Can't write" in errors


def test_an_endless_document_is_refused_at_the_limit(translate, monkeypatch):
    class Endless(io.RawIOBase):
        given = 0

        def readable(self):
            return True

        def readinto(self, buffer):
            Endless.given += len(buffer)
            return len(buffer)

    monkeypatch.setattr(limits, "TEXT_BYTES", 2 * limits.MEGABYTE)
    status, _, errors = translate("--format html", stdin=io.BufferedReader(Endless()))
    assert (status, translate.loads) == (1, 0) and "larger than 2 MB" in errors
    assert Endless.given < 4 * limits.MEGABYTE


def test_an_argument_that_names_a_file_gets_a_hint(translate, tmp_path):
    write(tmp_path, {"notes.md": "Go.\n"})
    assert "name it with -i" in translate("notes.md")[2]
    assert translate("notes .")[2] == ""


def test_a_missing_extra_is_named_before_the_model_is_looked_for(command, tmp_path, monkeypatch):
    write(tmp_path, {"talk.MP3": "ID3"})
    monkeypatch.setitem(sys.modules, "av", None)
    monkeypatch.delitem(sys.modules, "seqedge.runtime.media.audio", raising=False)
    assert "[audio] extra" in command("run", "-m", "./absent", "-i", "talk.MP3")[2]


def test_a_folder_run_ends_with_its_counts(translate, tmp_path):
    files = {
        "same.md": "Go.",
        "new.md": "Sit.",
        "edited.md": "Run.",
        "bad.srt": "Sit.",
        ".env": "A=1",
        "x.css": "",
    }
    write(tmp_path / "in", files)
    translate("-i in -o out")
    write(tmp_path, {"in/new.md": "Sit down.", "in/edited.md": "Run on.", "out/edited.md": "Mine."})
    status, _, errors = translate("-i in -o out")
    assert (
        (status, translate.seen) == (1, ["Sit down."])
        and "edited.md was edited" in errors
        and "source has changed" in errors
    )
    assert (
        errors.splitlines()[-1]
        == "out: 1 translated, 1 unchanged, 1 kept, 1 failed, 1 outdated, 1 hidden left out."
    )
    assert (tmp_path / "out" / "edited.md").read_text() == "Mine."


WRAPPED = """Please do not open the
door before the train has come to a
complete stop. The driver will not
wait for you.
"""


@pytest.mark.parametrize("job", ["-i a.txt", "-i a.txt -o b.txt", "-i README"])
def test_a_wrapped_file_reaches_the_model_in_sentences_and_keeps_its_lines(translate, tmp_path, job):
    write(tmp_path, {"a.txt": WRAPPED, "README": WRAPPED})
    output = translate(job)[1] or (tmp_path / "b.txt").read_text()
    assert sorted(translate.seen) == [
        "Please do not open the door before the train has come to a complete stop.",
        "The driver will not wait for you.",
    ]
    assert output == rot13(WRAPPED)


@pytest.mark.parametrize(
    "job", ["", "-i a.txt --json", "-i a.txt --no-join-lines", "-i a.txt --raw", "-i corpus.en"]
)
def test_a_pipe_a_corpus_and_json_stay_line_by_line(translate, tmp_path, job):
    write(tmp_path, {"a.txt": WRAPPED, "corpus.en": WRAPPED})
    translate(job, stdin=WRAPPED.encode())
    assert "Please do not open the" in translate.seen


def test_locale_files_are_kept_up_to_date_in_another_clone(translate, tmp_path, monkeypatch):
    job = "-i en.json --to de,fr,ro -o {lang}.json"
    source = {"open": "Open the file", "save": "Save the file", "quit": "Leave now", "help": "Get help"}
    write(tmp_path / "one", {"en.json": json.dumps(source, indent=2)})
    monkeypatch.chdir(tmp_path / "one")
    translate(job)
    assert not any(text in contents(tmp_path / "one")[RECORD_NAME] for text in (b"Leave", b"svyr", b"quit"))

    clone = tmp_path / "two"
    write(clone, {name: data.replace(b"\n", b"\r\n") for name, data in contents(tmp_path / "one").items()})
    monkeypatch.chdir(clone)
    monkeypatch.setenv("SEQEDGE_CACHE", str(tmp_path / "other cache"))
    assert (translate(job)[0], translate.loads) == (0, 0)

    (clone / "de.json").write_bytes((clone / "de.json").read_bytes().replace(b"Fnir gur svyr", b"Speichern"))
    assert (translate(job)[0], translate.loads) == (0, 0)

    del source["quit"]
    source |= {"open": "Open a file", "save": "Save a file", "new": "Start over"}
    write(clone, {"en.json": json.dumps(source, indent=2)})
    status, _, errors = translate(job)
    assert status == 0 and "save" in errors
    assert sorted(translate.seen) == ["Open a file"] * 3 + ["Save a file"] * 2 + ["Start over"] * 3
    expected = {"open": "Bcra n svyr", "save": "Fnir n svyr", "help": "Trg uryc", "new": "Fgneg bire"}
    assert json.loads((clone / "fr.json").read_bytes()) == expected
    assert json.loads((clone / "de.json").read_bytes()) == expected | {"save": "Speichern"}

    before = contents(clone)
    assert (translate(job)[0], translate.loads, contents(clone)) == (0, 0, before)


def test_force_renews_a_catalogues_own_messages_and_keeps_peoples(translate, tmp_path):
    write(tmp_path, {"en.json": '{"a": "Go home", "b": "Sit down"}', "de.json": '{"a": "Geh heim"}'})
    translate("-i en.json -o de.json")
    translate("-i en.json -o de.json --force")
    assert translate.seen == ["Sit down"]
    assert json.loads((tmp_path / "de.json").read_text()) == {"a": "Geh heim", "b": "Fvg qbja"}


@pytest.mark.parametrize("job", ["Go. --json -o de.json", "-i en.json --to fr -o de.json"])
def test_a_merged_catalogue_is_not_ours_to_replace(translate, tmp_path, job):
    write(tmp_path, {"en.json": '{"a": "Go home", "b": "Sit down"}', "de.json": '{"a": "Geh heim"}'})
    translate("-i en.json --to de -o de.json")
    assert (translate(job)[0], translate.loads) == (1, 0)
    assert "Geh heim" in (tmp_path / "de.json").read_text()


def test_a_catalogue_that_cannot_be_merged_is_replaced_only_by_force(translate, tmp_path):
    write(tmp_path, {"en.json": '{"a": "Go home"}', "de.json": '{"a": "Geh heim",,}'})
    status, _, errors = translate("-i en.json -o de.json")
    assert status == 1 and "de.json" in errors and "Geh heim" in (tmp_path / "de.json").read_text()
    assert translate("-i en.json -o de.json --force")[0] == 0
    assert json.loads((tmp_path / "de.json").read_text()) == {"a": "Tb ubzr"}


def test_a_po_file_is_updated_in_place(translate, tmp_path):
    write(tmp_path, {"de.po": 'msgid "Go home"\nmsgstr "Geh heim"\n\nmsgid "Sit down"\nmsgstr ""\n'})
    job = "--to de -i {lang}.po -o {lang}.po"
    assert (translate(job)[0], translate.seen) == (0, ["Sit down"])
    before = contents(tmp_path)
    assert b"Geh heim" in before["de.po"] and b"Fvg qbja" in before["de.po"]
    assert (translate(job)[0], translate.loads, contents(tmp_path)) == (0, 0, before)


def test_one_string_catalogue_takes_every_language_in_place(command, tmp_path):
    write(tmp_path, {"a.xcstrings": '{"sourceLanguage": "en", "strings": {"Go home": {}}, "version": "1.0"}'})
    arguments = ["translate", "--to", "de,fr", "-i", "a.xcstrings", "-o", "a.xcstrings"]
    assert command(*arguments, load=lambda *_: shouting())[0] == 0
    before = contents(tmp_path)
    assert set(json.loads(before["a.xcstrings"])["strings"]["Go home"]["localizations"]) == {"de", "fr"}
    assert command(*arguments, load=lambda *_: pytest.fail("loaded"))[0] == 0
    assert contents(tmp_path) == before


def test_keys_can_be_excluded(translate, tmp_path):
    write(tmp_path, {"en.json": '{"menu": {"a": "Go home"}, "legal": {"b": "Sit down"}}'})
    for output in ("", "-o de.json"):
        translate(f"-i en.json --exclude-keys legal {output}")
        assert translate.seen == ["Go home"]


@pytest.mark.parametrize("review", ["edit", "accept"])
@pytest.mark.parametrize(
    ("job", "name", "text"),
    [
        ("-i in/en.json -o out/en.json", "en.json", '{"a": "%s"}'),
        ("-i in/a.md -o out/a.md", "a.md", "%s"),
        ("-i in -o out", "a.md", "%s"),
        ("-i in -o out --column text", "a.csv", "id,text\n1,%s\n"),
    ],
)
def test_strict_fails_until_outdated_work_is_reviewed(translate, tmp_path, job, name, text, review):
    write(tmp_path, {f"in/{name}": text % "Go.", f"out/{RECORD_NAME}": ""})
    job += " --to de --strict"
    assert translate(job)[0] == 0
    write(tmp_path, {f"in/{name}": text % "Stay.", f"out/{name}": text % "Geh."})
    for _ in range(2):
        status, _, errors = translate(job)
        assert status == 1 and "its source has changed" in errors and "is up to date" not in errors
    if review == "edit":
        write(tmp_path, {f"out/{name}": text % "Bleib."})
    else:
        assert translate(f"{job} --accept")[0] == 0
    status, _, errors = translate(job)
    assert "its source has changed" not in errors
    assert status == ("a.md" in job)  # an edited document that is named as the output is always refused
    assert (tmp_path / "out" / name).read_text() == text % ("Bleib." if review == "edit" else "Geh.")


def test_a_trailing_comma_is_named_by_its_line_and_force_keeps_a_copy(translate, tmp_path):
    mine = '{\n  "a": "Geh.",\n\n}\n'
    write(tmp_path, {"en.json": '{"a": "Go."}', "de.json": mine})
    status, _, errors = translate("-i en.json -o de.json --to de")
    assert status == 1 and "de.json:2: not valid JSON: a comma" in errors and "--force" not in errors
    assert "de.json.1.seqedge-backup" in translate("-i en.json -o de.json --to de --force")[2]
    assert (tmp_path / "de.json.1.seqedge-backup").read_text() == mine


def test_each_replaced_edit_has_a_copy_as_private_as_it_was_and_our_own_work_has_none(translate, tmp_path):
    write(tmp_path, {"a.txt": "Go.\n"})
    for edit in ("Geh.\n", "Los.\n", None):
        if edit:
            write(tmp_path, {"b.txt": edit})
            (tmp_path / "b.txt").chmod(0o600)
        assert translate("-i a.txt -o b.txt --force")[0] == 0
    copies = sorted(tmp_path.glob("*.seqedge-backup"))
    assert [(path.read_text(), path.stat().st_mode & 0o77) for path in copies] == [
        ("Geh.\n", 0),
        ("Los.\n", 0),
    ]


def test_an_edit_that_is_taken_out_of_a_list_is_kept_in_a_copy(translate, tmp_path):
    write(tmp_path, {"en.json": '{"tips": ["Go.", "Stay."]}'})
    translate("-i en.json -o de.json --to de")
    mine = json.dumps({"tips": ["Geh.", rot13("Stay.")]})
    write(tmp_path, {"en.json": '{"tips": ["Wait.", "Go now.", "Stay."]}', "de.json": mine})
    assert "de.json.1.seqedge-backup" in translate("-i en.json -o de.json --to de")[2]
    assert json.loads((tmp_path / "de.json").read_text())["tips"] == [
        *map(rot13, ["Wait.", "Go now.", "Stay."])
    ]
    assert (tmp_path / "de.json.1.seqedge-backup").read_text() == mine


@pytest.mark.parametrize("name", ["a.txt", "a.md", "a.json"])
def test_a_failed_write_names_its_file(translate, tmp_path, monkeypatch, name):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    write(tmp_path, {name: '{"a": "Go."}' if name.endswith("json") else "Go."})
    monkeypatch.setattr(os, "fsync", full)
    assert translate(f"-i {name} -o de.{name}")[::2] == (1, f"Error: de.{name}: No space left on device.\n")


@pytest.mark.parametrize("stores_raw", [True, False])
def test_no_raw_outdates_an_output_only_where_the_bundle_stores_raw(command, tmp_path, stores_raw):
    def run(*flags):
        model = FakeModel()
        model.defaults, model.stores_raw = Defaults(raw=stores_raw), stores_raw
        command("translate", "-i", "a.txt", "-o", "b.txt", *flags, load=lambda *_: translator_for(model))
        return model.seen

    write(tmp_path, {"a.txt": "Go. Sit.\n"})
    assert run()
    assert run("--no-raw") == (["Go.", "Sit."] if stores_raw else [])
    assert run("--no-raw") == []

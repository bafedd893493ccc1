"""Whatever happens between runs and during them, no person's edit is lost."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import pytest
from document_doubles import shouting
from hypothesis import given, settings
from hypothesis import strategies as st

from seqedge.documents import translate_file, translate_folder
from seqedge.jobs.record import RECORD_NAME
from seqedge.models.loading import model_identity
from seqedge.runtime.bundle.manifest import MANIFEST_FILE
from seqedge.runtime.errors import InputError

keys = st.sampled_from("abcde")
changes = st.lists(st.tuples(st.sampled_from(["write", "remove", "edit"]), keys), max_size=4)
damages = st.none() | st.tuples(st.floats(0, 1), st.integers(0, 400), st.binary(max_size=4))


def save(path, messages):
    path.write_text(json.dumps(messages, indent=2) + "\n")


def update(folder, translator=None):
    translator = translator or shouting()
    translate_file(translator, folder / "en.json", folder / "{lang}.json", format="json", target="de")
    return translator


def snapshot(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@settings(max_examples=40)
@given(st.lists(st.tuples(changes, damages), min_size=1, max_size=4))
def test_only_changed_strings_reach_the_model_and_no_edit_is_lost(rounds):
    words = (f"word {'x' * number}" for number in count(1))
    source, edits, is_intact = {"z": "always there", "a": next(words), "b": next(words)}, {}, True
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        save(folder / "en.json", source)
        update(folder)
        for listed, damage in rounds:
            before, output = dict(source), json.loads((folder / "de.json").read_text())
            for action, key in listed:
                if action == "write":
                    source[key] = next(words)
                elif action == "remove":
                    source.pop(key, None)
                elif key in output:
                    output[key] = edits[key] = f"my {next(words)}"
            save(folder / "en.json", source)
            save(folder / "de.json", output)
            if damage:
                data = (folder / RECORD_NAME).read_bytes()
                at = int(damage[0] * len(data))
                (folder / RECORD_NAME).write_bytes(data[:at] + damage[2] + data[at + damage[1] :])
                is_intact = False

            seen = update(folder).seen
            result = json.loads((folder / "de.json").read_text())
            assert edits.items() <= result.items() and source.keys() <= result.keys()
            if is_intact:
                changed = [
                    text for key, text in source.items() if key not in edits and before.get(key) != text
                ]
                assert sorted(seen) == sorted(changed)
                assert result == {key: text.upper() for key, text in source.items()} | edits
            settled = snapshot(folder)
            assert (update(folder).calls, snapshot(folder)) == ([], settled)


# Forks one run for each change that it makes to the disk, and ends that run there as `kill -9` would.
KILLED_RUNS = """
import os, shutil, sys
from itertools import count
from pathlib import Path
from document_doubles import shouting
from seqedge.documents import translate_folder

root = Path(sys.argv[1])
translate_folder(shouting(), root / "en", root / "warm-up", target="de")
for point in count():
    output = shutil.copytree(root / "de", root / f"killed-{point}")
    if (child := os.fork()) == 0:
        steps = count()
        def kill(event, arguments):
            writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
            if (writes or event in ("os.rename", "os.remove")) and next(steps) == point:
                os._exit(9)
        sys.addaudithook(kill)
        translate_folder(shouting(), root / "en", output, target="de")
        os._exit(0)
    if os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) != 9:
        break
"""


@pytest.fixture
def reviewed(tmp_path):
    """A translated folder in which a person has edited some things, and whose source has changed since."""
    source, output = tmp_path / "en", tmp_path / "de"
    source.mkdir()

    def write_source(word):
        save(source / "messages.json", {"a": f"{word} a thing", "b": f"{word} the rest", "c": "the same"})
        for name in ("ours.md", "theirs.md"):
            (source / name).write_text(f"{word} text")

    write_source("old")
    translate_folder(shouting(), source, output, target="de")
    (output / "theirs.md").write_text("Mine.")
    save(output / "messages.json", {"a": "Mine.", "b": "OLD THE REST", "c": "THE SAME"})
    write_source("new")
    return tmp_path


def assert_updated(output):
    files = snapshot(output)
    assert files.pop(RECORD_NAME)
    assert json.loads(files.pop("messages.json")) == {"a": "Mine.", "b": "NEW THE REST", "c": "THE SAME"}
    assert files == {"ours.md": b"NEW TEXT", "theirs.md": b"Mine."}


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(os, "fork"), reason="forks")
def test_a_run_that_is_killed_at_any_point_loses_nothing_and_resumes(reviewed):
    support = str(Path(__file__).parents[2] / "support")
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([support, *sys.path])}
    subprocess.run(
        [sys.executable, "-c", KILLED_RUNS, reviewed], env=environment, check=True, capture_output=True
    )
    killed = list(reviewed.glob("killed-*"))
    assert len(killed) > 20
    for output in killed:
        reports = translate_folder(shouting(), reviewed / "en", output, target="de")
        assert [report.input.name for report in reports if report.status == "kept"] == ["theirs.md"]
        assert_updated(output)


def test_runs_at_once_lose_nothing(reviewed):
    def run(output):
        try:
            translate_folder(shouting(), reviewed / "en", output, target="de")
        except InputError as error:
            assert "Another job" in str(error)

    with ThreadPoolExecutor(4) as pool:
        for attempt in range(5):
            output = shutil.copytree(reviewed / "de", reviewed / f"copy-{attempt}")
            list(pool.map(run, [output] * 4))
            assert_updated(output)


@pytest.mark.parametrize("record", [None, b"", b"\xff\x00[[", b'["ours.md", {"outputs": 5}]\n'])
def test_a_missing_or_damaged_record_errs_towards_keeping(reviewed, record):
    (reviewed / "de" / RECORD_NAME).unlink()
    if record is not None:
        (reviewed / "de" / RECORD_NAME).write_bytes(record)
    before = snapshot(reviewed / "de")
    translate_folder(shouting(), reviewed / "en", reviewed / "de", target="de")
    after = snapshot(reviewed / "de")
    assert all(after[name] == data for name, data in before.items() if name != RECORD_NAME)


def test_a_catalogue_gets_a_record_beside_it_under_version_control_or_once_it_is_updated(tmp_path):
    for project in (tmp_path / "loose", tmp_path / "repository"):
        project.mkdir()
        if project.name == "repository":
            (project / ".git").mkdir()
        for text, has_record in (("go home", project.name == "repository"), ("go away", True)):
            save(project / "en.json", {"a": text})
            translate_file(shouting(), project / "en.json", project / "de.json")
            assert text.upper() in (project / "de.json").read_text()
            assert (project / RECORD_NAME).exists() == has_record


def test_a_bundle_is_the_same_model_anywhere_and_another_once_it_changes(tmp_path):
    for name, manifest in (("here", "{}"), ("there", "{}"), ("retrained", '{"files": 1}')):
        (tmp_path / name).mkdir()
        (tmp_path / name / MANIFEST_FILE).write_text(manifest)
    here, there, retrained = (model_identity(tmp_path / name) for name in ("here", "there", "retrained"))
    assert here == there and len({here, retrained, model_identity(tmp_path / "here", "prefix: ")}) == 3

import os
import stat
import threading
from pathlib import PurePath

import pytest
from fake_models import FakeModel, rot13

from seqedge.documents import translate_folder
from seqedge.jobs.record import RECORD_NAME
from seqedge.jobs.selection import matches
from seqedge.translator import translator_for


def make(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text, "utf-8")


def held(root):
    files = (path for path in root.rglob("*") if path.is_file() and path.name != RECORD_NAME)
    return {path.relative_to(root).as_posix(): path.read_text("utf-8") for path in files}


def run(input, output, **options):
    return translate_folder(translator_for(FakeModel()), input, output, **options)


FOR_PROGRAMS = {
    "package.json": '{"name": "shop", "type": "module"}',
    "robots.txt": "User-agent: *\nDisallow: /private/\n",
    "requirements.txt": "pillow\n",
    "requirements/dev.txt": "# Tools that we use for tests\npytest\n",
    "CMakeLists.txt": "project(shop)\n",
    "deps.txt": "pillow\nrequests\nflask\n",
    "pins.txt": "pillow==11.0\n",
    "files.txt": "src/Main.java\nsrc/Other.java\n",
    "node_modules/a/README.md": "Go home.\n",
    "docker-compose.yml": "services:\n  web:\n    image: nginx\n",
}
FOR_PEOPLE = {
    "notes.txt": "Shopping\n========\n\n- milk\n- eggs\n\nSee https://example.org/list for more.\n",
    "title.txt": "Welcome\n",
    "system-requirements.txt": "You need a computer with a large screen.\n",
    "dialogue.txt": "Anna: Hello.\nBen: Hi!\n",
    "locales/en.json": '{"save": "Save the file"}',
}


def test_files_that_programs_read_are_copied_and_named(tmp_path, caplog):
    make(tmp_path / "in", FOR_PROGRAMS | FOR_PEOPLE)
    reports = run(tmp_path / "in", tmp_path / "out")
    assert FOR_PROGRAMS.items() <= held(tmp_path / "out").items()
    assert {report.input.relative_to(tmp_path / "in").as_posix() for report in reports} == set(FOR_PEOPLE)
    assert "programs may read them: CMakeLists.txt" in caplog.text


def test_patterns_choose_files_and_a_name_in_full_overrules_the_doubt(tmp_path):
    make(
        tmp_path / "in",
        {"a.md": "Go", "drafts/b.md": "Go", "c.html": "Go", "robots.txt": "Go", "apt.txt": "Go"},
    )
    run(tmp_path / "in", tmp_path / "out", include=["*.MD", "*.txt", "apt.txt"], exclude="drafts")
    assert held(tmp_path / "out") == {"a.md": "Tb", "robots.txt": "Go", "apt.txt": "Tb"}


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("*.md", "a.md b/c.md b/d/e.md"),
        ("/*.md", "a.md"),
        ("b/*.md", "b/c.md"),
        ("./b/**/*.md", "b/c.md b/d/e.md"),
        ("d/", "b/d/e.md"),
        ("b/d", "b/d/e.md"),
        ("d/e.md", ""),
    ],
)
def test_patterns_read_as_in_a_gitignore_file(pattern, expected):
    assert [
        name for name in ("a.md", "b/c.md", "b/d/e.md") if matches(PurePath(name), [pattern])
    ] == expected.split()


def test_earlier_translations_inside_the_input_are_left_out(tmp_path):
    make(tmp_path, {"a.md": "Go", "es/a.md": "Ve", "it/printers.md": "Go"})
    run(tmp_path, tmp_path / "German")
    run(tmp_path, tmp_path / "{lang}", target="fr")
    assert held(tmp_path / "fr") == {"a.md": "Tb", "it/printers.md": "Tb"}


def test_a_translated_folder_can_be_the_input_of_another_run(tmp_path):
    make(tmp_path, {"en/a.md": "Go"})
    run(tmp_path / "en", tmp_path / "de")
    run(tmp_path / "de", tmp_path / "fr")
    assert held(tmp_path / "fr") == {"a.md": "Go"}


def test_a_copy_follows_its_source_until_someone_changes_it(tmp_path):
    make(tmp_path / "in", {"a.md": "Go", "a.css": "old", "logo.svg": "old"})
    run(tmp_path / "in", tmp_path / "out")
    make(tmp_path, {"in/a.css": "new", "in/logo.svg": "new", "out/logo.svg": "mine"})
    reports = run(tmp_path / "in", tmp_path / "out")
    assert held(tmp_path / "out") == {"a.md": "Tb", "a.css": "new", "logo.svg": "mine"}
    assert [(report.input.name, report.status) for report in reports] == [
        ("a.md", "unchanged"),
        ("logo.svg", "kept"),
    ]


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX modes")
def test_modes_carry_over(tmp_path):
    modes = {"run.sh": 0o700, "secret.md": 0o600, "secret.txt": 0o600, "private": 0o700}
    make(tmp_path / "in", dict.fromkeys(["run.sh", "secret.md", "secret.txt", "private/a.md"], "Go"))
    for name, mode in modes.items():
        (tmp_path / "in" / name).chmod(mode)
    run(tmp_path / "in", tmp_path / "out")
    assert {name: stat.S_IMODE((tmp_path / "out" / name).stat().st_mode) for name in modes} == modes


def test_small_documents_are_translated_side_by_side_and_reported_in_order(tmp_path, caplog):
    last_was_asked = threading.Event()

    def behave(text):
        if "last" in text:
            last_was_asked.set()
        assert last_was_asked.wait(30)
        return "" if "lost" in text.lower() else rot13(text)

    files = {f"{name}.md": f"This page is lost in {name}.\n\nGo home.\n" for name in "abc"}
    make(tmp_path / "in", files | {"d.srt": "No cues.", "e.md": "The last page.\n"})
    reports = translate_folder(translator_for(FakeModel(behave)), tmp_path / "in", tmp_path / "out")
    assert [report.status == "failed" for report in reports] == [False, False, False, True, False]
    assert held(tmp_path / "out")["b.md"] == "This page is lost in b.\n\nTb ubzr.\n"
    assert held(tmp_path / "out")["e.md"] == rot13("The last page.\n")
    named = [
        name for message in caplog.messages for name in ("a.md", "b.md", "c.md", "d.srt") if name in message
    ]
    assert named == ["a.md", "b.md", "c.md", "d.srt"]

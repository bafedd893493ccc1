"""Seeded histories of a project: people edit translations, and source strings change, come and go."""

import difflib
import itertools
import json
import random
import re

import pytest
import yaml
from catalogue_samples import SAMPLES, Project

ROUNDS = 4


class History:
    def __init__(self, name, seed):
        self.sample, self.random = SAMPLES[name], random.Random(seed)
        self.project = Project(self.sample.format)
        self._numbers = itertools.count(100)
        self.source = {self._key(): self._text() for _ in range(6)}
        self.edits = {}  # the person's last text for a key
        self.run()

    def _key(self):
        return f"{self.random.choice('abc')}.k{next(self._numbers)}"

    def _text(self):
        return f"Some text {next(self._numbers)}"

    def run(self):
        return self.project.run(self.sample.write(self.source))

    def some(self, keys, most=2):
        return self.random.sample(sorted(keys), self.random.randint(0, min(most, len(keys))))

    def edit_translations(self):
        held = self.sample.read(self.project.output)
        for key in self.some(self.source):
            self.edits[key] = f"By a person {next(self._numbers)}"
            self.project.edit(held[key], self.edits[key])

    def edit_source(self):
        """Returns the keys that are new, changed and removed."""
        removed = self.some(self.source, len(self.source) > 3 and 2)
        items = [item for item in self.source.items() if item[0] not in removed]
        changed, added = self.some(dict(items)), [self._key() for _ in range(self.random.randint(0, 2))]
        for key in added:
            items.insert(self.random.randint(0, len(items)), (key, self._text()))
        self.source = dict(items) | {key: self._text() for key in changed}
        return added, changed, removed


def lines_with_numbers(text):
    """Every key and text has a number. Commas come and go with the last entry of a JSON object."""
    return [line.rstrip(",") for line in text.splitlines() if re.search(r"\b[k]?\d{3}\b", line)]


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("name", SAMPLES)
def test_only_what_changed_is_translated_and_no_edit_is_lost(name, seed, caplog):
    history = History(name, seed)
    project, sample, retired = history.project, history.sample, []
    waiting = {}  # the edits that are outdated, by their keys
    for _ in range(ROUNDS):
        history.edit_translations()
        before, old_source, old = project.output, history.source, sample.read(project.output)
        added, changed, removed = history.edit_source()
        outdated = [key for key in changed + removed if key in history.edits]
        if name == "po":  # its key is its text, so a changed message is a new one, and the old one obsolete
            retired += [history.edits.pop(key) for key in outdated]
        waiting = {k: text for k, text in waiting.items() if k in history.source and history.edits[k] == text}
        waiting |= {key: history.edits[key] for key in changed if key in history.edits}
        outdated = {*outdated, *waiting}
        caplog.clear()
        seen = history.run()

        due = added + [key for key in changed if key not in history.edits]
        assert sorted(seen) == sorted(history.source[key] for key in due)
        assert (
            sample.read(project.output)
            == {k: text.upper() for k, text in history.source.items()} | history.edits
        )
        assert all(text in project.output for text in retired)
        assert sorted(re.search(r"\w\.k\d+", line)[0] for line in caplog.messages) == sorted(outdated)
        assert (project.result.counts.translated, project.result.counts.outdated) == (len(due), len(outdated))
        if sample.mark and set(outdated) & set(changed):
            assert sample.mark in project.output

        about = [
            f"{key} {old_source.get(key)} {history.source.get(key)} {old.get(key)}"
            for key in added + changed + removed
        ]
        touched = set(re.findall(r"\d{3}", " ".join(about)))
        diff = difflib.ndiff(lines_with_numbers(before), lines_with_numbers(project.output))
        assert {re.findall(r"\d{3}", line)[0] for line in diff if line[0] in "+-"} <= touched

        output, record = project.output, project.record
        caplog.clear()
        assert (history.run(), project.output, project.record) == ([], output, record)
        assert len(caplog.messages) == project.result.counts.to_review == len(waiting)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", SAMPLES)
def test_without_edits_an_update_gives_what_a_first_run_would(name, seed):
    history = History(name, seed)
    for _ in range(ROUNDS):
        history.edit_source()
        history.source = dict(sorted(history.source.items(), key=lambda item: item[0][0]))
        first = Project(history.sample.format)
        first.run(history.sample.write(history.source))
        history.run()
        lines = (
            sorted(text.replace(",\n", "\n").splitlines()) for text in (history.project.output, first.output)
        )
        assert next(lines) == next(lines)


def damaged(record, chance):
    values = list(record.values())
    harms = [
        lambda v: None,
        lambda v: 7,
        lambda v: v[:20],
        lambda v: v[::-1],
        lambda v: chance.choice(values),
    ]
    kept = {name: value for name, value in record.items() if chance.random() < 0.7}
    return {
        name: chance.choice(harms)(value) if chance.random() < 0.5 else value for name, value in kept.items()
    }


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("name", SAMPLES)
def test_a_missing_old_or_damaged_record_loses_no_edit(name, seed):
    history = History(name, seed)
    project, records = history.project, [{}, ["junk"]]
    for _ in range(ROUNDS):
        history.edit_translations()
        records += [project.record, damaged(project.record, history.random)]
        project.record = history.random.choice(records)
        _, changed, removed = history.edit_source()
        history.run()
        assert all(text in project.output for text in history.edits.values())
        assert history.source.keys() <= history.sample.read(project.output).keys()
        if name == "po":
            history.edits = {key: text for key, text in history.edits.items() if key not in changed + removed}


@pytest.mark.parametrize("output_was_written", [False, True])
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", SAMPLES)
def test_the_interim_record_lets_a_killed_run_end_as_a_whole_one(name, seed, output_was_written):
    history = History(name, seed)
    project = history.project
    history.edit_translations()
    history.edit_source()
    before = project.output
    history.run()
    after, counts = project.output, project.result.counts
    project.output, project.record = after if output_was_written else before, project.result.interim_record
    history.run()
    assert project.output == after
    assert project.result.counts.kept <= counts.kept


def tree(chance, words, path="", depth=0):
    """Trees of one seed agree on what kind of value each key has."""
    kind = random.Random(path).choice(["text", "text", "map", "map", "list"]) if 0 < depth < 4 else "text"
    if kind == "map" or depth == 0:
        keys = chance.sample("abcde", chance.randint(depth == 0, 4))
        return {key: tree(chance, words, path + key, depth + 1) for key in keys}
    if kind == "list":
        return [tree(chance, words, f"{path}-", depth + 1) for _ in range(chance.randint(0, 3))]
    return chance.choice(words)


def union(source, existing):
    if isinstance(source, dict):
        return existing | {
            key: union(value, existing.get(key, type(value)())) for key, value in source.items()
        }
    if isinstance(source, list):
        padded = existing + [type(value)() for value in source[len(existing) :]]
        return [*map(union, source, padded), *existing[len(source) :]]
    return existing or source.upper()


@pytest.mark.parametrize("seed", range(60))
@pytest.mark.parametrize("format", ["json", "yaml"])
def test_files_in_different_layouts_merge_into_their_union(format, seed):
    chance = random.Random(seed)

    def written(value):
        if format == "json":
            return json.dumps(value, indent=chance.choice([None, 2, "\t"]))
        flow, quotes = chance.choice([False, False, None, True]), chance.choice([None, None, '"'])
        return yaml.safe_dump(
            value,
            default_flow_style=flow,
            default_style=quotes,
            indent=chance.choice([2, 4]),
            width=30,
            sort_keys=False,
        )

    source = tree(chance, ["One", "Two, and three", "Four: five", "A text that is long enough to be wrapped"])
    existing = tree(chance, ["Eins", "Zwei, drei", "Zeile\nZeile"])
    project = Project(format, written(existing))
    project.run(written(source))
    assert (json.loads if format == "json" else yaml.safe_load)(project.output) == union(source, existing)

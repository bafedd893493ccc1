import importlib
import random
import re
import sys
from pathlib import Path

import pytest
from running import seqedge_command

import seqedge

ROOT = Path(__file__).parents[2]
WORDS = {"one": "un", "two": "deux", "three": "trois", "four": "quatre", "five": "cinq", "six": "sise"}
TASKS = {
    "respell": lambda words: [WORDS[word] for word in words],
    "reverse": lambda words: words[::-1],
    "copy": lambda words: words,
}


@pytest.fixture
def train(monkeypatch):
    """The script, in this process. Smaller batches and layers are all that so few words need."""
    monkeypatch.syspath_prepend(ROOT / "examples")
    script = importlib.import_module("train")
    monkeypatch.setattr(script.corpus, "BATCH_TOKENS", 200)
    monkeypatch.setattr(
        script, "choose_size", lambda sources, targets, *_: script.Size(sources, targets, 48, 2, 0)
    )
    monkeypatch.setattr("torch.set_flush_denormal", lambda _: None)  # it would outlast the test

    def run(folder, *options):
        files = ["--source", folder / "source", "--target", folder / "target", "-o", folder / "float32"]
        monkeypatch.setattr(sys, "argv", ["train.py", *map(str, [*files, *options])])
        script.main()
        return folder / "float32"

    return run


@pytest.mark.parametrize(
    ("arch", "task", "steps"),
    [
        ("transformer", "reverse", 300),
        ("lstm", "respell", 100),
        ("nat", "respell", 120),
        ("transformer", "copy", 80),
    ],
)
@pytest.mark.slow
def test_each_architecture_learns_a_toy_task(arch, task, steps, train, tmp_path):
    draw = random.Random(0)
    rows = list(dict.fromkeys(tuple(draw.choices(list(WORDS), k=draw.randint(3, 6))) for _ in range(2000)))
    sources, targets = ([" ".join(change(row)) for row in rows] for change in (list, TASKS[task]))
    (tmp_path / "source").write_text("\r\n".join(["", *sources[:-100]]), "utf-16")
    (tmp_path / "target").write_text("\n".join(["no source", *targets[:-100]]), "utf-8-sig")
    bundle = train(tmp_path, "--arch", arch, "--steps", steps)
    for model in (bundle, seqedge.quantize(bundle, tmp_path / "int8")):
        done = seqedge_command("translate", "-m", model, "--raw", input="\n".join(sources[-100:]))
        assert sum(map(str.__eq__, done.stdout.splitlines(), targets[-100:])) >= 95, done.stderr
    guarded = [result.text for result in seqedge.Translator(model).translate(sources[-100:])]
    assert sum(map(str.__eq__, guarded, targets[-100:])) >= 90


def test_tokens_are_words_where_those_recur_and_letters_where_they_do_not(train):
    train_tokenizer = importlib.import_module("corpus").train_tokenizer
    assert train_tokenizer(["a_1 b-2"] * 9).encode("b-2 a_1").tokens == ["▁b-2", "▁a_1"]
    assert train_tokenizer(list(map(str, range(999)))).encode("12").tokens == ["▁", "1", "2"]


@pytest.mark.parametrize(
    ("source", "target", "options", "cause"),
    [
        ("a\nb\n", "a\n", [], "has 2 lines and .* has 1"),
        ("", "", [], "No line has text"),
        ("a", "b", ["--steps", 0], "at least 1"),
        ("a", "b", ["-o", ROOT], "not empty"),
    ],
)
def test_bad_input_is_named_before_any_training(source, target, options, cause, train, tmp_path):
    (tmp_path / "source").write_text(source)
    (tmp_path / "target").write_text(target)
    with pytest.raises(SystemExit, match=cause):
        train(tmp_path, "--arch", "lstm", *options)


def test_the_code_of_the_docs_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/guides/own-models.md").read_text("utf-8"), re.DOTALL
    )
    exec("\n".join(blocks), {"__name__": "docs"})
    assert capsys.readouterr().out == "four two one\n"
    assert len(list(tmp_path.glob("*/manifest.json"))) == 4

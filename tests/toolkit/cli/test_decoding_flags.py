import json
from functools import partial

import pytest

from seqedge import Decoding, Translator
from seqedge.io.writing import Draft
from seqedge.jobs.windows import WindowTranslator


@pytest.fixture
def translate(command, unsure_float32):
    return partial(command, "translate", "-m", unsure_float32)


@pytest.mark.parametrize(
    "options",
    [
        {"n_best": 2, "length_penalty": 2.0, "repetition_penalty": 1.5, "no_repeat_ngram_size": 1},
        {"n_best": 3, "min_length": 7, "max_length": 9, "target_prefix": "stone"},
        {"n_best": 8, "temperature": 1.5, "top_k": 9, "top_p": 0.8, "seed": 3},
    ],
)
def test_flags_give_what_the_api_gives(translate, unsure_float32, options):
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    (result,) = Translator(unsure_float32).translate("red cat", raw=True, decoding=Decoding(**options))
    rows = [f"1\t{entry.score:.4f}\t{entry.text}\n" for entry in result.alternatives]
    assert translate("--raw", *flags, stdin=b"red cat")[1] == "".join(rows)
    listed = json.loads(translate("--raw", "--json", *flags, "red cat")[1])["alternatives"]
    assert listed == [{"text": entry.text, "score": round(entry.score, 6)} for entry in result.alternatives]


def test_a_stream_prints_the_same_lines(translate):
    lines = b"red cat\r\n\r\nbig tree sleeps"
    assert translate("--raw", "--stream", stdin=lines) == translate("--raw", stdin=lines)


def test_a_resumed_job_keeps_its_n_best_lists(translate, tmp_path, monkeypatch):
    (tmp_path / "in.txt").write_text("red cat\nbig tree\n")
    arguments = ("--raw", "--n-best", 2, "-i", "in.txt")
    with monkeypatch.context() as patch:
        patch.setattr(Draft, "finish", None)
        assert translate(*arguments, "-o", "out.txt")[0] == 1
    expected = translate(*arguments)[1]
    monkeypatch.setattr(WindowTranslator, "__call__", None)
    assert translate(*arguments, "-o", "out.txt")[0] == 0
    assert (tmp_path / "out.txt").read_text() == expected


@pytest.mark.parametrize("name", ["folder", "folder/in.md"])
def test_decoding_reaches_documents_and_folders(command, t5_int8, tmp_path, name):
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder" / "in.md").write_text("# The weather is nice today, so we go out\n")
    outputs = []
    for seed in (1, 2):
        sampling = ("--temperature", 1.3, "--seed", seed)
        command("translate", "-m", t5_int8, "--to", "de", "-i", name, "-o", seed, *sampling)
        output = tmp_path / str(seed)
        outputs.append((output / "in.md" if output.is_dir() else output).read_bytes())
    assert outputs[0] != outputs[1]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--stream"], "Add --raw"),
        (["--target-prefix", "x"], "Add --raw"),
        (["--stream", "--raw", "--json"], "takes no -o, --json"),
        (["--format", "html", "--n-best", 2], "--n-best is for plain text"),
        (["--format", "html", "--explain", "page.html"], "--explain is for plain text"),
        (["--explain", "out", "-o", "out"], "a file of its own"),
        (["--top-p", 2], "--top-p must be"),
    ],
)
def test_what_cannot_work_is_refused_before_a_model_is_looked_for(command, arguments, cause):
    status, output, errors = command("translate", "-m", "./absent", *arguments)
    assert (status, output) == (2, "")
    assert cause in errors

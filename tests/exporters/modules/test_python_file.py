"""`seqedge export FILE.py:NAME`"""

import argparse
import json
from collections import defaultdict

import pytest
import safetensors.torch
import torch
from handwritten import Luong
from own_models import LONGEST, WORDS, Seq2Seq, greedy, lines, shaken
from running import raw_texts, seqedge_command

import seqedge
from seqedge.exporters.modules.saved_weights import load_weights

CODE = """
import sys
sys.path.append({support!r})
from handwritten import Luong
from neighbour import WIDTH
import torch

def build():
    return Luong(WIDTH)

ready = Luong(WIDTH)

class Wrapped(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.inner = Luong(WIDTH)

def call(model, source, written):
    return model.inner(source, written)

def broken():
    return 1 / 0

if __name__ == "__main__":
    raise SystemExit("trains for a week")
"""


class Runs:
    def __init__(self, file):
        self.file = file

    def __reduce__(self):
        return open, (str(self.file), "w")


@pytest.fixture
def model(tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model.py").write_text(
        CODE.format(support=str(request.config.rootpath / "tests" / "support"))
    )
    (tmp_path / "neighbour.py").write_text("WIDTH = 24")
    (tmp_path / "words.json").write_text(json.dumps(WORDS))
    torch.manual_seed(0)
    return shaken(Luong()).eval()


def export(name="build", **options):
    usual = {
        "weights": "saved.pt",
        "tokenizer": "words.json",
        "source_marks": "{text} </s>",
        "max_length": LONGEST,
    }
    return seqedge.export(f"model.py:{name}", "bundle", **usual | options)


def expected(model):
    return [greedy(lambda *ids: model(*ids)[0, -1], line) for line in lines(4)]


def prefixed(prefix, state):
    return {prefix + name: tensor for name, tensor in state.items()}


@pytest.mark.parametrize(
    "saved",
    [
        lambda state: state,
        lambda state: {
            "epoch": 9,
            "model_state_dict": prefixed("module._orig_mod.", state),
            "args": argparse.Namespace(lr=1),
        },
        lambda state: {"state_dict": prefixed("model.", state) | {"loss.weight": torch.ones(2)}},
        lambda state: {"model": state, "history": defaultdict(list, loss=[2.0])},
        lambda state: {"ema": {name: 0 * x for name, x in state.items()}, "model": state},
    ],
)
def test_weights_are_found_in_a_training_checkpoint(model, saved):
    torch.save(saved(model.state_dict()), "saved.pt")
    assert raw_texts(export(), lines(4)) == expected(model)


@pytest.mark.parametrize(("name", "forward"), [("ready", None), ("Wrapped", "call")])
def test_the_name_may_be_a_module_or_a_class_with_a_call_of_its_own(model, name, forward):
    safetensors.torch.save_file(model.state_dict(), "saved.safetensors")
    assert raw_texts(export(name, forward=forward, weights="saved.safetensors"), lines(4)) == expected(model)


@pytest.mark.slow
def test_the_command_says_what_it_assumed_and_which_way_it_took(model):
    torch.save(model.state_dict(), "saved.pt")
    options = "--weights saved.pt --tokenizer words.json --target-tokenizer words.json"
    options += " --max-length 14 --beam 2 --raw"
    done = seqedge_command(
        "export", "model.py:build", *options.split(), "--precision", "int8", "-o", "bundle"
    )
    assert done.returncode == 0, done.stderr
    assert "'<s> {text} </s>'" in done.stderr and "--source-marks" in done.stderr
    assert "rewritten with a cache" in done.stderr
    report = seqedge.inspect("bundle")
    assert (report.precision, report.defaults.beam, report.defaults.raw) == ("int8", 2, True)


def test_a_tied_weight_may_be_saved_once(tmp_path):
    trained, fresh = Seq2Seq(tied=True), shaken(Seq2Seq(tied=True))
    safetensors.torch.save_model(trained, tmp_path / "saved.safetensors")
    load_weights(fresh, tmp_path / "saved.safetensors")
    torch.testing.assert_close(fresh.state_dict(), trained.state_dict(), rtol=0, atol=0)


def test_a_checkpoint_runs_no_code(model, tmp_path):
    torch.save({"model": model.state_dict(), "extra": Runs(tmp_path / "ran")}, "saved.pt")
    assert raw_texts(export(), lines(4)) == expected(model)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        (lambda state: state.pop("join.bias"), {}, "lacks the weight join.bias"),
        (lambda state: state.update(more=torch.ones(1)), {}, "has the weight more"),
        (lambda state: state.update({"join.bias": torch.ones(1)}), {}, r"has shape \[1\] in saved.pt"),
        (dict.clear, {}, "holds no state dict"),
        (len, {"weights": "words.json"}, "can't be read as weights alone"),
        (len, {"name": "absent"}, "no module or function 'absent'"),
        (len, {"name": "broken"}, r"model.py:\d+: broken\(\) fails with ZeroDivisionError"),
        (len, {"tokenizer": None}, "needs `tokenizer`"),
        (len, {"target_marks": "<s>"}, "one token or none on each side"),
        (len, {"prefix": "say: "}, "`prefix` is for a checkpoint"),
    ],
)
def test_a_fault_is_named(model, change, options, cause, tmp_path):
    state = dict(model.state_dict())
    change(state)
    torch.save(state, "saved.pt")
    with pytest.raises(seqedge.SeqedgeError, match=cause):
        export(**options)
    assert not (tmp_path / "bundle").exists()


def test_only_export_runs_a_file_and_weights_alone_are_explained(model, tmp_path):
    (tmp_path / "model.py").write_text("open('ran', 'w')")
    torch.save(model, "model.pt")
    for attempt in (
        lambda: seqedge.export("model.pt", "bundle"),
        lambda: seqedge.Translator("model.py:build"),
    ):
        with pytest.raises(seqedge.SeqedgeError, match=r"export model\.py:NAME --weights"):
            attempt()
    assert not (tmp_path / "ran").exists()

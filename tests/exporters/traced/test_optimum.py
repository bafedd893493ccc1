"""Runs where the `optimum` extra is installed."""

import shutil

import onnx
import pytest
import tiny_families
import tiny_models
import torch
import transformers
from huggingface_hub import snapshot_download
from running import raw_texts, seqedge_command

import seqedge
from seqedge.exporters.capture.nodes import CaptureError
from seqedge.exporters.checkpoint.onnx_files import ENCODER, FIRST_STEP, LATER_STEPS, MERGED
from seqedge.exporters.modules import pretrained
from seqedge.runtime.errors import CheckpointError

optimum = pytest.importorskip("optimum.exporters.onnx")

TEXTS = tiny_models.sentences(40, seed=2)
LAYOUTS = {"merged": [MERGED], "split": [FIRST_STEP, LATER_STEPS], "uncached": [FIRST_STEP]}


def exported(checkpoint, folder):
    optimum.main_export(str(checkpoint), folder, task="text2text-generation-with-past", do_validation=False)
    return folder


def with_only(original, folder, decoders):
    others = {MERGED, FIRST_STEP, LATER_STEPS}.difference(decoders)
    return shutil.copytree(original, folder, ignore=shutil.ignore_patterns(*others))


@pytest.fixture(scope="module")
def marian_folder(marian_checkpoint, tmp_path_factory):
    return exported(marian_checkpoint, tmp_path_factory.mktemp("optimum"))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_writes_what_transformers_writes(marian_checkpoint, marian_folder, tmp_path, layout):
    bundle = seqedge.export(with_only(marian_folder, tmp_path / "onnx", LAYOUTS[layout]), tmp_path / "bundle")
    quantized = seqedge.quantize(bundle, tmp_path / "int8")
    for beam in (1, 4):
        expected = tiny_models.generate(marian_checkpoint, TEXTS, beam)
        assert raw_texts(bundle, TEXTS, beam) == expected
        assert sum(map(str.__eq__, raw_texts(quantized, TEXTS, beam), expected)) >= 37
    sizes = [(folder / "weights.bin").stat().st_size for folder in (bundle, quantized)]
    assert sizes[0] < 1.15 * (marian_checkpoint / "model.safetensors").stat().st_size
    assert sizes[1] < 0.4 * sizes[0]
    for graph in quantized.glob("*.onnx"):
        onnx.checker.check_model(graph)


def test_a_quantized_result_does_not_depend_on_its_batch(marian_folder, tmp_path):
    bundle = seqedge.quantize(seqedge.export(marian_folder, tmp_path / "float32"), tmp_path / "int8")
    texts = [*TEXTS, " ".join(TEXTS[:5])]
    together, alone = (
        seqedge.Translator(bundle, batch_size=size).translate(texts, beam=4, raw=True) for size in (None, 1)
    )
    assert together == alone


def test_graphs_in_a_subfolder_with_their_weights_in_linked_files(marian_folder, marian_float32, tmp_path):
    folder = shutil.copytree(marian_folder, tmp_path / "hub", ignore=shutil.ignore_patterns("*.onnx"))
    (folder / "onnx").mkdir()
    for name in (ENCODER, MERGED):
        data = folder / "onnx" / f"{name}_data"
        onnx.save(
            onnx.load(marian_folder / name),
            data.with_name(name),
            save_as_external_data=True,
            location=data.name,
        )
        data.symlink_to(data.rename(tmp_path / data.name))
    assert raw_texts(folder, TEXTS[:8]) == raw_texts(marian_float32, TEXTS[:8])


def test_language_tokens_work_in_a_traced_model(tmp_path):
    checkpoint = tiny_families.multilingual(tmp_path / "checkpoint", "m2m_100", steps=180)
    texts = tiny_models.sentences(24, 2, tiny_families.LONGEST)
    translator = seqedge.Translator(
        seqedge.export(exported(checkpoint, tmp_path / "onnx"), tmp_path / "bundle")
    )
    for target in ("de", "fr"):
        results = translator.translate(texts, source="en", target=target, beam=4, raw=True)
        expected = tiny_families.generate(checkpoint, "m2m_100", texts, 4, target)
        assert [result.text for result in results] == expected


@pytest.fixture
def no_capture(monkeypatch):
    def refuse(*_):
        raise CaptureError("", "it uses something new.")

    monkeypatch.setattr(pretrained, "write_pretrained", refuse)


def test_an_architecture_whose_code_is_refused_goes_through_optimum(tmp_path, caplog, no_capture):
    caplog.set_level("INFO", "seqedge")
    checkpoint = tiny_families.bart(tmp_path / "checkpoint")
    transformers.BartTokenizerFast.from_pretrained(checkpoint).save_pretrained(checkpoint)
    torch.manual_seed(0)
    config = transformers.BlenderbotConfig(
        **tiny_families.SMALL,
        **{
            "vocab_size": 360,
            "pad_token_id": 1,
            "decoder_start_token_id": 2,
            "encoder_no_repeat_ngram_size": 0,
        },
    )
    tiny_models.finish(transformers.BlenderbotForConditionalGeneration(config), checkpoint, steps=130)
    bundle = seqedge.export(checkpoint, tmp_path / "bundle")
    assert "Optimum exports it" in caplog.text
    assert "The logits match PyTorch's." in caplog.text
    for beam in (1, 4):
        expected = tiny_models.generate(checkpoint, TEXTS, beam)
        assert len(set(expected)) > 25
        assert raw_texts(bundle, TEXTS, beam) == expected
    assert seqedge.inspect(seqedge.quantize(bundle, tmp_path / "int8")).loss.identical_tokens > 0.9


def test_an_architecture_that_optimum_lacks_is_named(tmp_path, no_capture):
    checkpoint = tiny_families.bart(tmp_path / "checkpoint", model_type="mvp")
    with pytest.raises(CheckpointError, match=r"Optimum can't export the architecture 'mvp'.*no recipe"):
        seqedge.export(checkpoint, tmp_path / "bundle")
    assert list(tmp_path.iterdir()) == [checkpoint]


@pytest.mark.large
def test_t5_small_says_the_same_as_our_own_export(shared_data, t5_float32, tmp_path):
    checkpoint = snapshot_download("google-t5/t5-small", allow_patterns=["*.json", "*.safetensors"])
    bundle = seqedge.export(exported(checkpoint, tmp_path / "onnx"), tmp_path / "bundle")
    lines = (shared_data / "parallel" / "wmt14.en-de.en").read_text("utf-8").splitlines()[:200]
    ours, theirs = (
        seqedge_command("translate", "-m", model, "--to", "de", input="\n".join(lines)).stdout.splitlines()
        for model in (t5_float32, bundle)
    )
    assert sum(map(str.__eq__, ours, theirs)) >= 198

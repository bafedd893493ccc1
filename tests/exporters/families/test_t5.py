import json

import numpy as np
import pytest
import tiny_models
import torch
import transformers
from running import raw_texts
from safetensors.torch import load_file, save_file
from transformers.models.t5.modeling_t5 import T5Attention

import seqedge
from seqedge.exporters.families.t5 import bucket_by_offset
from seqedge.runtime.models.direction import direction_of
from seqedge.runtime.models.seq2seq import Model

SENTENCES = [
    "We have 5 dogs.",
    "Is this the way to the station?",
    "The committee, which met on Monday, could not agree on a date for the vote.",
    "Thanks!",
    "She said that the old bridge would stay closed until the engineers had finished their report.",
    "Prices rose by 3.5% in Zürich. ",
]


@pytest.mark.parametrize("both_ways", [True, False])
@pytest.mark.parametrize(("buckets", "reach"), [(32, 128), (8, 20), (64, 256)])
def test_position_buckets_equal_transformers(both_ways, buckets, reach):
    offsets = np.arange(-3 * reach, 3 * reach)
    expected = T5Attention._relative_position_bucket(torch.tensor(offsets), both_ways, buckets, reach)
    ours = bucket_by_offset(both_ways, buckets, reach)[offsets.clip(-reach, reach) + reach]
    assert ours.tolist() == expected.tolist()


@pytest.mark.parametrize("beam", [1, 4])
@pytest.mark.parametrize(("target", "language"), [("de", "German"), ("fr", "French")])
def test_t5_small_writes_what_transformers_writes(t5_float32, beam, target, language):
    prompts = [f"translate English to {language}: {text}" for text in SENTENCES]
    expected = tiny_models.generate("google-t5/t5-small", prompts, beam)
    assert raw_texts(t5_float32, SENTENCES, beam, target) == expected


def test_flan_t5_small_writes_what_transformers_writes(flan_float32):
    prompts = [f"translate English to German: {text}" for text in SENTENCES]
    for beam in (1, 4):
        results = seqedge.Translator(flan_float32).translate(SENTENCES, target="de", beam=beam, raw=True)
        expected = tiny_models.generate("google/flan-t5-small", prompts, beam)
        # It loops on some sentences, and the two length limits differ.
        ended = [
            (result.text, text) for result, text in zip(results, expected, strict=True) if not result.flags
        ]
        assert len(ended) >= 4
        assert all(ours == theirs for ours, theirs in ended)


@pytest.mark.parametrize(
    "changes",
    [
        {"feed_forward_proj": "gated-gelu"},
        {"feed_forward_proj": "gated-silu", "num_decoder_layers": 3},
        {"feed_forward_proj": "gelu", "d_kv": 24, "relative_attention_max_distance": 40},
        {"d_model": 18, "d_kv": 5, "num_heads": 3, "d_ff": 37},
    ],
)
@pytest.mark.slow
def test_variants_pass_the_check_against_pytorch_and_quantize(tmp_path, caplog, changes):
    caplog.set_level("INFO", "seqedge")
    bundle = seqedge.export(tiny_models.t5(tmp_path / "checkpoint", **changes), tmp_path / "bundle")
    assert "The logits match PyTorch's." in caplog.text
    assert seqedge.inspect(seqedge.quantize(bundle, tmp_path / "int8")).loss.identical_tokens > 0.9


def test_an_untied_output_layer_is_kept_apart_and_unscaled(tmp_path):
    checkpoint = tiny_models.t5(tmp_path / "checkpoint")
    weights = load_file(checkpoint / "model.safetensors")
    weights["lm_head.weight"] = torch.randn_like(weights["shared.weight"])
    save_file(weights, checkpoint / "model.safetensors", {"format": "pt"})
    tiny_models.edit_json(checkpoint / "config.json", tie_word_embeddings=False, scale_decoder_outputs=False)
    bundle = seqedge.export(checkpoint, tmp_path / "bundle")
    spec = json.loads((bundle / "manifest.json").read_text("utf-8"))["spec"]
    assert (spec["output_table"], spec["output_scale"]) == ("output_table", 1)


def test_madlad_is_told_its_target_by_a_mark(tmp_path):
    marks = ["<2de>", "<2zh>", "<2zh_Hant>", "<2translate>"]
    checkpoint = tiny_models.t5(tmp_path / "checkpoint", marks=marks, feed_forward_proj="gated-gelu")
    model = Model(seqedge.export(checkpoint, tmp_path / "bundle"))
    tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoint)
    for target, mark in zip(("German", "zh-CN", "zh-TW"), marks, strict=False):
        assert (
            direction_of(model, None, target).prompt("red cat").source
            == tokenizer(f"{mark} red cat").input_ids
        )
    assert len(model.manifest.routes) == 3


@pytest.mark.large
def test_t5_base_writes_what_transformers_writes(tmp_path):
    bundle = seqedge.export("google-t5/t5-base", tmp_path / "bundle")
    prompts = [f"translate English to German: {text}" for text in SENTENCES]
    for beam in (1, 4):
        assert raw_texts(bundle, SENTENCES, beam, "de") == tiny_models.generate(
            "google-t5/t5-base", prompts, beam
        )

import shutil

import pytest
import tiny_models
import torch
import transformers
from running import raw_texts
from safetensors.torch import load_file, save_file

import seqedge
from seqedge.runtime.errors import LanguageError

TEXTS = tiny_models.sentences(40, seed=2)


@pytest.mark.parametrize("beam", [1, 4])
def test_writes_what_transformers_writes(marian_checkpoint, marian_float32, beam):
    expected = tiny_models.generate(marian_checkpoint, TEXTS, beam)
    assert (
        sum(text == tiny_models.respelled(source) for text, source in zip(expected, TEXTS, strict=True)) > 30
    )
    assert raw_texts(marian_float32, TEXTS, beam) == expected


@pytest.mark.parametrize(
    "changes",
    [
        {"activation_function": "relu", "scale_embedding": False},
        {
            "activation_function": "gelu",
            "decoder_layers": 1,
            "decoder_attention_heads": 2,
            "decoder_ffn_dim": 48,
        },
        {"share_encoder_decoder_embeddings": False, "decoder_vocab_size": 90},
        {"d_model": 16},
    ],
)
def test_variants_pass_the_check_against_pytorch(tmp_path, caplog, changes):
    caplog.set_level("INFO", "seqedge")
    seqedge.export(tiny_models.marian(tmp_path / "checkpoint", **changes), tmp_path / "bundle")
    assert "The logits match PyTorch's." in caplog.text


def test_a_target_is_chosen_by_its_mark(tmp_path):
    marks = (">>fra<<", ">>por<<", ">>por_BR<<")
    checkpoint = tiny_models.marian(
        tmp_path / "checkpoint", marks=marks, languages=("en", "roa"), init_std=0.5
    )
    bundle = seqedge.export(checkpoint, tmp_path / "bundle")
    outputs = [raw_texts(bundle, ["red cat"], target=target)[0] for target in ("French", "pt", "por_BR")]
    assert outputs == tiny_models.generate(
        checkpoint, [f"{mark} red cat" for mark in marks], 1, max_new_tokens=28
    )
    assert len(set(outputs)) > 1
    with pytest.raises(LanguageError, match=r"It has fr \(French\), por_BR.*, pt"):
        raw_texts(bundle, ["red cat"], target="de")


def test_a_model_for_a_group_of_languages_takes_any_source(tmp_path):
    bundle = seqedge.export(
        tiny_models.marian(tmp_path / "checkpoint", languages=("gem", "eng")), tmp_path / "out"
    )
    assert seqedge.Translator(bundle).languages("Dutch") == ("nl", "en")


@pytest.mark.parametrize(("name", "source"), [("opus-mt-zh-en", "zho-CN"), ("opus-mt-tc-big-fr-en", "fra")])
@pytest.mark.slow
def test_real_configs_and_tokenizers(shared_data, tmp_path, name, source):
    checkpoint = shutil.copytree(
        shared_data / "models" / name, tmp_path / name, copy_function=shutil.copyfile
    )
    checkpoint.chmod(0o700)
    sizes = {"layers": 1, "attention_heads": 2, "ffn_dim": 64}
    small = {f"{side}_{key}": size for side in ("encoder", "decoder") for key, size in sizes.items()}
    small["num_hidden_layers"] = 1
    tiny_models.edit_json(checkpoint / "config.json", d_model=32, dropout=0.0, init_std=0.1, **small)
    lines = {}
    for language in (source, "eng"):
        text = (shared_data / "parallel" / "ntrex" / f"{language}.txt").read_text("utf-8")
        lines[language] = text.splitlines()[:6]
    pairs = {line[:30]: " ".join(other.split()[:3]) for line, other in zip(*lines.values(), strict=True)}
    torch.manual_seed(0)
    model = transformers.MarianMTModel(transformers.AutoConfig.from_pretrained(checkpoint))
    model.final_logits_bias.normal_(std=0.5)
    tiny_models.train(
        model, transformers.AutoTokenizer.from_pretrained(checkpoint), list(pairs) * 150, pairs.get, 6
    )
    torch.save(model.state_dict(), checkpoint / "pytorch_model.bin")

    bundle = seqedge.export(checkpoint, tmp_path / "bundle")

    for beam in (1, 4):
        expected = tiny_models.generate(checkpoint, list(pairs), beam)
        assert len(set(expected)) > 2
        assert raw_texts(bundle, list(pairs), beam) == expected
    assert raw_texts(seqedge.quantize(bundle, tmp_path / "int8"), list(pairs), 4) == expected


def rewrite_weights(checkpoint, change):
    save_file(
        change(load_file(checkpoint / "model.safetensors")),
        checkpoint / "model.safetensors",
        {"format": "pt"},
    )


def test_a_tied_model_ignores_a_junk_output_layer(marian_checkpoint, tmp_path, caplog):
    caplog.set_level("INFO", "seqedge")
    checkpoint = shutil.copytree(marian_checkpoint, tmp_path / "checkpoint")
    rewrite_weights(
        checkpoint, lambda own: own | {"lm_head.weight": torch.randn_like(own["model.shared.weight"])}
    )
    bundle = seqedge.export(checkpoint, tmp_path / "bundle")
    assert "The embedding is used" in caplog.text and "The logits match PyTorch's." in caplog.text
    assert "repeats itself" not in caplog.text
    assert raw_texts(bundle, TEXTS, 1) == tiny_models.generate(marian_checkpoint, TEXTS, 1)


def test_an_untied_model_with_one_copy_of_its_embedding_passes_the_check(tmp_path, caplog):
    caplog.set_level("INFO", "seqedge")
    checkpoint = tiny_models.marian(tmp_path / "checkpoint", tie_word_embeddings=False)
    rewrite_weights(checkpoint, lambda own: {name: own[name] for name in own if "embed_tokens" not in name})
    seqedge.export(checkpoint, tmp_path / "bundle")
    assert "The logits match PyTorch's." in caplog.text


def test_a_reference_with_made_up_weights_is_not_trusted(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr("seqedge.exporters.checks.pytorch._tie_embeddings", lambda model, missing: missing)
    checkpoint = tiny_models.marian(tmp_path / "checkpoint", tie_word_embeddings=False)
    rewrite_weights(checkpoint, lambda own: {name: own[name] for name in own if "embed_tokens" not in name})
    seqedge.export(checkpoint, tmp_path / "bundle")
    assert "The export is unchecked" in caplog.text


def test_a_model_that_only_loops_is_warned_of_once(marian_checkpoint, tmp_path, caplog):
    checkpoint = shutil.copytree(marian_checkpoint, tmp_path / "checkpoint")
    rewrite_weights(
        checkpoint,
        lambda own: own | {"final_logits_bias": own["final_logits_bias"].index_fill(1, torch.tensor(5), 99)},
    )
    seqedge.quantize(seqedge.export(checkpoint, tmp_path / "bundle", check=False), tmp_path / "int8")
    assert caplog.text.count("only repeats itself") == 1

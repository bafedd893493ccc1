"""Adapters that PEFT saved, against PEFT's own logits with the adapter loaded and not merged."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import tiny_families
import tiny_models
import torch
import transformers
from mock_hub import serving
from running import seqedge_command
from safetensors.torch import load_file, save_file

import seqedge
from seqedge.exporters.checks.parity import forced_logits
from seqedge.models.cache import bundle_for
from seqedge.models.loading import model_identity
from seqedge.runtime.errors import CheckpointError, UsageError
from seqedge.runtime.models.seq2seq import Model

peft = pytest.importorskip("peft")
pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::UserWarning")]

SOURCE, TARGET = [5, 9, 30, 12, 7, 21], [8, 11, 40, 6]
ATTENTION = ["q_proj", "v_proj"]
BASES = {
    "t5": tiny_models.t5,
    "mt5": tiny_families.mt5,
    "marian": tiny_models.marian,
    "nllb": lambda folder: tiny_families.multilingual(folder, "nllb"),
}


@pytest.fixture(scope="module")
def bases(tmp_path_factory):
    return {name: write(tmp_path_factory.mktemp(name)) for name, write in BASES.items()}


def write_adapter(base, folder, added_tokens=0, safe=True, **settings):
    """Every trainable weight is disturbed, as training would. Returns the model as it was saved."""
    torch.manual_seed(0)
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(base)
    if added_tokens:
        model.resize_token_embeddings(model.config.vocab_size + added_tokens, mean_resizing=False)
    model = peft.get_peft_model(model, peft.LoraConfig(task_type="SEQ_2_SEQ_LM", **{"r": 4} | settings))
    with torch.no_grad():
        for parameter in model.parameters():
            if parameter.requires_grad:
                parameter += 0.05 * torch.randn_like(parameter)
    model.save_pretrained(folder, safe_serialization=safe)
    return model.eval()


def difference(bundle, model):
    ours = Model(bundle)
    start, every = ours.manifest.generation.start_token, list(range(model.config.vocab_size))
    with torch.no_grad():
        theirs = model(
            input_ids=torch.tensor([SOURCE]), decoder_input_ids=torch.tensor([[start, *TARGET[:-1]]])
        )
    return np.abs(forced_logits(ours, [SOURCE], [TARGET], every)[0] - theirs.logits[0].numpy()).max()


@pytest.fixture(scope="module")
def saved_adapter(bases, tmp_path_factory):
    folder = tmp_path_factory.mktemp("adapter")
    return folder, write_adapter(bases["t5"], folder)


@pytest.fixture
def adapter(saved_adapter, tmp_path):
    return shutil.copytree(saved_adapter[0], tmp_path / "adapter")


@pytest.mark.parametrize(
    ("base", "settings"),
    [
        ("t5", {"safe": False}),
        ("t5", {"target_modules": "all-linear", "use_rslora": True, "lora_alpha": 6}),
        ("t5", {"rank_pattern": {"q": 2, r"^decoder\..*\.v": 7}, "alpha_pattern": {"EncDecAttention.q": 20}}),
        ("t5", {"target_modules": ["q", "lm_head", "shared", "relative_attention_bias"]}),
        ("t5", {"modules_to_save": ["lm_head", "layer_norm"]}),
        ("t5", {"modules_to_save": ["shared"], "added_tokens": 3}),
        ("mt5", {"target_modules": ["q", "wi_0", "embed_tokens"], "use_dora": True}),
        ("mt5", {"target_modules": ["q"], "added_tokens": 3}),
        ("marian", {"target_modules": ATTENTION, "bias": "all"}),
        ("marian", {"target_modules": ["fc1", "out_proj"], "lora_bias": True, "lora_alpha": 3}),
        ("marian", {"target_modules": ATTENTION, "use_dora": True, "added_tokens": 2}),
        ("nllb", {"target_modules": [*ATTENTION, "embed_tokens", "lm_head"], "added_tokens": 2}),
        (
            "nllb",
            {"target_modules": ATTENTION, "modules_to_save": ["embed_tokens", "lm_head"], "added_tokens": 2},
        ),
    ],
)
def test_the_merged_logits_are_pefts(bases, tmp_path, caplog, base, settings):
    caplog.set_level("INFO", "seqedge")
    model = write_adapter(bases[base], tmp_path / "adapter", **settings)
    bundle = seqedge.export(tmp_path / "adapter", tmp_path / "bundle")
    assert "The logits match PyTorch's." in caplog.text
    assert difference(bundle, model) < 1e-3
    with model.disable_adapter():
        assert difference(bundle, model) > 0.01


def test_merging_needs_neither_pytorch_nor_peft(saved_adapter, tmp_path):
    script = "import sys; sys.modules.update(torch=None, peft=None, transformers=None)\n"
    script += "import seqedge; seqedge.export(*sys.argv[1:])"
    subprocess.run([sys.executable, "-c", script, saved_adapter[0], tmp_path / "bundle"], check=True)
    assert difference(tmp_path / "bundle", saved_adapter[1]) < 1e-3


def test_a_base_that_was_saved_without_its_head_fits(tmp_path):
    base = tiny_families.bart(tmp_path / "base")
    transformers.BartModel.from_pretrained(base).save_pretrained(base)
    model = write_adapter(base, tmp_path / "adapter", target_modules=[*ATTENTION, "embed_tokens"])
    assert difference(seqedge.export(tmp_path / "adapter", tmp_path / "bundle"), model) < 1e-3


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"peft_type": "IA3"}, "peft_type to 'IA3'"),
        ({"init_lora_weights": "pissa_niter_4"}, "init_lora_weights to 'pissa_niter_4'"),
        ({"alora_invocation_tokens": [4]}, "alora_invocation_tokens"),
        ({"trainable_token_indices": [4]}, "trainable_token_indices"),
        ({"ensure_weight_tying": True}, "ensure_weight_tying"),
        ({"use_a_later_variant": True}, "use_a_later_variant"),
        ({"use_dora": True}, "disagree about .*lora_magnitude_vector"),
        ({"r": 8}, "doesn't fit encoder.block.0"),
        ({"alpha_pattern": {"(": 2}}, "alpha_pattern"),
        ({"base_model_name_or_path": None}, "doesn't name its base"),
        ({"base_model_name_or_path": "/content/drive/my t5"}, "my t5.*`base` names another"),
    ],
)
def test_what_is_not_merged_is_refused_by_name(adapter, tmp_path, changes, cause):
    tiny_models.edit_json(adapter / "adapter_config.json", **changes)
    with pytest.raises(CheckpointError, match=cause):
        seqedge.export(adapter, tmp_path / "bundle", offline=True)
    assert list(tmp_path.iterdir()) == [adapter]


def test_another_base_and_an_empty_adapter_are_refused(bases, adapter, tmp_path):
    with pytest.raises(CheckpointError, match="which its base lacks"):
        seqedge.export(adapter, tmp_path / "bundle", base=bases["marian"])
    (tmp_path / "bert").mkdir()
    (tmp_path / "bert" / "config.json").write_text('{"model_type": "bert"}')
    with pytest.raises(CheckpointError, match="adapter for a bert model isn't merged"):
        seqedge.export(adapter, tmp_path / "bundle", base=tmp_path / "bert")
    with pytest.raises(UsageError, match="`base` is for an adapter"):
        seqedge.export(bases["t5"], tmp_path / "bundle", base=bases["t5"])
    weights = load_file(adapter / "adapter_model.safetensors")
    save_file(
        {name: t for name, t in weights.items() if "lora" not in name}, adapter / "adapter_model.safetensors"
    )
    with pytest.raises(CheckpointError, match="holds no LoRA weights"):
        seqedge.export(adapter, tmp_path / "bundle")


def test_a_relative_base_is_found_above_the_adapter(bases, saved_adapter, adapter, tmp_path):
    shutil.copytree(bases["t5"], tmp_path / "models" / "mine")
    tiny_models.edit_json(adapter / "adapter_config.json", base_model_name_or_path="models/mine")
    bundle = seqedge.export(adapter, tmp_path / "bundle", check=False, offline=True)
    assert difference(bundle, saved_adapter[1]) < 1e-3


def test_an_adapter_beside_whole_weights_is_neither_ignored_nor_merged_twice(bases, saved_adapter, adapter):
    shutil.copytree(bases["t5"], adapter, dirs_exist_ok=True)
    with pytest.raises(CheckpointError, match="both an adapter and a whole model"):
        seqedge.export(adapter, adapter.with_name("bundle"))
    assert (
        difference(seqedge.export(adapter, adapter.with_name("bundle"), base=adapter), saved_adapter[1])
        < 1e-3
    )


def test_an_adapter_and_its_base_come_from_the_hub(bases, saved_adapter, adapter, tmp_path):
    tiny_models.edit_json(adapter / "adapter_config.json", base_model_name_or_path="lab/base")
    with serving(tmp_path) as hub:
        hub.publish("lab/base", bases["t5"], "apache-2.0")
        hub.publish("lab/adapter", adapter, "mit")
        done = seqedge_command("export", "lab/adapter", "-o", tmp_path / "bundle", "--no-check", env=hub.env)
    assert done.returncode == 0, done.stderr
    assert difference(tmp_path / "bundle", saved_adapter[1]) < 1e-3
    origin = json.loads((tmp_path / "bundle" / "manifest.json").read_text("utf-8"))["origin"]
    assert (origin["name"], origin["licence"]) == ("lab/adapter", "mit, apache-2.0")


def test_an_adapter_is_another_model_once_its_base_has_changed(bases, tmp_path):
    base = shutil.copytree(bases["marian"], tmp_path / "base")
    write_adapter(base, adapter := tmp_path / "adapter", target_modules=ATTENTION)
    bundle, identity = bundle_for(adapter), model_identity(adapter)
    assert (bundle_for(adapter), model_identity(adapter)) == (bundle, identity)
    weights = load_file(base / "model.safetensors")
    save_file(
        {name: 1.01 * tensor for name, tensor in weights.items()},
        base / "model.safetensors",
        {"format": "pt"},
    )
    assert bundle_for(adapter) != bundle and model_identity(adapter) != identity

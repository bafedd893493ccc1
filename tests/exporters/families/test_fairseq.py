"""The families that share BART's layout."""

import shutil

import numpy as np
import pytest
import tiny_families
import tiny_models
import torch
import transformers
from running import assert_short_error, raw_texts, seqedge_command
from safetensors.torch import load_file, save_file

import seqedge
from seqedge.exporters.families import bart, m2m_100, pegasus
from seqedge.runtime.errors import CheckpointError, LanguageError

TEXTS = tiny_models.sentences(24, 2, tiny_families.LONGEST)
STEPS = 180
REAL_CONFIGS = {
    "m2m_100": "m2m100_418M",
    "nllb": "nllb-200-distilled-600M",
    "mbart50": "mbart-large-50-many-to-many-mmt",
}


def from_english(bundle, beam, target, source="en"):
    results = seqedge.Translator(bundle).translate(TEXTS, source=source, target=target, beam=beam, raw=True)
    return [result.text for result in results]


def share_alike(first, second):
    return np.mean([ours == theirs for ours, theirs in zip(first, second, strict=True)])


def assert_learnt(outputs, wanted):
    """A model that repeats itself or never ends would hide faults."""
    assert len(set(outputs)) > 0.7 * len(outputs)
    assert max(len(output.split()) for output in outputs) < 12
    assert share_alike(outputs, wanted) > 0.1


def agreement(float32, folder):
    bundle = seqedge.quantize(
        float32, folder, calibration=tiny_models.sentences(400, 3, tiny_families.LONGEST)
    )
    return seqedge.inspect(bundle).loss.identical_tokens


def assert_matches_transformers(checkpoint, kind, bundle):
    for target, beam in (("de", 1), ("fr", 1), ("de", 4), ("fr", 4)):
        expected = tiny_families.generate(checkpoint, kind, TEXTS, beam, target)
        assert_learnt(expected, [tiny_families.translated(text, target) for text in TEXTS])
        assert from_english(bundle, beam, target) == expected


@pytest.fixture(scope="module", params=list(tiny_families.LANGUAGES))
def trained(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    checkpoint = tiny_families.multilingual(folder / "checkpoint", request.param, STEPS)
    return checkpoint, request.param, seqedge.export(checkpoint, folder / "float32")


@pytest.mark.slow
def test_multilingual_models_write_what_transformers_writes(trained):
    assert_matches_transformers(*trained)


@pytest.mark.slow
def test_multilingual_models_say_the_same_in_int8(trained, tmp_path):
    assert agreement(trained[2], tmp_path / "int8") > 0.95


def test_a_multilingual_model_must_be_told_both_languages(trained):
    translator = seqedge.Translator(trained[2])
    with pytest.raises(LanguageError, match="`source`"):
        translator.languages(target="de")
    with pytest.raises(LanguageError, match="`target`"):
        translator.languages(source="en")


def test_a_fine_tuned_pair_is_the_default(trained, tmp_path):
    original, kind, bundle = trained
    checkpoint = shutil.copytree(original, tmp_path / "checkpoint")
    english, _, french = tiny_families.LANGUAGES[kind]
    mark = tiny_families.language_id(transformers.AutoTokenizer.from_pretrained(checkpoint), french)
    key = "decoder_start_token_id" if kind == "mbart" else "forced_bos_token_id"
    tiny_models.edit_json(checkpoint / "generation_config.json", **{key: mark})
    tiny_models.edit_json(checkpoint / "tokenizer_config.json", src_lang=english)
    tuned = seqedge.export(checkpoint, tmp_path / "bundle", check=False)
    assert from_english(tuned, 1, None, None) == from_english(bundle, 1, "fr")
    assert from_english(tuned, 1, "de") == from_english(bundle, 1, "de")


def test_the_sentencepiece_model_alone_is_enough(trained, tmp_path):
    original, _, bundle = trained
    checkpoint = shutil.copytree(original, tmp_path / "checkpoint")
    (checkpoint / "tokenizer.json").unlink(missing_ok=True)
    older = seqedge.export(checkpoint, tmp_path / "bundle", check=False)
    assert from_english(older, 1, "fr") == from_english(bundle, 1, "fr")


@pytest.mark.parametrize("kind", REAL_CONFIGS)
@pytest.mark.slow
def test_small_models_of_the_published_configs(shared_data, tmp_path, kind):
    real = shared_data / "models" / REAL_CONFIGS[kind]
    checkpoint = tiny_families.multilingual(tmp_path / "checkpoint", kind, STEPS, real)
    assert_matches_transformers(checkpoint, kind, seqedge.export(checkpoint, tmp_path / "bundle"))


@pytest.mark.parametrize("build", [tiny_families.bart, tiny_families.pegasus, tiny_families.mt5])
@pytest.mark.slow
def test_models_without_languages_write_what_transformers_writes(tmp_path, build):
    checkpoint = build(tmp_path / "checkpoint", 130)
    bundle = seqedge.export(checkpoint, tmp_path / "bundle")
    for beam in (1, 4):
        expected = tiny_models.generate(checkpoint, TEXTS, beam)
        assert_learnt(expected, map(tiny_models.respelled, TEXTS))
        assert raw_texts(bundle, TEXTS, beam) == expected
    assert agreement(bundle, tmp_path / "int8") > 0.95


@pytest.mark.parametrize(
    ("build", "family", "name"),
    [
        (tiny_families.bart, bart, "learned_positions"),
        (tiny_families.pegasus, pegasus, "sinusoidal_positions"),
        (lambda folder: tiny_families.multilingual(folder, "nllb"), m2m_100, "_sinusoids"),
    ],
)
def test_positions_that_are_off_by_one_fail_the_check(tmp_path, monkeypatch, build, family, name):
    checkpoint, right = build(tmp_path / "checkpoint"), getattr(family, name)
    monkeypatch.setattr(family, name, lambda *arguments: np.roll(right(*arguments), 1, axis=0))
    with pytest.raises(CheckpointError, match="doesn't match PyTorch"):
        seqedge.export(checkpoint, tmp_path / "bundle")
    assert list(tmp_path.iterdir()) == [checkpoint]


@pytest.mark.parametrize(
    "rename",
    [
        lambda name: name.removeprefix("model."),
        lambda name: name.replace("model.shared", "model.decoder.embed_tokens"),
        lambda name: name.replace("model.shared", "lm_head"),
    ],
)
def test_weights_are_found_under_each_name_that_they_are_saved_by(tmp_path, rename):
    checkpoint = tiny_families.bart(tmp_path / "checkpoint")
    expected = (seqedge.export(checkpoint, tmp_path / "usual") / "weights.bin").read_bytes()
    weights = load_file(checkpoint / "model.safetensors") | {"model.encoder.version": torch.ones(1)}
    save_file(
        {rename(name): t.clone() for name, t in weights.items()}, checkpoint / "renamed", {"format": "pt"}
    )
    (checkpoint / "renamed").replace(checkpoint / "model.safetensors")
    assert (
        seqedge.export(checkpoint, tmp_path / "other", check=False) / "weights.bin"
    ).read_bytes() == expected


@pytest.mark.slow
def test_the_command_line_lists_a_model_s_languages(tmp_path):
    bundle = seqedge.export(tiny_families.multilingual(tmp_path / "checkpoint", "nllb"), tmp_path / "bundle")
    assert "any two of ace_Arab, ace_Latn" in seqedge_command("inspect", bundle).stdout
    done = seqedge_command("translate", "cat", "-m", bundle, "--from", "en", "--to", "fi")
    assert_short_error(done, "19 languages, which `seqedge inspect` lists")


@pytest.mark.large
def test_bart_large_cnn_summarizes_as_transformers_does(tmp_path):
    model = "facebook/bart-large-cnn"
    texts = [
        "The town council voted on Tuesday to close the old bridge for repairs. Engineers saw cracks in two "
        "of its piers last month, and said that heavy lorries had made them worse. The work will take a year "
        "and cost four million pounds. Shopkeepers on the north bank fear that they will lose customers. "
        "A ferry will run every twenty minutes while the bridge is closed, and will be free for residents.",
        "A team of researchers has found a new species of frog in the mountains of Peru. It is smaller "
        "than a thumbnail and lives among fallen leaves. Its forest is shrinking because of farming, and the "
        "team has asked the government to protect the area.",
    ]
    bundle = seqedge.export(model, tmp_path / "bundle")
    for beam in (1, 4):
        assert raw_texts(bundle, texts, beam) == tiny_models.generate(model, texts, beam, max_new_tokens=141)

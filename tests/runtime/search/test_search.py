"""Search and its rules against Transformers, on a model that is unsure enough for them to matter."""

import shutil

import pytest
import tiny_models
import torch
import transformers

import seqedge
from seqedge.runtime.models.direction import direction_of
from seqedge.runtime.models.seq2seq import Model
from seqedge.runtime.options import SearchOptions
from seqedge.runtime.search.planning import plain_job

TEXTS = tiny_models.sentences(12, seed=4)


def tokens_of_both(checkpoint, bundle, beam):
    model, reference = Model(bundle), transformers.MarianMTModel.from_pretrained(checkpoint)
    prompts = [direction_of(model).prompt(text) for text in TEXTS]
    job = plain_job(model.manifest.spec, prompts, beam)
    ours, theirs = model.engine.run(job), []
    for source in job.sources:
        limit = 3 * len(source) + 16 + model.manifest.generation.min_new_tokens
        theirs.append(
            tuple(
                reference.generate(torch.tensor([source]), num_beams=beam, max_new_tokens=limit)[
                    0, 1:
                ].tolist()
            )
        )
    return ours, theirs


@pytest.mark.parametrize("beam", [1, 4])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"length_penalty": 2.0, "early_stopping": True},
        {"length_penalty": 0.5, "early_stopping": "never"},
        {"min_length": 9, "no_repeat_ngram_size": 2},
        {"no_repeat_ngram_size": 1},
        {"repetition_penalty": 1.7},
        {"repetition_penalty": 0.6},
        {"forced_bos_token_id": 5, "begin_suppress_tokens": [0, *range(30, 45)]},
        {"suppress_tokens": list(range(20, 38)), "renormalize_logits": True},
        {"bad_words_ids": [[first, second] for first in range(20, 45) for second in range(20, 45, 3)]},
        {"suppress_tokens": [0], "forced_eos_token_id": None},
        {"eos_token_id": [0, 33]},
    ],
    ids=lambda settings: "-".join(settings) or "defaults",
)
@pytest.mark.slow
def test_follows_the_generation_config_as_transformers_does(unsure, tmp_path, settings, beam):
    checkpoint = shutil.copytree(unsure, tmp_path / "checkpoint")
    tiny_models.edit_json(checkpoint / "generation_config.json", **settings)
    ours, theirs = tokens_of_both(
        checkpoint, seqedge.export(checkpoint, tmp_path / "bundle", check=False), beam
    )
    assert [result.tokens for result in ours] == theirs
    assert len(set(theirs)) > 1


@pytest.mark.parametrize("beam", [1, 3])
def test_the_score_is_the_outputs_log_probability(unsure, tmp_path, beam):
    model = Model(seqedge.export(unsure, tmp_path / "bundle", check=False))
    prompt = direction_of(model).prompt(TEXTS[0])
    (result,) = model.engine.run(plain_job(model.manifest.spec, [prompt], beam))
    source = prompt.source
    loss = transformers.MarianMTModel.from_pretrained(unsure)(
        torch.tensor([source]), labels=torch.tensor([result.tokens])
    ).loss
    assert result.log_probability == pytest.approx(-loss.item() * len(result.tokens), abs=1e-3)


@pytest.mark.parametrize("beam", [1, 4])
@pytest.mark.parametrize("forced_end", [0, None])
def test_the_length_limit_grows_with_the_source_and_is_reported(unsure, tmp_path, beam, forced_end):
    checkpoint = shutil.copytree(unsure, tmp_path / "checkpoint")
    tiny_models.edit_json(
        checkpoint / "generation_config.json", suppress_tokens=[0], forced_eos_token_id=forced_end
    )
    bundle = seqedge.export(checkpoint, tmp_path / "bundle", check=False)
    results = direction_of(Model(bundle)).generate(["cat", "cat " * 10, "cat " * 30], SearchOptions(beam))
    assert [(result.target_tokens, result.reached_limit) for result in results] == [
        (22, True),
        (49, True),
        (64, True),
    ]

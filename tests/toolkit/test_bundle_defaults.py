"""What a bundle stores about its search, and translating tokens."""

import pytest
import tiny_models
import torch
import transformers
from handwritten import Luong
from own_models import LONGEST, SIDES, WORDS, lines, shaken
from running import raw_texts

import seqedge
from seqedge.modules import Vocabulary, export_module
from seqedge.runtime.results import Markup

TEXTS = tiny_models.sentences(8, seed=2)


def texts(translator, sources, **options):
    return [result.text for result in translator.translate(sources, **options)]


def own_model(folder, **options):
    torch.manual_seed(0)
    return export_module(shaken(Luong()), folder, **SIDES | {"max_length": LONGEST} | options)


def test_a_stored_beam_is_the_default_and_survives_quantizing(tmp_path):
    bundle = seqedge.quantize(
        own_model(tmp_path / "float32", beam=1), tmp_path / "int8", calibration=lines(20)
    )
    translator = seqedge.Translator(bundle)
    greedy, wide = (texts(translator, lines(), raw=True, beam=beam) for beam in (1, 4))
    assert texts(translator, lines(), raw=True) == greedy != wide
    assert seqedge.inspect(bundle).format_version == 4


def test_a_stored_raw_is_for_plain_text_and_gives_way_to_the_caller(
    marian_checkpoint, marian_float32, tmp_path
):
    translator = seqedge.Translator(seqedge.export(marian_checkpoint, tmp_path, raw=True))
    text = "red cat {count}"
    assert texts(translator, text) == raw_texts(marian_float32, [text], beam=4)
    assert "{count}" not in texts(translator, text)[0]
    assert "{count}" in texts(translator, text, raw=False)[0]
    assert "Hund" in texts(translator, "red cat", glossary={"cat": "Hund"})[0]
    assert Markup(0, "alone") in translator.translate_marked([("red cat ", Markup(0, "alone"))])[0].parts
    assert seqedge.inspect(marian_float32).format_version == 3


def test_a_checkpoints_own_beam_is_named(tmp_path, caplog):
    checkpoint = tiny_models.marian(tmp_path / "checkpoint")
    tiny_models.edit_json(checkpoint / "generation_config.json", num_beams=6)
    with caplog.at_level("INFO", "seqedge"):
        seqedge.export(checkpoint, tmp_path / "stored", beam=6, check=False)
        assert "num_beams" not in caplog.text
        seqedge.export(checkpoint, tmp_path / "bundle", check=False)
    assert "sets num_beams to 6" in caplog.text


@pytest.mark.parametrize("languages", [(None, None), ("de", "en")])
def test_a_self_trained_model_writes_by_default_what_it_writes_raw(languages, tmp_path):
    sides = {
        role: Vocabulary(WORDS, split="words", start=start, end="</s>", language=language)
        for role, start, language in zip(("source", "target"), (None, "<s>"), languages, strict=True)
    }
    translator = seqedge.Translator(own_model(tmp_path, **sides))
    sources = [*lines(), "ba zu de", "ba 12 de"]
    assert texts(translator, sources, source=languages[0]) == texts(translator, sources, raw=True)
    (kept,) = texts(translator, "ba de {count} fi", source=languages[0])
    assert kept == " {count} ".join(texts(translator, ["ba de", "fi"], raw=True))


def test_a_model_without_languages_is_given_numbers_and_symbols(tmp_path):
    source = Vocabulary([*WORDS[:5], *"0123456789-+*:/ "], split="characters", end="</s>")
    translator = seqedge.Translator(own_model(tmp_path, source=source))
    sources = ["421", "2020-01-05", "3+4*5", "12:30"]
    assert texts(translator, sources) == texts(translator, sources, raw=True) != sources


def test_tokens_and_ids_go_in_and_come_out_as_in_transformers(marian_checkpoint, marian_float32):
    tokenizer = transformers.AutoTokenizer.from_pretrained(marian_checkpoint)
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(marian_checkpoint)
    ids = tokenizer(TEXTS).input_ids
    expected = [
        tuple(model.generate(torch.tensor([row]), num_beams=4, max_new_tokens=60)[0, 1:].tolist())
        for row in ids
    ]
    translator = seqedge.Translator(marian_float32)
    results = translator.translate_tokens(ids)
    assert [result.ids for result in results] == expected
    assert [list(result.tokens) for result in results] == list(map(tokenizer.convert_ids_to_tokens, expected))
    assert translator.translate_tokens(map(tokenizer.convert_ids_to_tokens, ids)) == results
    (listed,) = translator.translate_tokens(ids[:1], decoding=seqedge.Decoding(n_best=3))
    assert len({listed.ids, *(other.ids for other in listed.runners_up)}) == 3


@pytest.mark.parametrize("sources", [["red cat"], [[]], [[10**6]], [[-1]], [[1.5]], [3, 4]])
def test_what_is_no_list_of_tokens_is_refused(sources, marian_float32):
    with pytest.raises(seqedge.SeqedgeError, match="token"):
        seqedge.Translator(marian_float32).translate_tokens(sources)

"""Architectures of Transformers that have no family here, and the relatives of T5 that have."""

import json

import pytest
import tiny_families
import tiny_models
import tokenizers
import torch
import transformers
from own_models import kind_of
from running import raw_texts

import seqedge

pytestmark = pytest.mark.slow

TEXTS = tiny_models.sentences(10, seed=2, longest=3)
BART = tiny_families.SMALL | {"init_std": 0.15, "d_model": 32, "decoder_layers": 1, "vocab_size": 360}
BART |= {"pad_token_id": 1, "bos_token_id": 0, "eos_token_id": 2, "decoder_start_token_id": 2}
T5 = {"d_model": 32, "d_kv": 8, "d_ff": 64, "num_layers": 2, "num_heads": 4, "dropout_rate": 0.0}
T5 |= {"vocab_size": 72, "decoder_start_token_id": 0}


def byte_pairs(folder, kind):
    cutter = tokenizers.ByteLevelBPETokenizer()
    special = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    cutter.train_from_iterator(
        tiny_models.sentences(300, 0), 350, special_tokens=special, show_progress=False
    )
    cutter.save_model(str(folder))
    name_tokenizer(folder, kind)


def pieces(folder, kind, file="spiece.model", **settings):
    ids = (
        {"pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1}
        if file == "spiece.model"
        else {"model_type": "bpe"}
    )
    (folder / file).write_bytes(tiny_models.piece_model(64 if file == "spiece.model" else 120, **ids))
    name_tokenizer(folder, kind, **settings)
    getattr(transformers, f"{kind}Tokenizer").from_pretrained(folder).save_pretrained(folder)


def name_tokenizer(folder, kind, **settings):
    (folder / "tokenizer_config.json").write_text(
        json.dumps({"tokenizer_class": f"{kind}Tokenizer", **settings})
    )


def umt5(folder):
    pieces(folder, "T5", extra_ids=2)
    return transformers.UMT5Config(**T5)


def byt5(folder):
    name_tokenizer(folder, "ByT5")
    return transformers.T5Config(**T5 | {"vocab_size": 384, "feed_forward_proj": "gated-gelu"})


def longt5(folder):
    pieces(folder, "T5", extra_ids=2)
    local = {"local_radius": 3, "global_block_size": 4, "encoder_attention_type": "transient-global"}
    return transformers.LongT5Config(**T5, **local, n_positions=64)


def blenderbot(folder):
    byte_pairs(folder, "Blenderbot")
    return transformers.BlenderbotConfig(**BART)


def mvp(folder):
    byte_pairs(folder, "Mvp")
    return transformers.MvpConfig(**BART, use_prompt=True, prompt_length=3, prompt_mid_dim=8)


def led(folder):
    byte_pairs(folder, "LED")
    lengths = {f"max_{side}_position_embeddings": 64 for side in ("encoder", "decoder")}
    return transformers.LEDConfig(**BART, **lengths, attention_window=4)


def fsmt(folder):
    byte_pairs(folder, "Roberta")  # its own needs Moses, which no bundle holds
    sizes = {key: value for key, value in BART.items() if key != "vocab_size"}
    return transformers.FSMTConfig(
        langs=["en", "de"], src_vocab_size=360, tgt_vocab_size=360, **sizes, num_beams=1
    )


def plbart(folder):
    pieces(folder, "PLBart", "sentencepiece.bpe.model", src_lang="java", tgt_lang="python")
    return transformers.PLBartConfig(**BART | {"vocab_size": 125})


def pegasus_x(folder):
    pieces(folder, "Pegasus")
    ids = {"vocab_size": 170, "pad_token_id": 0, "eos_token_id": 1, "decoder_start_token_id": 0}
    return transformers.PegasusXConfig(**BART | ids, block_size=4, num_global_tokens=2)


def bert_to_bert(folder):
    (folder / "vocab.txt").write_text(
        "\n".join(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *tiny_models.WORDS])
    )
    name_tokenizer(folder, "Bert")
    sizes = {"vocab_size": 21, "hidden_size": 32, "intermediate_size": 64, "max_position_embeddings": 64}
    sides = (
        transformers.BertConfig(**sizes, num_hidden_layers=1, num_attention_heads=4, initializer_range=0.1)
        for _ in range(2)
    )
    ids = {"decoder_start_token_id": 2, "eos_token_id": 3, "pad_token_id": 0}
    return transformers.EncoderDecoderConfig.from_encoder_decoder_configs(*sides, **ids)


def checkpoint_of(config, folder, steps=100):
    torch.manual_seed(0)
    model = transformers.AutoModelForSeq2SeqLM.from_config(config)
    config.save_pretrained(folder)
    if steps:
        tokenizer, sources = (
            transformers.AutoTokenizer.from_pretrained(folder),
            tiny_models.sentences(16 * steps, 1, 3),
        )
        tiny_models.train(model, tokenizer, sources, tiny_models.respelled, batch=16)
    return tiny_models.finish(model, folder, steps=0, disturb=False)


@pytest.mark.parametrize(
    ("architecture", "kind"),
    [
        *((built, "seq2seq") for built in (umt5, byt5, blenderbot, plbart, fsmt)),
        *((rewritten, "traced") for rewritten in (mvp, pegasus_x, bert_to_bert, longt5, led)),
    ],
)
def test_it_writes_what_transformers_writes(architecture, kind, tmp_path):
    checkpoint = checkpoint_of(architecture(tmp_path), tmp_path)
    bundle = seqedge.export(checkpoint, tmp_path / "bundle")
    assert kind_of(bundle) == kind
    for beam in (1, 4):
        expected = [
            tiny_models.generate(checkpoint, [text], beam, max_new_tokens=20)[0] for text in TEXTS[:6]
        ]
        assert len(set(expected)) > 1
        results = seqedge.Translator(bundle).translate(
            TEXTS[:6], raw=True, beam=beam, decoding=seqedge.Decoding(max_length=20)
        )
        assert [result.text for result in results] == expected


def test_seamless_is_told_its_languages(tmp_path):
    languages = ["__eng__", "__deu__", "__fra__"]
    pieces(tmp_path, "SeamlessM4T", "sentencepiece.bpe.model", additional_special_tokens=languages)
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path, src_lang="eng", tgt_lang="deu")
    tokenizer.save_pretrained(tmp_path)
    sizes = {key: value for key, value in BART.items() if key.startswith(("encoder_", "decoder_", "max_"))}
    config = transformers.SeamlessM4Tv2Config(
        **sizes | {"decoder_start_token_id": 3},
        hidden_size=32,
        vocab_size=len(tokenizer),
        initializer_range=0.1,
    )
    torch.manual_seed(0)
    model = transformers.AutoModelForSeq2SeqLM.from_config(config)

    def batch(texts):
        inputs = tokenizer(
            texts, text_target=list(map(tiny_models.respelled, texts)), padding=True, return_tensors="pt"
        )
        labels = inputs["labels"][:, 1:]  # without the start token
        return {**inputs, "labels": labels.masked_fill(labels == tokenizer.pad_token_id, -100)}

    tiny_models.fit(model, batch, tiny_models.sentences(32 * 120, 1, 3))
    model.generation_config.text_decoder_lang_to_code_id = {
        name.strip("_"): tokenizer.convert_tokens_to_ids(name) for name in languages
    }
    model.eval().save_pretrained(tmp_path)
    translator = seqedge.Translator(seqedge.export(tmp_path, tmp_path / "bundle"))
    inputs = tokenizer(TEXTS, padding=True, return_tensors="pt")
    for beam in (1, 4):
        ids = model.generate(**inputs, tgt_lang="deu", num_beams=beam, max_new_tokens=40)
        expected = tokenizer.batch_decode(ids, skip_special_tokens=True)
        assert len(set(expected)) > 1
        results = translator.translate(TEXTS, source="en", target="de", raw=True, beam=beam)
        assert [result.text for result in results] == expected


def test_byt5_reads_any_text_as_transformers_does(tmp_path):
    checkpoint = checkpoint_of(byt5(tmp_path), tmp_path, steps=0)
    ours = tokenizers.Tokenizer.from_file(
        str(seqedge.export(checkpoint, tmp_path / "bundle") / "tokenizer.json")
    )
    theirs = transformers.AutoTokenizer.from_pretrained(checkpoint)
    for text in ("Grüße,  世界 🙂\t\x00\xad", " a <extra_id_3> b", "".join(map(chr, range(1, 700)))):
        assert ours.encode(text).ids == theirs(text).input_ids
    assert ours.decode([100, 0xC3 + 3, 101]) == theirs.decode([100, 0xC3 + 3, 101]) == "ab"


def test_umt5_keeps_each_layers_own_positions_in_int8_and_on_a_gpu(tmp_path, fake_gpu):
    bundle = seqedge.export(checkpoint_of(umt5(tmp_path), tmp_path), tmp_path / "bundle")
    assert raw_texts(bundle, TEXTS, device="cuda") == raw_texts(bundle, TEXTS)
    small = seqedge.quantize(
        bundle, tmp_path / "int8", calibration=tiny_models.sentences(60, 3), reproducible=True
    )
    assert seqedge.inspect(small).loss.identical_tokens > 0.9


def test_an_operation_without_a_graph_is_named_with_the_way_out(tmp_path):
    pieces(tmp_path, "T5", extra_ids=2)
    sparse = {
        "num_experts": 2,
        "num_sparse_encoder_layers": 1,
        "num_sparse_decoder_layers": 1,
        "n_positions": 16,
    }
    checkpoint_of(
        transformers.SwitchTransformersConfig(**T5, num_decoder_layers=2, **sparse), tmp_path, steps=0
    )
    with pytest.raises(
        seqedge.SeqedgeError, match=r"at modeling_switch_transformers.py:\d+, (.|\n)*\[optimum\]"
    ):
        seqedge.export(tmp_path, tmp_path / "bundle")
    assert not list(tmp_path.glob(".seqedge*"))

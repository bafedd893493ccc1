"""Small checkpoints of the BART-like and multilingual families, trained as those in tiny_models are."""

import json
import random

import sentencepiece
import tiny_models
import tokenizers
import torch
import transformers
from transformers.models.m2m_100.tokenization_m2m_100 import FAIRSEQ_LANGUAGE_CODES

SMALL = {"d_model": 64, "max_position_embeddings": 64, "init_std": 0.08}
for side in ("encoder", "decoder"):
    SMALL |= {
        f"{side}_layers": 2,
        f"{side}_attention_heads": 4,
        f"{side}_ffn_dim": 128,
        f"{side}_layerdrop": 0.0,
    }
SMALL |= {"dropout": 0.0, "attention_dropout": 0.0}

# English, German and French, as each tokenizer names them.
LANGUAGES = {
    "m2m_100": ("en", "de", "fr"),
    "nllb": ("eng_Latn", "deu_Latn", "fra_Latn"),
    "mbart": ("en_XX", "de_DE", "fr_XX"),
    "mbart50": ("en_XX", "de_DE", "fr_XX"),
}
NLLB_LANGUAGES = """
    ace_Arab ace_Latn arb_Arab arz_Arab azb_Arab azj_Latn deu_Latn eng_Latn fra_Latn nno_Latn nob_Latn
    prs_Arab pes_Arab srp_Cyrl swh_Latn kor_Hang yue_Hant zho_Hans zho_Hant
""".split()  # noqa: SIM905
LONGEST = 4  # words; two targets take longer to learn than one
_CLASSES = {"m2m_100": "M2M100", "nllb": "Nllb", "mbart": "MBart", "mbart50": "MBart50"}


def translated(sentence, target):
    """The toy task for several targets: "French" is "German" respelled once more."""
    once = tiny_models.respelled(sentence)
    return once if target == "de" else tiny_models.respelled(once)


def write_tokenizer(folder, kind, **settings):
    """Only the files that such a checkpoint can't do without."""
    folder.mkdir(parents=True, exist_ok=True)
    merged = kind in ("m2m_100", "nllb")
    data = tiny_models.piece_model(**{"model_type": "bpe", "vocab_size": 120} if merged else {})
    (folder / "sentencepiece.bpe.model").write_bytes(data)
    settings["tokenizer_class"] = f"{_CLASSES[kind]}Tokenizer"
    cutter = sentencepiece.SentencePieceProcessor(model_proto=data)
    if kind == "nllb":
        added = enumerate([*NLLB_LANGUAGES, "<mask>"], len(cutter) + 1)
        settings["added_tokens_decoder"] = {
            index: {"content": name, "special": True} for index, name in added
        }
        settings["additional_special_tokens"] = NLLB_LANGUAGES
    elif kind == "m2m_100":
        settings["additional_special_tokens"] = [f"__{name}__" for name in FAIRSEQ_LANGUAGE_CODES["m2m100"]]
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    if kind == "m2m_100":
        pieces = ["<s>", "<pad>", "</s>", "<unk>", *map(cutter.id_to_piece, range(len(cutter) - 1, 2, -1))]
        (folder / "vocab.json").write_text(json.dumps({piece: index for index, piece in enumerate(pieces)}))
    tokenizer = getattr(transformers, settings["tokenizer_class"]).from_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return tokenizer


def language_id(tokenizer, name):
    return tokenizer.convert_tokens_to_ids(name if "_" in name else f"__{name}__")


def multilingual(folder, kind, steps=0, real=None, **changes):
    """`real` is a folder with a published model's configs, which are kept but for the sizes."""
    tokenizer = write_tokenizer(folder, kind)
    settings = SMALL | {"vocab_size": 240} | changes
    if real:
        config = transformers.AutoConfig.from_pretrained(real, **settings, dtype="float32")
    elif kind.startswith("mbart"):
        start = {"decoder_start_token_id": 2} if kind == "mbart50" else {}
        config = transformers.MBartConfig(**settings, **start, scale_embedding=True)
    else:
        config = transformers.M2M100Config(**settings)
    model = _model(config)
    if real:
        model.generation_config = transformers.GenerationConfig.from_pretrained(real)
    english, *others = LANGUAGES[kind]
    chooser = random.Random(0)

    def batch(texts):
        tokenizer.src_lang, labels = english, []
        for text in texts:
            target, name = chooser.choice(list(zip(("de", "fr"), others, strict=True)))
            ids = tokenizer(translated(text, target), add_special_tokens=False).input_ids
            mark = language_id(tokenizer, name)
            labels.append(torch.tensor([*ids, 2, mark] if kind == "mbart" else [mark, *ids, 2]))
        inputs = tokenizer(texts, padding=True, return_tensors="pt")
        return {**inputs, "labels": torch.nn.utils.rnn.pad_sequence(labels, True, -100)}

    if steps:
        tiny_models.fit(model, batch, tiny_models.sentences(32 * steps, 1, LONGEST))
    return tiny_models.finish(model, folder, 0, disturb=not steps)


def generate(checkpoint, kind, texts, beam, target):
    """Transformers' output from English, asked for as each model card says."""
    english, german, french = LANGUAGES[kind]
    tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoint, src_lang=english)
    key = "decoder_start_token_id" if kind == "mbart" else "forced_bos_token_id"
    mark = language_id(tokenizer, german if target == "de" else french)
    return tiny_models.generate(checkpoint, texts, beam, tokenizer, **{key: mark})


def bart(folder, steps=0, model_type="bart", **changes):
    folder.mkdir(parents=True, exist_ok=True)
    cutter = tokenizers.ByteLevelBPETokenizer()
    special = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    cutter.train_from_iterator(
        tiny_models.sentences(300, 0), 360, special_tokens=special, show_progress=False
    )
    cutter.save_model(str(folder))
    settings = SMALL | {"vocab_size": 360} | changes
    model = _model(transformers.AutoConfig.for_model(model_type, **settings))
    model.generation_config.forced_bos_token_id = 0
    return tiny_models.finish(model, folder, steps)


def pegasus(folder, steps=0, **changes):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "spiece.model").write_bytes(tiny_models.piece_model(pad_id=0, eos_id=1, unk_id=2, bos_id=-1))
    settings = SMALL | {"vocab_size": 170, "scale_embedding": True, "activation_function": "relu"}
    return tiny_models.finish(_model(transformers.PegasusConfig(**settings | changes)), folder, steps)


def mt5(folder, steps=0):
    """With an output layer of its own, as the published ones have."""
    tiny_models.t5(folder)
    settings = {"d_model": 64, "d_kv": 16, "d_ff": 128, "num_layers": 2, "num_heads": 4, "dropout_rate": 0.0}
    model = _model(transformers.MT5Config(**settings, vocab_size=72))
    model.lm_head.weight = torch.nn.Parameter(0.1 * torch.randn(72, 64))
    return tiny_models.finish(model, folder, steps)


def _model(config):
    torch.manual_seed(0)
    model = transformers.AutoModelForSeq2SeqLM.from_config(config)
    if hasattr(model, "final_logits_bias"):
        model.final_logits_bias.normal_(std=0.5)
    return model

"""Small random checkpoints of the text encoders and of the models that read pictures."""

import json
import string

import tiny_models
import torch
import transformers
from tokenizers.pre_tokenizers import ByteLevel

WINDOW = 32
ENTITY_LABELS = ["O", "B-PER", "I-PER", "B-LOC", "I-LOC"]
_LAYERS = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4, "intermediate_size": 128}
_VIT = _LAYERS | {"image_size": 32, "patch_size": 8}


def text_encoder(folder, family, head, **changes):
    """`family` and `head` make the name of a class, such as Bert and ForMaskedLM."""
    folder.mkdir(parents=True, exist_ok=True)
    settings = {"max_position_embeddings": WINDOW}
    if family == "Roberta":
        settings |= {
            "vocab_size": _write_byte_pairs(folder),
            "max_position_embeddings": WINDOW + 2,
            "type_vocab_size": 1,
        }
        mask = {"__type": "AddedToken", "content": "<mask>", "lstrip": True}
        (folder / "tokenizer_config.json").write_text(json.dumps({"mask_token": mask}))
    elif family == "Albert":
        marks = {
            "control_symbols": ["[CLS]", "[SEP]", "[MASK]"],
            "pad_id": 0,
            "unk_id": 1,
            "bos_id": -1,
            "eos_id": -1,
        }
        (folder / "spiece.model").write_bytes(tiny_models.piece_model(**marks))
        settings |= {"vocab_size": 64, "embedding_size": 16}
    else:
        letters = string.ascii_lowercase + string.digits
        special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
        pieces = [*special, *tiny_models.WORDS, *letters, *".,?", *(f"##{letter}" for letter in letters)]
        (folder / "vocab.txt").write_text("\n".join(pieces) + "\n")
        settings["vocab_size"] = len(pieces)
    settings |= (
        {"dim": 64, "n_layers": 2, "n_heads": 4, "hidden_dim": 128} if family == "DistilBert" else _LAYERS
    )
    config = getattr(transformers, f"{family}Config")(**settings | changes)
    return _save(lambda: getattr(transformers, family + head)(config), folder)


def sentence_model(folder, mode, normalize):
    text_encoder(folder, "Bert", "Model")
    modules = {"Transformer": "", "Pooling": "1_Pooling"} | (
        {"Normalize": "2_Normalize"} if normalize else {}
    )
    listed = [
        {"type": f"sentence_transformers.models.{kind}", "path": path} for kind, path in modules.items()
    ]
    (folder / "modules.json").write_text(json.dumps(listed))
    (folder / "1_Pooling").mkdir()
    flags = {f"pooling_mode_{name}": name == mode for name in ("cls_token", "mean_tokens", "max_tokens")}
    (folder / "1_Pooling" / "config.json").write_text(json.dumps(flags))
    return folder


def image_classifier(folder, **processor):
    config = transformers.ViTConfig(**_VIT, num_labels=7)
    _save(lambda: transformers.ViTForImageClassification(config), folder)
    _write_image_processor(folder, **processor)
    return folder


def image_to_text(folder, decoder, width=64):
    """`decoder` is gpt2 or trocr. A `width` other than the encoder's puts a product between the two."""
    folder.mkdir(parents=True, exist_ok=True)
    shared = {
        "vocab_size": _write_byte_pairs(folder),
        "bos_token_id": 0,
        "pad_token_id": 1,
        "eos_token_id": 2,
    }
    if decoder == "gpt2":
        text = transformers.GPT2Config(n_embd=width, n_layer=2, n_head=4, n_positions=WINDOW, **shared)
    else:
        sizes = {"decoder_layers": 2, "decoder_attention_heads": 4, "decoder_ffn_dim": 128}
        text = transformers.TrOCRConfig(
            d_model=width, cross_attention_hidden_size=64, max_position_embeddings=WINDOW, **sizes, **shared
        )
    vision = transformers.ViTConfig(**_VIT, qkv_bias=decoder == "gpt2")
    config = transformers.VisionEncoderDecoderConfig.from_encoder_decoder_configs(vision, text)
    config.decoder_start_token_id, config.pad_token_id, config.eos_token_id = 0, 1, 2
    _save(lambda: transformers.VisionEncoderDecoderModel(config), folder)
    _write_image_processor(folder)
    return folder


def _write_image_processor(folder, **changes):
    settings = {"image_processor_type": "ViTImageProcessor", "size": {"height": 32, "width": 32}}
    (folder / "preprocessor_config.json").write_text(json.dumps(settings | changes))


def _write_byte_pairs(folder):
    merges = [("Ġ", "c"), ("Ġc", "a"), ("Ġca", "t"), ("e", "e")]
    special = ["<s>", "<pad>", "</s>", "<unk>", "<mask>", "<|endoftext|>"]
    pieces = [*special, *sorted(ByteLevel.alphabet()), *map("".join, merges)]
    (folder / "vocab.json").write_text(json.dumps({piece: index for index, piece in enumerate(pieces)}))
    (folder / "merges.txt").write_text("#version: 0.2\n" + "".join(f"{a} {b}\n" for a, b in merges), "utf-8")
    return len(pieces)


def _save(make, folder):
    """Every weight is drawn anew, as a fresh model's biases are all alike and would hide a mix-up."""
    torch.manual_seed(0)
    model = make()
    with torch.no_grad():
        for weight in model.parameters():
            weight += torch.randn_like(weight) * 0.12
    model.save_pretrained(folder)
    return folder

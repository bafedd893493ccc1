"""Small checkpoints of each family, trained for seconds until their output follows their input and ends."""

import io
import json
import random
import zlib

import sentencepiece
import torch
import transformers

WORDS = "red blue green cat dog bird runs sleeps eats big small house tree river stone cloud".split()  # noqa: SIM905


def sentences(count, seed, longest=7):
    chooser = random.Random(seed)
    return [" ".join(chooser.choices(WORDS, k=chooser.randint(1, longest))) for _ in range(count)]


def respelled(sentence):
    """The toy task: each word becomes the next one in the list."""
    return " ".join(WORDS[(WORDS.index(word) + 1) % len(WORDS)] for word in sentence.split())


def piece_model(vocab_size=64, **options):
    data = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter([*sentences(300, 0), "translate English to German: French"]),
        model_writer=data,
        vocab_size=vocab_size,
        hard_vocab_limit=False,
        character_coverage=1.0,
        minloglevel=2,
        num_threads=1,
        **options,
    )
    return data.getvalue()


def marian(folder, steps=0, marks=(), languages=("eng", "deu"), **changes):
    folder.mkdir(parents=True, exist_ok=True)
    data = piece_model()
    cutter = sentencepiece.SentencePieceProcessor(model_proto=data)
    # Reversed, as Marian's vocabulary doesn't follow SentencePiece's numbering.
    pieces = [
        "</s>",
        "<unk>",
        *(cutter.id_to_piece(i) for i in range(len(cutter) - 1, 2, -1)),
        *marks,
        "<pad>",
    ]
    for name in ("source.spm", "target.spm"):
        (folder / name).write_bytes(data)
    (folder / "vocab.json").write_text(json.dumps({piece: index for index, piece in enumerate(pieces)}))
    tokenizer_config = {"source_lang": languages[0], "target_lang": languages[1], "model_max_length": 64}
    (folder / "tokenizer_config.json").write_text(json.dumps(tokenizer_config))
    pad = len(pieces) - 1
    sizes = {"layers": 2, "attention_heads": 4, "ffn_dim": 128}
    settings = {f"{side}_{key}": size for side in ("encoder", "decoder") for key, size in sizes.items()}
    settings |= {"d_model": 64, "vocab_size": len(pieces), "max_position_embeddings": 64, "dropout": 0.0}
    settings |= {"pad_token_id": pad, "decoder_start_token_id": pad, "init_std": 0.08}
    settings |= {"activation_function": "swish", "scale_embedding": True}
    torch.manual_seed(0)
    model = transformers.MarianMTModel(transformers.MarianConfig(**settings | changes))
    model.final_logits_bias.normal_(std=0.5)
    model.generation_config.bad_words_ids = [[pad]]
    return finish(model, folder, steps)


def t5(folder, steps=0, marks=(), **changes):
    folder.mkdir(parents=True, exist_ok=True)
    data = piece_model(pad_id=0, eos_id=1, unk_id=2, bos_id=-1, user_defined_symbols=list(marks))
    (folder / "spiece.model").write_bytes(data)
    (folder / "tokenizer_config.json").write_text(
        json.dumps({"extra_ids": 2, "tokenizer_class": "T5Tokenizer"})
    )
    settings = {"d_model": 64, "d_kv": 16, "d_ff": 128, "num_layers": 2, "num_heads": 4, "dropout_rate": 0.0}
    settings |= {"vocab_size": 72, "decoder_start_token_id": 0}
    torch.manual_seed(0)
    return finish(
        transformers.T5ForConditionalGeneration(transformers.T5Config(**settings | changes)), folder, steps
    )


def finish(model, folder, steps, disturb=True):
    """Trains on the toy task, and saves. With no steps, every weight is still made to matter."""
    model.config.save_pretrained(folder)
    if steps:
        train(model, transformers.AutoTokenizer.from_pretrained(folder), sentences(32 * steps, 1), respelled)
    elif disturb:
        with torch.no_grad():
            for parameter in model.parameters():
                if parameter.ndim == 1:
                    parameter += 0.2 * torch.randn_like(parameter)
    model.eval().save_pretrained(folder)
    return folder


def train(model, tokenizer, sources, task, batch=32):
    def inputs_for(texts):
        inputs = tokenizer(
            texts, text_target=[task(text) for text in texts], padding=True, return_tensors="pt"
        )
        inputs["labels"][inputs["labels"] == tokenizer.pad_token_id] = -100
        return inputs

    fit(model, inputs_for, sources, batch)


def fit(model, inputs_for, sources, batch=32):
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # faster at this size
    optimizer = torch.optim.Adam(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 4e-3, total_steps=len(sources) // batch)
    for start in range(0, len(sources), batch):
        model(**inputs_for(sources[start : start + batch])).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
    torch.set_num_threads(threads)


def generate(checkpoint, texts, beam, tokenizer=None, **settings):
    """Transformers' output for a padded batch: the outside truth."""
    tokenizer = tokenizer or transformers.AutoTokenizer.from_pretrained(checkpoint)
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(checkpoint, dtype=torch.float32)
    inputs = tokenizer(texts, padding=True, return_tensors="pt")
    ids = model.generate(**inputs, num_beams=beam, **{"max_new_tokens": 60} | settings)
    return tokenizer.batch_decode(ids, skip_special_tokens=True)


def edit_json(file, **changes):
    file.write_text(json.dumps(json.loads(file.read_text("utf-8")) | changes), "utf-8")


def zero_weights(bundle):
    """Makes a bundle wrong, but with the right checksums."""
    files = json.loads((bundle / "manifest.json").read_text())["files"]
    zeros = bytes(files["weights.bin"]["size"])
    (bundle / "weights.bin").write_bytes(zeros)
    files["weights.bin"]["crc32"] = zlib.crc32(zeros)
    edit_json(bundle / "manifest.json", files=files)

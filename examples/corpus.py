"""Parallel text to a tokenizer and batches of token ids."""

import random
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import torch
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, trainers
from torch.nn.utils.rnn import pad_sequence

from seqedge.io.lines import read_lines
from seqedge.modules import Vocabulary
from seqedge.runtime.errors import InputError

SPECIAL = ["<pad>", "<s>", "</s>", "<unk>", "<mask>"]
PAD, START, END, UNKNOWN, MASK = range(len(SPECIAL))
LARGEST_VOCABULARY = 5000
LONGEST = 256  # tokens in a line
BATCH_TOKENS = 1500

Pair = tuple[list[int], list[int]]


def read_pairs(source: Path, target: Path, encoding: str | None) -> list[tuple[str, str]]:
    sources, targets = read_lines(source, None, encoding), read_lines(target, None, encoding)
    if len(sources) != len(targets):
        raise InputError(
            f"{source} has {len(sources)} lines and {target} has {len(targets)}. "
            "Each line must stand opposite its translation."
        )
    return [(" ".join(a.split()), " ".join(b.split())) for a, b in zip(sources, targets, strict=True)]


def train_tokenizer(lines: list[str]) -> Tokenizer:
    """Whole words if they are few and recur, else pieces of words, and with little text just letters."""
    tokenizer = Tokenizer(models.BPE(unk_token=SPECIAL[UNKNOWN]))
    tokenizer.normalizer, tokenizer.decoder = normalizers.NFC(), decoders.Metaspace()
    tokenizer.pre_tokenizer = spaces = pre_tokenizers.Metaspace()
    plain = map(tokenizer.normalizer.normalize_str, lines)
    words = Counter(word for line in plain for word, _ in spaces.pre_tokenize_str(line))
    if len(words) <= min(LARGEST_VOCABULARY, words.total() / 4):
        # The letters are there to spell a word that training never saw.
        tokens = [*SPECIAL, *(word for word, _ in words.most_common()), *sorted(set().union(*words))]
        ids = {token: index for index, token in enumerate(dict.fromkeys(tokens))}
        tokenizer.model = models.BPE(ids, [], unk_token=SPECIAL[UNKNOWN], ignore_merges=True)
    else:
        size = min(LARGEST_VOCABULARY, words.total() // 64) if words.total() > 20_000 else 0
        tokenizer.pre_tokenizer = pre_tokenizers.Sequence([spaces, pre_tokenizers.Punctuation()])
        trainer = trainers.BpeTrainer(vocab_size=size, special_tokens=SPECIAL, show_progress=False)
        tokenizer.train_from_iterator(lines, trainer)
    return tokenizer


def encode(source: Tokenizer, target: Tokenizer, pairs: list[tuple[str, str]]) -> list[Pair]:
    """Both sides get the end token. A pair is left out if either is blank or too long."""
    encoded = [([*source.encode(a).ids, END], [*target.encode(b).ids, END]) for a, b in pairs]
    return [pair for pair in encoded if all(1 < len(side) <= LONGEST for side in pair)]


def vocabularies(source: Tokenizer, target: Tokenizer) -> tuple[Vocabulary, Vocabulary]:
    """The same, as the bundle is to do it."""
    return Vocabulary(source, end=END, padding=PAD), Vocabulary(target, start=START, end=END, padding=PAD)


def pad(rows: list[list[int]]) -> torch.Tensor:
    return pad_sequence([torch.tensor(row) for row in rows], batch_first=True, padding_value=PAD)


def batches(pairs: list[Pair]) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
    """Sources and targets without end. Lines of like length go together, so that little is padding."""
    while True:
        groups: list[list[Pair]] = [[]]
        for pair in sorted(pairs, key=lambda pair: (max(map(len, pair)), random.random())):
            if (len(groups[-1]) + 1) * max(map(len, pair)) > BATCH_TOKENS:
                groups.append([])
            groups[-1].append(pair)
        random.shuffle(groups)
        for group in groups:
            yield pad([source for source, _ in group]), pad([target for _, target in group])


def shift(target: torch.Tensor) -> torch.Tensor:
    """Teacher forcing: the decoder reads the start token, then the right answer one step late."""
    return torch.cat([torch.full_like(target[:, :1], START), target[:, :-1]], dim=1)

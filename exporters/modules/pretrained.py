"""A checkpoint of Transformers whose architecture has no family here, exported as a user's module is."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

from seqedge.exporters.bundle.staging import scratch_folder
from seqedge.exporters.capture.export import Describe, call_within_reach, write_model
from seqedge.exporters.capture.merging import OtherOperationsError
from seqedge.exporters.capture.nodes import SOURCE, WRITTEN
from seqedge.exporters.checkpoint.folder import Checkpoint
from seqedge.exporters.checks.pytorch import load_model, running_transformers
from seqedge.exporters.modules.running import call, evaluating
from seqedge.exporters.tokenizers import is_known
from seqedge.runtime.bundle.manifest import Manifest
from seqedge.runtime.bundle.spec import LONGEST_UNBOUNDED
from seqedge.runtime.errors import CheckpointError

_USUAL_LENGTH = 512  # also of every output: the logits of a longer one take gigabytes to check
_SPECIAL = "pad_token_id", "bos_token_id", "eos_token_id", "decoder_start_token_id"
_POSITIONS = "max_position_embeddings", "max_encoder_position_embeddings", "n_positions"


@contextmanager
def with_whole_tokenizer(checkpoint: Checkpoint, folder: Path) -> Iterator[Checkpoint]:
    """A class of Transformers may add steps to its files. Saved again, its tokenizer.json has them all."""
    files = checkpoint.for_tokenizer
    if is_known(files) or not files.has_tokenizer:
        yield checkpoint
        return
    with scratch_folder(folder.parent) as scratch:
        with running_transformers(f"Transformers can't read the tokenizer of {checkpoint.name}"):
            transformers.AutoTokenizer.from_pretrained(
                files.folder, local_files_only=True, trust_remote_code=False
            ).save_pretrained(scratch)
        yield replace(checkpoint, tokenizer_folder=scratch)


def write_pretrained(checkpoint: Checkpoint, folder: Path, describe: Describe) -> Manifest:
    with running_transformers(f"Transformers can't run {checkpoint.name}"):
        model = _whole_model(checkpoint)
        encoder, decoder = (
            getattr(model.config, side, None) or model.config for side in ("encoder", "decoder")
        )
        sizes = (
            _stated(encoder, "src_vocab_size", "vocab_size"),
            _stated(decoder, "tgt_vocab_size", "vocab_size"),
        )
        stated = (
            getattr(config, key, None) for config in (model.config, encoder, decoder) for key in _SPECIAL
        )
        special = np.hstack([token or 0 for token in stated])
        ordinary = [np.setdiff1d(np.arange(size), special) for size in sizes]
        start = getattr(model.generation_config, "decoder_start_token_id", None)
        source, written = partial(_draw, ordinary[0], None), partial(_draw, ordinary[1], start)
        longest = min(_stated(encoder, *_POSITIONS), LONGEST_UNBOUNDED)
        longest_output = min(_stated(decoder, "max_decoder_position_embeddings", *_POSITIONS), _USUAL_LENGTH)

        def logits(source: torch.Tensor, written: torch.Tensor) -> torch.Tensor:
            return model(input_ids=source, decoder_input_ids=written, use_cache=False).logits

        def write(longest: int) -> Manifest:
            known = call_within_reach(
                partial(call, "The model", logits), source, written, (longest, longest_output)
            )
            return write_model(known, folder, describe, sizes[0], {SOURCE: (), WRITTEN: ()})

        with evaluating(model):
            try:
                return write(longest)
            except OtherOperationsError:  # such as sparse attention from some length on
                if longest <= _USUAL_LENGTH:
                    raise
            manifest = write(_USUAL_LENGTH)
    logging.getLogger("seqedge").warning(
        "The model works in another way on long sources, so the bundle reads up to %d tokens.", _USUAL_LENGTH
    )
    return manifest


def _whole_model(checkpoint: Checkpoint) -> Any:
    """Transformers fills a missing weight with noise, and goes on."""
    model, missing = load_model(checkpoint, "AutoModelForSeq2SeqLM", {"attn_implementation": "eager"})
    if missing:
        raise CheckpointError(f"{checkpoint.name} lacks the weight {min(missing)}.")
    return model


def _stated(config: Any, *keys: str) -> int:
    return next(filter(None, (getattr(config, key, None) for key in keys)), LONGEST_UNBOUNDED)


def _draw(ordinary: Any, start: int | None, rows: int, length: int) -> torch.Tensor:
    tokens = np.random.default_rng([rows, length]).choice(ordinary, (rows, length))
    if start is not None:
        tokens[:, 0] = start
    return torch.from_numpy(tokens)

"""The tokenizers' files and the manifest, which are alike for every kind of module."""

import json
from dataclasses import asdict
from pathlib import Path

from seqedge.exporters.modules.vocabulary import Lexicon
from seqedge.runtime.bundle.manifest import (
    GenerationSettings,
    Manifest,
    Origin,
    Route,
    TokenizerSettings,
    Writing,
)
from seqedge.runtime.bundle.spec import Spec
from seqedge.runtime.errors import UsageError
from seqedge.runtime.tokenization.paired import Sides

_SUFFIXES = {"tokenizers": "json", "sentencepiece": "model", "list": "json"}
_SPARE_TOKENS = 64  # a model may well read words and write letters


def stepwise_settings(target: Lexicon) -> GenerationSettings:
    assert target.start is not None and target.end is not None
    return GenerationSettings(target.start, (target.end,), spare_tokens=_SPARE_TOKENS)


def require_start_and_end(target: Lexicon) -> None:
    if target.start is None or target.end is None:
        raise UsageError(
            "The target vocabulary needs start, the decoder's first input, and end, which stops the output."
        )


def write_text_side(
    folder: Path, origin: Origin, spec: Spec, source: Lexicon, target: Lexicon, generation: GenerationSettings
) -> Manifest:
    files = {"sides": "special_tokens.json"}
    (folder / files["sides"]).write_text(json.dumps(asdict(Sides(source.side, target.side))), "utf-8")
    for lexicon in (source, target):
        stem = "tokenizer" if source.data == target.data else f"{lexicon.role}_tokenizer"
        files[lexicon.role] = f"{stem}.{_SUFFIXES[lexicon.side.kind]}"
        (folder / files[lexicon.role]).write_bytes(lexicon.data)
    return Manifest(
        origin=origin,
        spec=spec,
        routes=(Route(source.language, target.language),),
        generation=generation,
        tasks=(Writing("translate"),),
        tokenizer=TokenizerSettings("paired", files, spec.longest_sequence),
    )

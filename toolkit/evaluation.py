"""Quality, speed and size of a model on a test set, alone or beside another."""

import os
import time
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from seqedge.io.lines import read_lines
from seqedge.models.loading import LoadOptions, load_translating_model
from seqedge.runtime.bundle.manifest import Manifest, Route
from seqedge.runtime.errors import InputError
from seqedge.runtime.models.direction import direction_of
from seqedge.translation.models import NamedModel
from seqedge.translator import translator_for

_RESAMPLES = 1000
# Scripts without spaces, for which sacrebleu's own tokenizers need further programs or don't exist.
_BLEU_TOKENIZERS = {
    "zh": "zh",
    "ja": "char",
    "ko": "char",
    "th": "char",
    "my": "char",
    "km": "char",
    "lo": "char",
}


@dataclass(frozen=True)
class ModelScores:
    model: str
    precision: str
    size: int  # in bytes
    bleu: float
    chrf: float
    seconds: float
    sentences_per_second: float


@dataclass(frozen=True)
class Comparison:
    identical: float  # the share of sentences that both models translate alike
    bleu_p_value: float  # by paired bootstrap resampling; below 0.05, the difference is unlikely to be chance
    chrf_p_value: float


@dataclass(frozen=True)
class Evaluation:
    sentences: int
    model: ModelScores
    signatures: dict[str, str]  # sacrebleu's, by metric
    against: ModelScores | None = None
    comparison: Comparison | None = None


def evaluate(
    model: str | os.PathLike[str],
    source_file: str | os.PathLike[str],
    reference_file: str | os.PathLike[str],
    *,
    against: str | os.PathLike[str] | None = None,
    source: str | None = None,
    target: str | None = None,
    prefix: str | None = None,
    beam: int | None = None,
    raw: bool | None = None,
    threads: int | None = None,
    batch_size: int | None = None,
    device: str = "auto",
    offline: bool = False,
) -> Evaluation:
    """Translates the source file and scores it against the reference file, line by line.

    `prefix` takes the place of both models' task prefixes.
    """
    from sacrebleu import BLEU, CHRF

    for file in (source_file, reference_file):
        if not Path(file).exists():
            raise InputError(f"There is no file {file}.")
    loading = LoadOptions(
        threads=threads, batch_size=batch_size, device=device, offline=offline, prefix=prefix
    )
    names = [model] if against is None else [model, against]
    # A model's sessions open when it first runs, so the second takes no memory until its turn.
    models = [load_translating_model(name, loading) for name in names]
    bundles = [loaded.bundle for loaded in models]
    route = direction_of(models[0], source, target, prefix=prefix).route
    # The second model is asked for what the first one does when the languages are left out.
    own_source, own_target = _own_names(bundles[0].manifest, route)
    source, target = source or own_source, target or own_target
    direction_of(models[-1], source, target, prefix=prefix)
    sources, references = _pairs(Path(source_file), route.source, Path(reference_file), route.target)
    bleu = BLEU(tokenize=_BLEU_TOKENIZERS.get(route.target or "", "13a"), references=[references], force=True)
    chrf = CHRF(references=[references])

    outputs, scores = [], []
    for name, bundle in zip(names, bundles, strict=True):
        translator = translator_for(NamedModel(models.pop(0), prefix))
        started = time.perf_counter()
        results = translator.translate(sources, source=source, target=target, beam=beam, raw=raw)
        seconds = time.perf_counter() - started
        outputs.append([result.text for result in results])
        quality = bleu.corpus_score(outputs[-1], None).score, chrf.corpus_score(outputs[-1], None).score
        scores.append(
            ModelScores(
                str(name), bundle.manifest.precision, bundle.size, *quality, seconds, len(sources) / seconds
            )
        )
    signatures = {"bleu": str(bleu.get_signature()), "chrf": str(chrf.get_signature())}
    evaluation = Evaluation(len(sources), scores[0], signatures)
    if against is None:
        return evaluation
    identical = sum(ours == theirs for ours, theirs in zip(*outputs, strict=True)) / len(sources)
    p_values = (1.0, 1.0) if identical == 1 else _p_values(outputs, {"bleu": bleu, "chrf": chrf})
    return replace(evaluation, against=scores[1], comparison=Comparison(identical, *p_values))


def _own_names(manifest: Manifest, route: Route) -> tuple[str | None, str | None]:
    """A route's languages with their scripts, which its codes lack: zho_Hant for zh."""
    if tokens := manifest.language_tokens:
        names: dict[int | None, str] = {language.token: language.name for language in tokens.languages}
        return names[route.source_token], names[route.target_token]
    return route.source, manifest.routes[0].target if len(manifest.routes) == 1 else route.target


def _pairs(
    source_file: Path, source: str | None, reference_file: Path, target: str | None
) -> tuple[list[str], list[str]]:
    sources, references = (
        [unicodedata.normalize("NFC", line.strip()) for line in read_lines(file, language)]
        for file, language in ((source_file, source), (reference_file, target))
    )
    if len(sources) == len(references):  # published test sets have lines that are empty on one side
        pairs = [pair for pair in zip(sources, references, strict=True) if all(pair)]
        sources, references = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
    else:
        sources, references = list(filter(None, sources)), list(filter(None, references))
    if len(sources) != len(references):
        raise InputError(
            f"{source_file} has {len(sources):,} sentences and {reference_file} has {len(references):,}. "
            "They must match line by line."
        )
    if not sources:
        raise InputError(f"{source_file} has no sentences.")
    return sources, references


def _p_values(outputs: Sequence[list[str]], metrics: dict[str, Any]) -> tuple[float, float]:
    from sacrebleu.significance import PairedTest

    systems: list[tuple[str, Sequence[str]]] = [("against", outputs[1]), ("model", outputs[0])]
    results: dict[str, Any] = PairedTest(systems, metrics, None, test_type="bs", n_samples=_RESAMPLES)()[1]
    bleu, chrf = (float(column[1].p_value) for name, column in results.items() if name != "System")
    return bleu, chrf

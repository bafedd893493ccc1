"""Explanations as one HTML page, with no script and nothing to load."""

import math
from collections.abc import Iterator, Sequence
from html import escape
from importlib.resources import files
from typing import TYPE_CHECKING

from seqedge.explaining import ExplainedStep, Explanation
from seqedge.runtime.results import TokenScore, Translation

if TYPE_CHECKING:
    from seqedge.runtime.bundle.tensors import Floats

_CELL = 22  # pixels
_LETTER = 7.4
_FAINTEST = 0.02  # weights sum to 1, so a row has at most 50 cells however long the source is
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"


def render_page(translations: Sequence[Translation], explanations: Sequence[Explanation]) -> str:
    style = files("seqedge.explaining").joinpath("page.css").read_text("utf-8")
    rows = "".join(
        f'<tr><td dir="auto">{_text(result.source)}<td dir="auto">{_text(result.text)}'
        f"<td>{_text(', '.join(result.flags))}"
        for result in translations
        if result.source.strip()
    )
    sections = "".join(_section(*pair) for pair in enumerate(explanations, 1))
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<title>seqedge: how this was translated</title>
<style>{style}</style>
<h1>How this was translated</h1>
<table class="results"><tr><th>Source<th>Translation<th>Flags{rows}</table>
<p class="note">Below is each sequence that the model was given, retries too; a token such as X1 stands for
a protected span. A row of a map is one output token, and the stronger a cell, the more that step attended
to the source token above it. Probabilities are the model's own, before bans and penalties.</p>
{sections or "<p>Nothing here needed the model.</p>"}
</html>
"""


def _section(number: int, explanation: Explanation) -> str:
    maps = {"Mean": explanation.attention.mean(axis=0)}
    maps |= {str(layer): weights for layer, weights in enumerate(explanation.attention, 1)}
    tabs = "".join(
        f'<input type="radio" name="map{number}" id="map{number}-{name}"{" checked" * (name == "Mean")}>'
        f'<label for="map{number}-{name}">{name}</label><figure>{_map(explanation, weights)}</figure>'
        for name, weights in maps.items()
    )
    steps = "".join(map(_step, explanation.steps))
    return f"""<section>
<h2 dir="auto">{number}. {_text(explanation.text)}</h2>
<p class="note">{_text(explanation.model)} read: <bdi>{_text("".join(explanation.source_tokens))}</bdi></p>
<div class="panels"><div class="maps"><h3>Cross-attention, by decoder layer</h3>{tabs}</div>
<div class="steps"><table><tr><th>Written<th colspan="5">The best tokens at that step{steps}</table></div>
</div></section>
"""


def _map(explanation: Explanation, weights: "Floats") -> str:
    columns, rows = explanation.source_tokens, [step.chosen.text for step in explanation.steps]
    left, top = (round(_LETTER * max(map(len, labels))) + 16 for labels in (rows, columns))
    width, height = _CELL * len(columns), _CELL * len(rows)
    middle = _CELL // 2 + 4
    labels = [
        *(
            f'<text transform="translate({index * _CELL + middle} -6) rotate(-90)">{_token(text)}</text>'
            for index, text in enumerate(columns)
        ),
        *(
            f'<text x="-6" y="{index * _CELL + middle}" text-anchor="end">{_token(text)}</text>'
            for index, text in enumerate(rows)
        ),
    ]
    return (
        f'<svg role="img" aria-label="Cross-attention map" width="{left + width}" height="{top + height}">'
        f'<g transform="translate({left} {top})"><rect class="ground" width="{width}" height="{height}"/>'
        f"{''.join(labels)}{''.join(_cells(weights, rows, columns))}</g></svg>"
    )


def _cells(weights: "Floats", rows: Sequence[str], columns: Sequence[str]) -> Iterator[str]:
    for row, column in zip(*(weights >= _FAINTEST).nonzero(), strict=True):
        weight = float(weights[row, column])
        # The square root, as special tokens draw most of the weight and would wash out the rest.
        yield (
            f'<rect x="{column * _CELL}" y="{row * _CELL}" width="{_CELL - 1}" height="{_CELL - 1}" '
            f'opacity="{math.sqrt(weight):.2f}">'
            f"<title>{_token(rows[row])} ← {_token(columns[column])}: {weight:.0%}</title></rect>"
        )


def _step(step: ExplainedStep) -> str:
    others = "".join(_candidate(score, "chosen" * (score.id == step.chosen.id)) for score in step.best)
    return f"<tr>{_candidate(step.chosen, 'written')}{others}"


def _candidate(score: TokenScore, kind: str) -> str:
    share = math.exp(score.log_probability)
    figure = f"{share:.1%}" if share >= 0.001 else "&lt;0.1%"
    token = _token(score.text)
    return f'<td class="{kind}" style="--share:{share:.0%}"><bdi>{token}</bdi> <small>{figure}</small>'


def _token(text: str) -> str:
    return _text(text.replace(" ", "·"))


def _text(text: str) -> str:
    """Control characters are shown by their code, as HTML can't hold them all."""
    return escape("".join(c if c.isprintable() or c == "\t" or c > "\x9f" else ascii(c)[1:-1] for c in text))

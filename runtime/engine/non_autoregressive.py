"""Non-autoregressive decoding: all tokens in one pass, then rounds that predict the least certain again."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from seqedge.runtime.bundle import tensors
from seqedge.runtime.bundle.spec import ParallelSpec
from seqedge.runtime.bundle.tensors import Floats, Ids
from seqedge.runtime.devices.sessions import Sessions
from seqedge.runtime.engine.decoders.traced import State, rows_of, run_in_company
from seqedge.runtime.engine.scheduler import Sentence
from seqedge.runtime.search.protocol import Hypothesis

_POSITIONS_AT_ONCE = 512  # each has a logit for every token
_HOPELESS = -7.0  # the log of a length's odds against the likeliest one


def decode_group(sessions: Sessions, spec: ParallelSpec, group: Sequence[Sentence]) -> list[Hypothesis]:
    """The sources have one length, and the beam is how many lengths are tried for each output."""
    state: State = {tensors.SOURCE: np.array([sentence.source for sentence in group], np.int64)}
    state |= run_in_company(sessions.encoder, state)
    tried: dict[int, dict[int, float]] = {}  # length -> row -> the length's log-probability
    for row, sentence in enumerate(group):
        for length, score in _lengths(state, row, spec, sentence.job.beam):
            tried.setdefault(length, {})[row] = score
    found: list[list[Hypothesis]] = [[] for _ in group]
    for length, scores in sorted(tried.items()):
        waiting, most = np.array(list(scores)), max(1, _POSITIONS_AT_ONCE // length)
        for rows in np.split(waiting, range(most, len(waiting), most)):
            written = _write(sessions, rows_of(state, rows), (len(rows), length), spec)
            for row, output in zip(rows, written, strict=True):
                found[row].append(replace(output, log_probability=output.log_probability + scores[row]))
    return list(map(_best, found))


def _lengths(state: State, row: int, spec: ParallelSpec, beam: int) -> list[tuple[int, float]]:
    if not spec.predicts_length:
        return [(spec.longest_output, 0.0)]
    scores = state[tensors.LENGTH_SCORES][row, 1 : spec.longest_output + 1].astype(np.float64)
    scores -= scores.max()
    total = np.log(np.exp(scores).sum())
    best = np.argsort(-scores, kind="stable")[:beam].tolist()
    return [(index + 1, float(scores[index] - total)) for index in best if not scores[index] < _HOPELESS]


def _write(sessions: Sessions, state: State, shape: tuple[int, int], spec: ParallelSpec) -> list[Hypothesis]:
    """Mask-predict (Ghazvininejad and others, 2019): each round hides fewer tokens than the one before."""
    tokens, certainty = np.zeros(shape, np.int64), np.zeros(shape, np.float32)
    hidden = np.ones(shape, bool)
    for rounds_left in range(spec.rounds, -1, -1):
        fed = {tensors.TOKENS: np.where(hidden, spec.mask_token, tokens)}
        logits = run_in_company(sessions.decoder, state | fed)[tensors.ALL_LOGITS]
        tokens[hidden], certainty[hidden] = _likeliest(logits[hidden])
        ends = _ends(tokens, spec)
        # What follows an end token means nothing. It is hidden too, so that the end can still move.
        beyond = np.arange(shape[1]) >= ends[:, None]
        ranks = np.where(beyond, np.inf, certainty).argsort(axis=1, kind="stable").argsort(axis=1)
        hidden = beyond | (ranks < ends[:, None] * rounds_left // (spec.rounds + 1))
    return [
        Hypothesis(
            tuple(row[:end].tolist()),
            sum(scores[:end].tolist()),
            reached_limit=not spec.predicts_length and row[end - 1] != spec.end_token,
        )
        for row, scores, end in zip(tokens, certainty, ends, strict=True)
    ]


def _likeliest(logits: Floats) -> tuple[Ids, Floats]:
    """[positions, vocabulary] -> each position's best token, and its log-probability"""
    best = logits.argmax(axis=1)
    logits -= np.take_along_axis(logits, best[:, None], axis=1)
    return best, -np.log(np.exp(logits, out=logits).sum(axis=1))


def _ends(tokens: Ids, spec: ParallelSpec) -> Ids:
    """Each row's length, up to and with its first end token."""
    is_end = np.equal(tokens, -1 if spec.end_token is None else spec.end_token)
    ends: Ids = np.where(is_end.any(axis=1), is_end.argmax(axis=1) + 1, tokens.shape[1])
    return ends


def _best(outputs: Sequence[Hypothesis]) -> Hypothesis:
    ranked = sorted(outputs, key=lambda output: -output.log_probability / len(output.tokens))
    distinct: dict[tuple[int, ...], Hypothesis] = {}
    for output in ranked:
        distinct.setdefault(output.tokens, output)
    best, *others = distinct.values()
    return replace(best, runners_up=tuple(others))

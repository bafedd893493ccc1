"""One worker's use of traced graphs, whose state goes in and comes out as whole tensors."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnxruntime as ort
from numpy.typing import NDArray

from seqedge.runtime.bundle import tensors
from seqedge.runtime.bundle.spec import TracedSpec
from seqedge.runtime.bundle.tensors import Bools, Floats, Ids
from seqedge.runtime.devices.sessions import Sessions
from seqedge.runtime.engine.limits import capacity_for
from seqedge.runtime.errors import BundleError, first_line
from seqedge.runtime.search.protocol import Feed, Forks, Scores

State = dict[str, NDArray[Any]]  # the first axis of each tensor is its rows

_TWICE = np.zeros(2, np.int64)  # the first row, and a copy


@dataclass(frozen=True)
class _Sentence:
    state: State  # what the encoder gave, in one row


@dataclass
class _Cohort:
    """Sentences whose state has one shape, as they have one padded length and began at the same step."""

    slots: Ids
    state: State
    started: bool = False
    doubled: bool = False  # whether the state holds its lone row twice


class TracedDecoder:
    """A `Decoder`. How far a sentence is padded depends on itself alone, and so does its result."""

    refill_share = 0.0
    positions_per_sentence = 0  # the state's size is unknown, so the sentences' lengths stand for it

    def __init__(self, sessions: Sessions, spec: TracedSpec, beam: int) -> None:
        self._sessions, self._beam = sessions, beam
        self._longest, self._vocabulary = spec.longest_sequence, spec.decoder.vocabulary
        self._inputs = {tensor.name for tensor in sessions.decoder.get_inputs()}
        outputs = {tensor.name for tensor in sessions.decoder.get_outputs()}
        self._changing = [name for name in self._inputs if tensors.updated(name) in outputs]
        self._masks = any(tensor.name == tensors.SOURCE_MASK for tensor in sessions.encoder.get_inputs())
        # Optimum's graphs, which take a mask, give a lone row the same result without a copy beside it.
        self._run = run_graph if self._masks else run_in_company
        self._doubles = not self._masks
        self._waiting: list[_Sentence] = []  # for the last slots
        self._cohorts: list[_Cohort] = []

    def encode(self, sources: Sequence[Sequence[int]]) -> list[_Sentence]:
        """The sources must have one length."""
        ids = np.array(sources, np.int64)
        length = ids.shape[1]
        padding = (0, 0), (0, min(capacity_for(length), self._longest) - length if self._masks else 0)
        state = {
            tensors.SOURCE: np.pad(ids, padding),
            tensors.SOURCE_MASK: np.pad(np.ones_like(ids), padding),
        }
        state |= self._run(self._sessions.encoder, state)
        return [_Sentence(rows_of(state, np.s_[row : row + 1])) for row in range(len(ids))]

    def add(self, encoded: _Sentence) -> None:
        self._waiting.append(encoded)

    def keep(self, kept: Bools) -> None:
        slots = kept.cumsum() - 1
        for cohort in self._cohorts:
            if not (stays := kept[cohort.slots]).all():
                cohort.state = self._rows_of(cohort.state, np.flatnonzero(stays.repeat(self._beam)))
            cohort.slots = slots[cohort.slots[stays]]
        self._cohorts = [cohort for cohort in self._cohorts if len(cohort.slots)]

    def start_step(self, feed: Feed, count: int) -> None:
        self._fork(feed.forks)
        self._start_cohorts(len(feed.tokens) - len(self._waiting))
        count, rows = min(count, self._vocabulary), feed.tokens.shape
        shape = *rows, count + feed.asked.shape[2]
        scores = self._scores = Scores(
            np.empty(shape, np.int64), np.empty(shape, np.float32), np.empty((*rows, 1), np.float32)
        )
        for cohort in self._cohorts:
            logits = self._advance(cohort, feed.tokens[cohort.slots].ravel())
            logits = logits.reshape(len(cohort.slots), self._beam, -1)
            best = np.argpartition(logits, -count, axis=2)[:, :, -count:]
            candidates = np.concatenate([best, feed.asked[cohort.slots]], axis=2)
            chosen = np.take_along_axis(logits, candidates, axis=2)
            peaks = chosen.max(axis=2, keepdims=True)
            logits -= peaks
            log_normalizer = peaks + np.log(np.exp(logits, out=logits).sum(axis=2, keepdims=True))
            scores.candidates[cohort.slots], scores.logits[cohort.slots] = candidates, chosen
            scores.log_normalizer[cohort.slots] = log_normalizer

    def scores(self) -> Scores:
        return self._scores

    def _fork(self, forks: Forks) -> None:
        for cohort in self._cohorts if len(forks.slots) else ():
            own, members = (forks.slots[:, None] == cohort.slots).nonzero()
            parents, children = (members * self._beam + rows[own] for rows in (forks.parents, forks.children))
            for name in self._changing:
                self._copy_rows(cohort.state[name], parents, children)

    def _advance(self, cohort: _Cohort, tokens: Ids) -> Floats:
        if cohort.started:
            # As in `run_in_company`, but the copy is made once and stays in the state.
            if self._doubles and len(tokens) == 1 and not cohort.doubled:
                cohort.state, cohort.doubled = rows_of(cohort.state, _TWICE), True
            results = self._step(cohort.state | {tensors.TOKENS: tokens.repeat(1 + cohort.doubled)})
            logits = results.pop(tensors.ALL_LOGITS)
            cohort.state |= results
            return logits[: len(tokens)]
        # A sentence's rows start alike, so the first step is taken once for all of them.
        session = self._sessions.first_step or self._sessions.decoder
        state = cohort.state | self._run(
            session, cohort.state | {tensors.TOKENS: tokens[:: self._beam].copy()}
        )
        cohort.state = {name: self._for_each_beam(state[name]) for name in self._inputs & state.keys()}
        cohort.started = True
        return state[tensors.ALL_LOGITS].repeat(self._beam, axis=0)

    # A GPU's decoder replaces the next four, to keep the state on its device.

    def _for_each_beam(self, tensor: NDArray[Any]) -> Any:
        return tensor.repeat(self._beam, axis=0)

    def _step(self, state: State) -> State:
        return run_graph(self._sessions.decoder, state)

    def _rows_of(self, state: State, rows: Ids) -> State:
        return rows_of(state, rows)

    def _copy_rows(self, tensor: Any, parents: Ids, children: Ids) -> None:
        tensor[children] = tensor[parents]

    def _start_cohorts(self, first_slot: int) -> None:
        by_length: dict[int, dict[int, State]] = {}
        for slot, sentence in enumerate(self._waiting, first_slot):
            by_length.setdefault(sentence.state[tensors.SOURCE].shape[1], {})[slot] = sentence.state
        for by_slot in by_length.values():
            states = list(by_slot.values())
            joined = {name: np.concatenate([state[name] for state in states]) for name in states[0]}
            self._cohorts.append(_Cohort(np.array(list(by_slot)), joined))
        self._waiting = []


def rows_of(state: State, rows: slice | Ids | Bools) -> State:
    return {name: tensor[rows] for name, tensor in state.items()}


def run_in_company(session: ort.InferenceSession, state: State) -> State:
    """Kernels sum in another order for a single row than for several, so a lone row is run beside a copy."""
    fed = {tensor.name: state[tensor.name] for tensor in session.get_inputs()}
    if any(len(tensor) > 1 for tensor in fed.values()):
        return run_graph(session, fed)
    return rows_of(run_graph(session, rows_of(fed, _TWICE)), np.s_[:1])


def run_graph(session: ort.InferenceSession, state: State) -> State:
    names = [tensor.name for tensor in session.get_outputs()]
    with running():
        results = session.run(names, {tensor.name: state[tensor.name] for tensor in session.get_inputs()})
    return {
        name.removesuffix(tensors.updated("")): result for name, result in zip(names, results, strict=True)
    }


@contextmanager
def running() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # ONNX Runtime's exceptions have no narrower common base
        raise BundleError(f"The model's graphs fail to run: {first_line(error)}") from error

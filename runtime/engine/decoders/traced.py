"""One worker's use of traced graphs, whose state goes in and comes out as whole tensors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnxruntime as ort
from numpy.typing import NDArray

from seqedge.runtime.bundle import tensors
from seqedge.runtime.bundle.tensors import Floats, Ids
from seqedge.runtime.devices.sessions import Sessions
from seqedge.runtime.engine.decoders.protocol import Scores, beam_rows
from seqedge.runtime.engine.limits import capacity_for
from seqedge.runtime.errors import BundleError, first_line
from seqedge.runtime.search.protocol import Fork

State = dict[str, NDArray[Any]]  # the first axis of each tensor is its rows


@dataclass(frozen=True)
class _Sentence:
    state: State  # what the encoder gave, in one row


@dataclass
class _Cohort:
    """Sentences whose state has one shape, as they have one padded length and began at the same step."""

    slots: list[int | None]  # None once a sentence has left
    state: State
    started: bool = False


class TracedDecoder:
    """A `Decoder`. How far a sentence is padded depends on itself alone, and so does its result."""

    refills, pausable = False, True
    positions_per_sentence = 0  # the state's size is unknown, so the sentences' lengths stand for it

    def __init__(self, sessions: Sessions, longest: int, beam: int) -> None:
        self._sessions, self._longest, self._beam = sessions, longest, beam
        self._inputs = {tensor.name for tensor in sessions.decoder.get_inputs()}
        outputs = {tensor.name for tensor in sessions.decoder.get_outputs()}
        self._changing = [name for name in self._inputs if tensors.updated(name) in outputs]
        self._masks = any(tensor.name == tensors.SOURCE_MASK for tensor in sessions.encoder.get_inputs())
        # Optimum's graphs, which take a mask, have no need of the second row.
        self._run = run_graph if self._masks else run_in_company
        self._waiting: dict[int, _Sentence] = {}
        self._cohorts: list[_Cohort] = []
        self._places: list[tuple[_Cohort, int]] = []  # by slot, for those that have started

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
        self._waiting[len(self._places) + len(self._waiting)] = encoded

    def remove(self, slot: int) -> None:
        """The last sentence takes over the slot."""
        cohort, member = self._places[slot]
        cohort.slots[member] = None
        cohort, member = self._places.pop()
        if slot < len(self._places):
            self._places[slot], cohort.slots[member] = (cohort, member), slot

    def fork(self, slot: int, fork: Fork) -> None:
        cohort, member = self._places[slot]
        first = member * self._beam
        for name in self._changing:
            cohort.state[name][first + fork.child] = cohort.state[name][first + fork.parent]

    def step(self, tokens: Sequence[int], count: int, asked: Ids) -> Scores:
        """Feeds one token to each row."""
        self._regroup()
        fed = np.array(tokens, np.int64)
        candidates = np.empty((len(fed), count + asked.shape[1]), np.int64)
        scores = Scores(
            candidates, np.empty(candidates.shape, np.float32), np.empty((len(fed), 1), np.float32)
        )
        for cohort in self._cohorts:
            rows = self._beams_of(cohort.slots)
            logits = self._advance(cohort, fed[rows])
            best = np.argpartition(logits, -count, axis=1)[:, -count:]
            candidates[rows] = np.hstack([best, asked[rows]])
            scores.logits[rows] = np.take_along_axis(logits, candidates[rows], axis=1)
            peaks = scores.logits[rows].max(axis=1, keepdims=True)
            logits -= peaks
            scores.log_normalizer[rows] = peaks + np.log(
                np.exp(logits, out=logits).sum(axis=1, keepdims=True)
            )
        return scores

    def _advance(self, cohort: _Cohort, tokens: Ids) -> Floats:
        if cohort.started:
            results = self._run(self._sessions.decoder, cohort.state | {tensors.TOKENS: tokens})
            logits = results.pop(tensors.ALL_LOGITS)
            cohort.state |= results
            return logits
        # A sentence's rows start alike, so the first step is taken once for all of them.
        session = self._sessions.first_step or self._sessions.decoder
        state = cohort.state | self._run(
            session, cohort.state | {tensors.TOKENS: tokens[:: self._beam].copy()}
        )
        cohort.state = {name: state[name].repeat(self._beam, axis=0) for name in self._inputs & state.keys()}
        cohort.started = True
        return state[tensors.ALL_LOGITS].repeat(self._beam, axis=0)

    def _regroup(self) -> None:
        self._cohorts = [cohort for cohort in self._cohorts if set(cohort.slots) != {None}]
        for cohort in self._cohorts:
            if None in cohort.slots:
                members = [member for member, slot in enumerate(cohort.slots) if slot is not None]
                cohort.state = rows_of(cohort.state, self._beams_of(members))
                cohort.slots = [cohort.slots[member] for member in members]
        by_length: dict[int, list[int]] = {}
        for slot, sentence in self._waiting.items():
            by_length.setdefault(sentence.state[tensors.SOURCE].shape[1], []).append(slot)
        for slots in by_length.values():
            states = [self._waiting.pop(slot).state for slot in slots]
            joined = {name: np.concatenate([state[name] for state in states]) for name in states[0]}
            self._cohorts.append(_Cohort([*slots], joined))
        places = {slot: (cohort, i) for cohort in self._cohorts for i, slot in enumerate(cohort.slots)}
        self._places = [places[slot] for slot in range(len(places))]

    def _beams_of(self, sentences: Sequence[int | None]) -> Ids:
        return beam_rows(sentences, self._beam)


def rows_of(state: State, rows: slice | Ids) -> State:
    return {name: tensor[rows] for name, tensor in state.items()}


def run_in_company(session: ort.InferenceSession, state: State) -> State:
    """Kernels sum in another order for a single row than for several, so a lone row is run beside a copy."""
    fed = {tensor.name: state[tensor.name] for tensor in session.get_inputs()}
    if any(len(tensor) > 1 for tensor in fed.values()):
        return run_graph(session, fed)
    return rows_of(run_graph(session, rows_of(fed, np.zeros(2, np.int64))), np.s_[:1])


def run_graph(session: ort.InferenceSession, state: State) -> State:
    names = [tensor.name for tensor in session.get_outputs()]
    try:
        results = session.run(names, {tensor.name: state[tensor.name] for tensor in session.get_inputs()})
    except Exception as error:  # ONNX Runtime's exceptions have no narrower common base
        raise BundleError(f"The model's graphs fail to run: {first_line(error)}") from error
    return {
        name.removesuffix(tensors.updated("")): result for name, result in zip(names, results, strict=True)
    }

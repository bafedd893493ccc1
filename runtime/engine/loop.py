"""The generation loop, for one batch: refill, step, search, evict."""

from collections import deque
from collections.abc import Sequence

import numpy as np

from seqedge.runtime.engine.decoders.protocol import Decoder, Scores
from seqedge.runtime.engine.limits import Limits
from seqedge.runtime.engine.protocol import Finished
from seqedge.runtime.engine.scheduler import Sentence, Take
from seqedge.runtime.search.job import Job
from seqedge.runtime.search.protocol import Search

_ENCODER_TOKENS = 192  # the integer kernels are at full speed well below this
# int8 ranks by rough scores and then scores the best exactly, so it must look a little further down.
_SPARE_CANDIDATES = 3
# Kernels round a partial block differently, and where that falls in a long list would depend on the batch.
_KERNEL_WIDTH = 16


class SearchBatch:
    """A `Batch` of sentences that are written token by token, each by a search of its own."""

    def __init__(self, decoder: Decoder, job: Job, limits: Limits, vocabulary: int) -> None:
        """`job` is any one of the lane's."""
        self.limits = limits.at_most(job.most_sentences)
        self._decoder, self._beam, self._reserve, self._vocabulary = (
            decoder,
            job.beam,
            job.reserve,
            vocabulary,
        )
        self._taken: deque[Sentence] = deque()  # they wait for a slot
        self._encoded: deque[object] = deque()  # for each of those
        self._live: list[tuple[Sentence, Search]] = []  # in the order of the decoder's slots

    @property
    def pausable(self) -> bool:
        return self._decoder.pausable or not self._live

    @property
    def sentences(self) -> Sequence[Sentence]:
        return [*(sentence for sentence, _ in self._live), *self._taken]

    def refill(self, take: Take, limits: Limits) -> None:
        decoder, live, taken = self._decoder, self._live, self._taken
        if live and not decoder.refills:
            return
        while len(live) < limits.sentences:
            if not taken:
                taken.extend(take(limits.sentences, _ENCODER_TOKENS))
                if not taken:
                    return
                self._encoded.extend(decoder.encode([sentence.source for sentence in taken]))
            if not limits.admits(len(live), decoder.positions_per_sentence, len(taken[0].source)):
                return
            decoder.add(self._encoded.popleft())
            live.append((taken[0], taken[0].job.search_for(taken[0].number)))
            taken.popleft()

    def step(self) -> Finished:
        if not self._live:
            return []
        errors = self._advance(self._scores([search for _, search in self._live]))
        finished: Finished = []
        for slot in reversed(range(len(self._live))):
            sentence, search = self._live[slot]
            if (result := errors.get(slot, search.result)) is not None or sentence.ticket.ended:
                finished.append((sentence, result))
                self._decoder.remove(slot)
                self._live[slot] = self._live[-1]
                self._live.pop()
        return finished

    def _scores(self, searches: list[Search]) -> Scores:
        wanted = [tokens for search in searches for tokens in search.asked()]
        width = max(map(len, wanted))
        count = searches[0].count + _SPARE_CANDIDATES + (width if self._reserve is None else self._reserve)
        if count > _KERNEL_WIDTH:
            count, width = count + -count % _KERNEL_WIDTH, width + -width % _KERNEL_WIDTH
        asked = np.zeros((len(wanted), width), np.int64)
        if asked.size:
            for row, tokens in enumerate(wanted):
                asked[row, : len(tokens)] = tokens
        fed = [row[-1] for search in searches for row in search.rows]
        return self._decoder.step(fed, min(count, self._vocabulary), asked)

    def _advance(self, scores: Scores) -> dict[int, Exception]:
        """Gives each search its rows' candidates. Returns the errors that searches raised, by slot."""
        pairs = zip(scores.candidates.tolist(), (scores.logits - scores.log_normalizer).tolist(), strict=True)
        candidates = [dict(zip(*pair, strict=True)) for pair in pairs]
        log_normalizers, errors = scores.log_normalizer[:, 0].tolist(), {}
        for slot, (_, search) in enumerate(self._live):
            rows = slice(slot * self._beam, (slot + 1) * self._beam)
            try:
                forks = search.advance(candidates[rows], log_normalizers[rows])
            except Exception as error:
                errors[slot], forks = error, ()
            for fork in forks:
                self._decoder.fork(slot, fork)
        return errors

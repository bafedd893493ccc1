"""The generation loop of one worker: refill, step, search, evict."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from seqedge.runtime.bundle.tensors import Source
from seqedge.runtime.engine.decoders.protocol import Decoder
from seqedge.runtime.engine.scheduler import Limits, SourceQueue
from seqedge.runtime.search.protocol import Hypothesis, Search

# int8 ranks by rough scores and then scores the best exactly, so it must look a little further down.
_SPARE_CANDIDATES = 3
# Kernels round a partial block differently, and where that falls in a long list would depend on the batch.
_KERNEL_WIDTH = 16

Finished = Iterator[list[tuple[int, Hypothesis]]]


@dataclass(frozen=True)
class Job:
    sources: Sequence[Source]
    search_for: Callable[[int], Search]  # a new one, given a source's index; a retry asks again
    beam: int = 1  # the rows of each search
    reserve: int | None = None  # further candidates for the rules; by default, one for each asked token
    most_sentences: int | None = None  # in one worker's batch


def generate(job: Job, queue: SourceQueue, decoder: Decoder, limits: Limits, vocabulary: int) -> Finished:
    """Yields after each step the sentences that it finished, by index, until the queue is empty."""
    if job.most_sentences:
        limits = replace(limits, sentences=min(limits.sentences, job.most_sentences))
    encoded: deque[tuple[int, object]] = deque()
    live: list[tuple[int, Search]] = []  # in the order of the decoder's slots
    while True:
        while len(live) < limits.sentences:
            if not encoded and (group := queue.take(limits.sentences)):
                encoded.extend(zip(group, decoder.encode([job.sources[i] for i in group]), strict=True))
            if not encoded:
                break
            index = encoded[0][0]
            if not limits.admits(len(live), decoder.positions_per_sentence, len(job.sources[index])):
                break
            decoder.add(encoded.popleft()[1])
            live.append((index, job.search_for(index)))
        if not live:
            return
        _step(decoder, [search for _, search in live], job.beam, job.reserve, vocabulary)
        finished = []
        for slot in reversed(range(len(live))):
            index, search = live[slot]
            if search.result is not None:
                finished.append((index, search.result))
                decoder.remove(slot)
                live[slot] = live[-1]
                live.pop()
        yield finished


def _step(decoder: Decoder, searches: list[Search], beam: int, reserve: int | None, vocabulary: int) -> None:
    wanted = [tokens for search in searches for tokens in search.asked()]
    width = max(map(len, wanted))
    count = searches[0].count + _SPARE_CANDIDATES + (width if reserve is None else reserve)
    if count > _KERNEL_WIDTH:
        count, width = count + -count % _KERNEL_WIDTH, width + -width % _KERNEL_WIDTH
    asked = np.zeros((len(wanted), width), np.int64)
    if asked.size:
        for row, tokens in enumerate(wanted):
            asked[row, : len(tokens)] = tokens
    scores = decoder.step(
        [row[-1] for search in searches for row in search.rows], min(count, vocabulary), asked
    )
    pairs = zip(scores.candidates.tolist(), (scores.logits - scores.log_normalizer).tolist(), strict=True)
    candidates = [dict(zip(*pair, strict=True)) for pair in pairs]
    log_normalizers = scores.log_normalizer[:, 0].tolist()
    for slot, search in enumerate(searches):
        rows = slice(slot * beam, (slot + 1) * beam)
        for fork in search.advance(candidates[rows], log_normalizers[rows]):
            decoder.fork(slot, fork)

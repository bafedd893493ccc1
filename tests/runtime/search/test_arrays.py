"""The searches on arrays against a plain search of one sentence, on a made-up model."""

import math
import zlib
from itertools import compress, takewhile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from seqedge.runtime.bundle.manifest import GenerationSettings
from seqedge.runtime.engine.engine import Engine
from seqedge.runtime.engine.limits import Limits
from seqedge.runtime.engine.loop import SearchBatch
from seqedge.runtime.errors import BundleError
from seqedge.runtime.search.job import BestOutputJob
from seqedge.runtime.search.protocol import Scores
from seqedge.runtime.search.rules import Cutoff, PrefixedRules, Rules

VOCABULARY, START = 20, 19


def log_probabilities(source, row):
    """They depend most on the position, so that beams often go on alike."""
    logits = sum(
        np.random.default_rng(zlib.crc32(repr((source, key)).encode())).normal(0, spread, VOCABULARY)
        for key, spread in ((len(row), 2), (row, 0.5))
    )
    logits[0] += len(row) - 4
    return (logits - np.logaddexp.reduce(logits)).astype(np.float32)


class MadeUpDecoder:
    """A row's scores depend on all its tokens, so a wrong fork shows. Asked tokens may come twice."""

    refill_share, positions_per_sentence = 1.0, 0

    def __init__(self, beam):
        self._beam, self._sentences, self.rows = beam, [], 0

    def encode(self, sources):
        return sources

    def add(self, source):
        self._sentences.append((source, [()] * self._beam))

    def keep(self, kept):
        self._sentences = list(compress(self._sentences, kept))

    def start_step(self, feed, count):
        for slot, parent, child, shared in zip(*feed.forks, strict=True):
            rows = self._sentences[slot][1]
            rows[child] = rows[child][:shared] + rows[parent][shared:]
        for (_, rows), tokens in zip(self._sentences, feed.tokens.tolist(), strict=True):
            rows[:] = [(*row, token) for row, token in zip(rows, tokens, strict=True)]
        logits = np.array(
            [[log_probabilities(source, row) for row in rows] for source, rows in self._sentences]
        )
        logits[~feed.live] = 0
        candidates = np.concatenate([logits.argsort(axis=2)[:, :, -count:], feed.asked], axis=2)
        self._scores = Scores(candidates, np.take_along_axis(logits, candidates, 2), logits[:, :, :1] * 0)
        self.rows += feed.live.sum()

    def scores(self):
        return self._scores


def on_arrays(job, batch_size, kind=MadeUpDecoder):
    decoder = kind(job.beam)
    limits = Limits(batch_size, job.beam, 10**6)
    return Engine(lambda _: None, lambda _, job: SearchBatch(decoder, job, limits), 1).run(job), decoder.rows


def leader_of(total, row, running, margin):
    """The row whose scores a beam takes."""
    for better, other in running:
        alike = len(
            list(takewhile(lambda pair: pair[0] == pair[1], zip(row[::-1], other[::-1], strict=True)))
        )
        if alike and (better - total) * alike > 1.5 * margin:
            return leader_of(better, other, running, margin)
    return row


def plain_search(source, rules, beam, margin):
    """Over the whole vocabulary, with Transformers' rule for stopping."""
    running, finished = [(0.0, (START,))], []
    while running:
        ranked = sorted(
            (
                (total + score, (*row, token), (*leader, token))
                for total, row in running
                for leader in [leader_of(total, row, running, margin)]
                for token, score in rules.apply(
                    leader, dict(enumerate(log_probabilities(source, leader).tolist()))
                ).items()
            ),
            reverse=True,
        )
        ends = [row[-1] in rules.settings.end_tokens or len(row) > rules.limit for _, row, _ in ranked]
        finished += [
            (rules.score(total, len(row) - 1), row[1:]) for total, _, row in compress(ranked[:beam], ends)
        ]
        finished = sorted(finished, reverse=True)[:beam]
        running = [child[:2] for child, end in zip(ranked, ends, strict=True) if not end][:beam]
        running = [(total, row) for total, row in running if total >= running[0][0] - margin]
        if finished and beam > 1 and margin < math.inf:  # can a beam win, if six more tokens cost nothing?
            running = [pair for pair in running if rules.score(pair[0], len(pair[1]) + 5) >= finished[0][0]]
        if (
            running
            and len(finished) == beam
            and (beam == 1 or rules.score(running[0][0], len(running[0][1]) - 1) <= finished[-1][0])
        ):
            break
    return [tokens for _, tokens in finished]


@settings(max_examples=60)
@given(
    generation=st.builds(
        GenerationSettings,
        start_token=st.just(START),
        end_tokens=st.sampled_from([(0,), (0, 1), (2,)]),
        forced_first_token=st.sampled_from([None, 5]),
        forced_last_token=st.sampled_from([None, 0]),
        banned_sequences=st.sampled_from([(), ((3,),), ((3,), (4,), (3,)), ((6, 7), (8,))]),
        banned_first_tokens=st.sampled_from([(), (9, 10)]),
        min_new_tokens=st.sampled_from([0, 4]),
        no_repeat_ngram_size=st.sampled_from([0, 0, 1]),
        renormalize=st.booleans(),
    ),
    sentences=st.lists(
        st.tuples(st.integers(4, 9), st.sampled_from([(), (), (11, 12)])), min_size=1, max_size=6
    ),
    beam=st.integers(1, 4),
    margin=st.sampled_from([math.inf, 1.0, 2.0]),
    batch_size=st.integers(1, 4),
)
def test_a_batch_gives_what_a_plain_search_gives(generation, sentences, beam, margin, batch_size):
    rules = [
        PrefixedRules(generation, limit, prefix) if prefix else Rules(generation, limit)
        for limit, prefix in sentences
    ]
    sources = [[index] for index in range(len(rules))]
    results, _ = on_arrays(BestOutputJob(sources, rules, margin, beam=beam), batch_size)
    for source, own, result in zip(sources, rules, results, strict=True):
        assert [found.tokens for found in (result, *result.runners_up)] == plain_search(
            source, own, beam, margin
        )


@settings(max_examples=60)
@given(
    source=st.integers(0, 1000),
    shortest=st.sampled_from([0, 4]),
    beam=st.integers(1, 4),
    margin=st.sampled_from([math.inf, 2.0]),
    most=st.integers(5, 60),
)
def test_a_cutoff_changes_only_outputs_that_are_too_long(source, shortest, beam, margin, most):
    def is_too_long(tokens):
        return sum(tokens) > most  # as if each token had so many letters

    def search(cutoff):
        rules = Rules(GenerationSettings(START, (0,), min_new_tokens=shortest), limit=12)
        rules.cutoff = cutoff
        (result,), rows = on_arrays(BestOutputJob([[source]], [rules], margin, beam=beam), 1)
        return result, rows

    (whole, all_rows), (cut, rows) = search(None), search(Cutoff(1, is_too_long))
    assert is_too_long(cut.tokens) if is_too_long(whole.tokens) else cut.tokens == whole.tokens
    assert cut.reached_limit == (cut.tokens[-1] != 0) and rows <= all_rows


@pytest.mark.parametrize("beam", [1, 3])
def test_a_search_ends_one_step_after_its_output_is_too_long(beam):
    rules = Rules(GenerationSettings(START, (0,), forced_last_token=0, min_new_tokens=20), limit=30)
    rules.cutoff = Cutoff(2, lambda tokens: len(tokens) > 4)
    (result,), _ = on_arrays(BestOutputJob([[1]], [rules], beam=beam), 1)
    assert (len(result.tokens), result.reached_limit) == (6, True)


@pytest.mark.parametrize(("margin", "rows"), [(0.0, 6), (math.inf, 1 + 5 * 4)])
def test_a_sentence_starts_on_one_row_and_dropped_beams_are_not_computed(margin, rows):
    rules = Rules(GenerationSettings(START, (0,), min_new_tokens=6), limit=6)
    assert on_arrays(BestOutputJob([[1]], [rules], margin, beam=4), 1)[1] == rows


def test_a_beam_that_goes_on_like_a_better_one_is_not_computed():
    class OneChoice(MadeUpDecoder):
        """Starts with token 1, or less likely with 2, and then is sure of token 3."""

        def scores(self):
            logits = np.full((1, 2, VOCABULARY), -50, np.float32)
            if len(self._sentences[0][1][0]) == 1:
                logits[:, :, 1:3] = -0.4, -1.2
            else:
                logits[:, :, 3] = 0
            return Scores(np.tile(np.arange(VOCABULARY), (1, 2, 1)), logits, logits[:, :, :1] * 0)

    job = BestOutputJob([[1]], [Rules(GenerationSettings(START, (0,)), limit=9)], margin=2.0, beam=2)
    (result,), rows = on_arrays(job, 1, OneChoice)
    # The second beam is 0.8 behind, so it follows the first from their fourth token in common.
    assert (result.tokens, rows) == ((1, *[3] * 8), 9 + 4)


@pytest.mark.parametrize("beam", [1, 3])
def test_scores_that_are_not_numbers_are_an_error_and_not_a_text(beam):
    class Broken(MadeUpDecoder):
        def scores(self):
            candidates, logits, log_normalizer = super().scores()
            return Scores(candidates, logits * np.nan, log_normalizer * np.nan)

    job = BestOutputJob([[1]], [Rules(GenerationSettings(START, (0,)), limit=6)], beam=beam)
    with pytest.raises(BundleError, match="not numbers"):
        on_arrays(job, 1, Broken)

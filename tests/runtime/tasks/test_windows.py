from itertools import accumulate, pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from seqedge.runtime.tasks.entities import group_words
from seqedge.runtime.tasks.windows import Tokenized

WORD_STARTS = st.lists(st.booleans(), max_size=80)


def tokens_of(starts):
    """A letter for each token."""
    places = range(len(starts))
    return Tokenized("x" * len(starts), list(places), [(i, i + 1) for i in places], list(accumulate(starts)))


@given(WORD_STARTS, st.integers(1, 30))
def test_pieces_fit_and_hold_every_token_once(starts, capacity):
    tokens = tokens_of(starts)
    pieces = [tokens.ids[piece] for piece in tokens.pieces(capacity)]
    assert [token for piece in pieces for token in piece] == tokens.ids
    assert max(map(len, pieces)) <= capacity


@given(WORD_STARTS, st.integers(3, 30))
def test_windows_fit_overlap_and_reach_the_end(starts, capacity):
    windows = list(tokens_of(starts).overlapping(capacity))
    assert (windows[0].start, windows[-1].stop) == (0, len(starts))
    assert all(window.stop - window.start <= capacity for window in windows)
    assert all(
        before.start < after.start <= before.stop - capacity // 3 for before, after in pairwise(windows)
    )


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ("B-A I-A O I-A B-A I-B", [("A", 0, 2), ("A", 3, 4), ("A", 4, 5), ("B", 5, 6)]),
        ("B-A E-A I-A S-A U-A L-A", [("A", 0, 2), ("A", 2, 3), ("A", 3, 4), ("A", 4, 5), ("A", 5, 6)]),
        ("LOC LOC O SUM", [("LOC", 0, 2), ("SUM", 3, 4)]),
    ],
)
def test_each_tagging_scheme_gives_whole_entities(labels, expected):
    labels = labels.split()
    entities = group_words(tokens_of([True] * len(labels)), np.eye(len(labels)), labels)
    assert [(entity.label, entity.start, entity.end) for entity in entities] == expected

from hypothesis import given
from hypothesis import strategies as st

from seqedge.runtime.engine.scheduler import SourceQueue, limits_for


@given(lengths=st.lists(st.integers(1, 300), max_size=200), most=st.integers(1, 70))
def test_each_sentence_is_handed_out_once_longest_first_in_groups_of_one_length(lengths, most):
    queue = SourceQueue(lengths)
    groups = list(iter(lambda: queue.take(most), []))
    order = [index for group in groups for index in group]
    assert sorted(order) == list(range(len(lengths)))
    assert [lengths[index] for index in order] == sorted(lengths, reverse=True)
    assert all(len(group) <= most and len({lengths[index] for index in group}) == 1 for group in groups)


def test_a_very_long_sentence_is_admitted_and_takes_few_neighbours():
    limits = limits_for(1000, workers=2, beam=1, batch_size=None, cache_bytes=1)
    assert limits.admits(0, 0, 2048)
    assert not limits.admits(2, 2048 + 16, 10)
    assert limits.admits(50, 48, 10)


def test_a_small_job_is_shared_among_the_workers():
    assert limits_for(20, workers=16, beam=1, batch_size=None, cache_bytes=1).sentences == 2


def test_the_batch_size_bounds_the_sentences():
    limits = limits_for(1000, workers=1, beam=4, batch_size=3, cache_bytes=1)
    assert limits.admits(2, 0, 5)
    assert not limits.admits(3, 0, 5)

from hypothesis import given
from hypothesis import strategies as st
from toy_engine import toy_job

from seqedge.runtime.engine.scheduler import Scheduler, Ticket


def queued(*jobs):
    scheduler, tickets = Scheduler(), [Ticket(toy_job([[1] * length for length in job])) for job in jobs]
    for ticket in tickets:
        scheduler.add(ticket)
    return scheduler, tickets


def drain(scheduler, most=1):
    groups = []
    while lanes := scheduler.waiting_lanes():
        groups.append(scheduler.take(lanes[0], most, 192))
    return groups


@given(
    jobs=st.lists(st.lists(st.integers(1, 300), min_size=1, max_size=40), max_size=6), most=st.integers(1, 70)
)
def test_each_sentence_is_handed_out_once_longest_first_in_groups_of_one_length(jobs, most):
    scheduler, tickets = queued(*jobs)
    groups = drain(scheduler, most)
    assert all(len(group) <= most and len({len(each.source) for each in group}) == 1 for group in groups)
    sentences = [sentence for group in groups for sentence in group]
    for sentence in sentences:
        scheduler.finish(sentence, len(sentence.source))
    for ticket, lengths in zip(tickets, jobs, strict=True):
        assert [len(each.source) for each in sentences if each.ticket is ticket] == sorted(lengths)[::-1]
        assert ticket.future.result(0) == lengths
    assert scheduler.unfinished() == 0


def test_jobs_take_turns():
    scheduler, (first, second) = queued([5] * 100, [3] * 10)
    assert [group[0].ticket for group in drain(scheduler)[:20]] == [first, second] * 10


def test_jobs_share_a_group_of_one_length():
    scheduler, tickets = queued([5], [7], [5])
    assert [[each.ticket for each in group] for group in drain(scheduler, 8)] == [tickets[::2], tickets[1:2]]


def test_a_cancelled_job_leaves_the_queue():
    scheduler, (first, second) = queued([5] * 20, [3] * 10)
    assert first.future.cancel()
    assert scheduler.unfinished() == 10
    assert {group[0].ticket for group in drain(scheduler)} == {second}

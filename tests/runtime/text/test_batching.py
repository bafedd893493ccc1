"""Each sentence's steps go on at their own pace."""

from seqedge.runtime.models.protocol import Generation
from seqedge.runtime.options import SearchOptions
from seqedge.runtime.text.batching import Batcher, ask, together


class LatestFirst:
    """Answers one request at a time, the newest first, with its text and a "+"."""

    def __init__(self):
        self.answered = []

    def answer(self, requests, follow_up):
        stack = list(requests)
        while stack:
            request = stack.pop()
            self.answered.append(request[0])
            stack += follow_up({request: Generation(request[0] + "+", 1, 0.0, False)})


def chain(text, length):
    for _ in range(length):
        text = (yield from ask(text, SearchOptions())).text
    return text


def test_a_retry_does_not_wait_for_other_sentences():
    model = LatestFirst()
    assert Batcher(model).run([chain("a", 1), chain("b", 3), chain("c", 0)]) == ["a+", "b+++", "c"]
    assert model.answered == ["b", "b+", "b++", "a"]


def test_a_request_that_is_running_or_was_answered_is_not_made_again():
    model = LatestFirst()
    batcher = Batcher(model)
    steps = [chain("a+", 2), together([chain("a", 2), chain("a", 1)]), together([])]
    assert batcher.run(steps) == ["a+++", ["a++", "a+"], []]
    assert batcher.run([chain("a", 4)]) == ["a++++"]
    assert sorted(model.answered) == ["a", "a+", "a++", "a+++"]

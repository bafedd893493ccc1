"""The outputs that one sentence's beam search has finished, and when to stop looking for a better one."""

from operator import itemgetter

from seqedge.runtime.search.protocol import Hypothesis, Tokens
from seqedge.runtime.search.rules import Rules

_TOKENS_TO_CATCH_UP = 6  # docs/reference/speed.md has what it saves and changes


class FinishedOutputs:
    def __init__(self, rules: Rules, beam: int) -> None:
        self._rules, self._beam = rules, beam
        self._outputs: list[tuple[float, Tokens, float]] = []  # score, tokens, log-probability; best first

    @property
    def best_tokens(self) -> Tokens:
        return self._outputs[0][1]

    def add(self, tokens: Tokens, log_probability: float) -> None:
        self._outputs.append((self._rules.score(log_probability, len(tokens)), tokens, log_probability))
        self._outputs.sort(key=itemgetter(0), reverse=True)
        del self._outputs[self._beam :]

    def is_settled(self, best_running: float, length: int) -> bool:
        """Transformers' rule, given the log-probability and the length of the best running beam."""
        settings = self._rules.settings
        if len(self._outputs) < self._beam:
            return False
        if settings.stopping == "never" and settings.length_penalty > 0:
            length = self._rules.limit
        return settings.stopping == "early" or self._rules.score(best_running, length) <= self._outputs[-1][0]

    def hopeless_below(self, length: int) -> float:
        """A running beam below this would lose to the best output, even if some more tokens cost nothing."""
        lengths = length, length + _TOKENS_TO_CATCH_UP
        return min(self._outputs[0][0] / self._rules.score(1.0, own) for own in lengths)

    def result(self) -> Hypothesis:
        (_, tokens, log_probability), *others = self._outputs
        reached_limit = self._rules.reached_limit
        runners_up = tuple(Hypothesis(own, value, reached_limit(own)) for _, own, value in others)
        return Hypothesis(tokens, log_probability, reached_limit(tokens), runners_up)

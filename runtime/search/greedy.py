"""Greedy search: the best token at each step."""

from collections.abc import Sequence

from seqedge.runtime.search.protocol import Candidates, Fork, Hypothesis, Tokens
from seqedge.runtime.search.rules import Rules


class GreedySearch:
    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._log_probability = 0.0
        self.rows: list[Tokens] = [(rules.settings.start_token,)]
        self.count = 1
        self.result: Hypothesis | None = None

    def asked(self) -> Sequence[Sequence[int]]:
        return [self._rules.asked(self.rows[0])]

    def advance(self, candidates: Sequence[Candidates], log_normalizers: Sequence[float]) -> Sequence[Fork]:
        rules, row = self._rules, self.rows[0]
        scores = rules.apply(row, candidates[0], log_normalizers[0])
        token = self._pick(scores)
        self._log_probability += min(scores[token], 0.0)
        self.rows[0] = (*row, token)
        if token in rules.settings.end_tokens or len(row) >= rules.limit:
            tokens = self.rows[0][1:]
            self.result = Hypothesis(tokens, self._log_probability, rules.reached_limit(tokens))
        return ()

    def _pick(self, scores: Candidates) -> int:
        return max(scores, key=scores.__getitem__)

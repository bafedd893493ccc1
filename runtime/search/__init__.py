"""Choosing tokens. A search serves one sentence, so its result can't depend on the batch."""

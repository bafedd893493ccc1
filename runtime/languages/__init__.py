"""Language names and codes, and which of a model's directions they select."""

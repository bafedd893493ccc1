"""Cutting text into lines, sentences and clauses, and joining their translations."""

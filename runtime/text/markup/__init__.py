"""Carrying inline markup from a sentence to the matching words of its translation."""

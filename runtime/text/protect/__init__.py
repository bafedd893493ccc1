"""Keeping from the model what it must not change, and putting that back."""

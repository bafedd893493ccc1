"""Comparing a new bundle with PyTorch."""

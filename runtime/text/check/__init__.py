"""Checking each sentence's translation, and trying again where it fails."""

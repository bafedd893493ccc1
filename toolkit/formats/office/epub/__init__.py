"""The files that hold an EPUB book together."""

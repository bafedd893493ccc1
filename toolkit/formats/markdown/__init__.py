"""Reads the prose of a Markdown or MDX page, and writes its translation back in place."""

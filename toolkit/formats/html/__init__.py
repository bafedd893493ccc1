"""Reads the prose of an HTML or XHTML page, and writes its translation back in place."""

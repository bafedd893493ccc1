"""Finds the syntax that site generators add to CommonMark, and hides it from the CommonMark parser."""

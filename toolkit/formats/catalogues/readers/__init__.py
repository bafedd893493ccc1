"""Each syntax read as a tree of entries, with the parts of it that a translation rewrites."""

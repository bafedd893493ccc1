"""Merging with an existing translation: the rules, their record, and the edit of the tree."""

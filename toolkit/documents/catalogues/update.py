"""A public import path of `Update`."""

from seqedge.formats.catalogues.merge import Update

__all__ = ["Update"]

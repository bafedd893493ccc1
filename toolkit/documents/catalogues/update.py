"""A public import path of `Update`."""

from seqedge.formats.catalogues.update import Update

__all__ = ["Update"]

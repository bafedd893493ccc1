"""Notices that a model's input needs an extra which isn't installed, before its weights are downloaded."""

import logging
from importlib import import_module

from seqedge.exporters.checkpoint.folder import JOINED, Checkpoint
from seqedge.exporters.families import family_of
from seqedge.runtime.errors import MissingExtraError


def check_extras(checkpoint: Checkpoint) -> None:
    """Also refuses a checkpoint that can't be exported. Needs only its config."""
    family = family_of(checkpoint)
    if family in (JOINED, "vit"):
        import_module("seqedge.runtime.media.pictures")
    elif family == "whisper":
        try:
            import_module("seqedge.runtime.media.audio")
        except MissingExtraError as error:
            # Only a notice, because a program may give samples, which need no decoder.
            logging.getLogger("seqedge").warning("%s", error)

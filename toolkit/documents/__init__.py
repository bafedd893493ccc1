"""Translate whole files and keep their structure. A format's library loads when it is first used."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from seqedge.documents.document import TranslatedDocument, translate_document
    from seqedge.documents.files import translate_file
    from seqedge.documents.folders import translate_folder
    from seqedge.documents.job import FileReport
    from seqedge.files.outputs.output import OutputExistsError
    from seqedge.formats.registry import FORMATS, format_of

__all__ = [
    "FORMATS",
    "FileReport",
    "OutputExistsError",
    "TranslatedDocument",
    "format_of",
    "translate_document",
    "translate_file",
    "translate_folder",
]

# Names load on first use, as every start of the command line reads the registry of formats.
_MODULES = {
    "FORMATS": "formats.registry",
    "FileReport": "documents.job",
    "OutputExistsError": "files.outputs.output",
    "TranslatedDocument": "documents.document",
    "format_of": "formats.registry",
    "translate_document": "documents.document",
    "translate_file": "documents.files",
    "translate_folder": "documents.folders",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"seqedge.{_MODULES[name]}"), name)

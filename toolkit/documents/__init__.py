"""Translate whole files and keep their structure. A format's library loads when it is first used."""

from seqedge.documents.document import TranslatedDocument, translate_document
from seqedge.documents.files import FileReport, translate_file
from seqedge.documents.folders import translate_folder
from seqedge.documents.formats import FORMATS, format_of

__all__ = [
    "FORMATS",
    "FileReport",
    "TranslatedDocument",
    "format_of",
    "translate_document",
    "translate_file",
    "translate_folder",
]

"""Translate whole files and keep their structure. A format's library loads when it is first used."""

from seqedge.documents.document import TranslatedDocument, translate_document
from seqedge.documents.files import translate_file
from seqedge.documents.folders import translate_folder
from seqedge.documents.formats import FORMATS, format_of
from seqedge.documents.job import FileReport
from seqedge.files.outputs.output import OutputExistsError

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

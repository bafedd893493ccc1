"""The names of the public API that are about documents. `seqedge` itself has them too."""

from seqedge.formats.document import TranslatedDocument
from seqedge.jobs.job import FileReport
from seqedge.jobs.outputs import OutputExistsError
from seqedge.jobs.run import translate_document, translate_file, translate_folder

__all__ = [
    "FileReport",
    "OutputExistsError",
    "TranslatedDocument",
    "translate_document",
    "translate_file",
    "translate_folder",
]

"""Export, quantize and run encoder-decoder models on ONNX Runtime."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from seqedge.runtime.small_install import name_missing_libraries

if TYPE_CHECKING:
    from seqedge.conversion import export as export
    from seqedge.conversion import quantize as quantize
    from seqedge.diagnosis import diagnose as diagnose
    from seqedge.evaluation import evaluate as evaluate
    from seqedge.formats.catalogues.merge import Update as Update
    from seqedge.formats.document import TranslatedDocument as TranslatedDocument
    from seqedge.formats.subtitles import subtitles as subtitles
    from seqedge.inspection import inspect as inspect
    from seqedge.inspection import self_check as self_check
    from seqedge.jobs.actors import ship_model as ship_model
    from seqedge.jobs.batches import ColumnTranslator as ColumnTranslator
    from seqedge.jobs.job import FileOptions as FileOptions
    from seqedge.jobs.job import FileReport as FileReport
    from seqedge.jobs.outputs import OutputExistsError as OutputExistsError
    from seqedge.jobs.run import translate_document as translate_document
    from seqedge.jobs.run import translate_file as translate_file
    from seqedge.jobs.run import translate_folder as translate_folder
    from seqedge.models.cache import available_models as available_models
    from seqedge.models.cache import cached_models as cached_models
    from seqedge.models.cache import remove_cached as remove_cached
    from seqedge.models.loading import LoadOptions as LoadOptions
    from seqedge.runner import Runner as Runner
    from seqedge.runtime.errors import SeqedgeError as SeqedgeError
    from seqedge.runtime.languages.detection import Detection as Detection
    from seqedge.runtime.options import Decoding as Decoding
    from seqedge.runtime.results import Markup as Markup
    from seqedge.runtime.results import Score as Score
    from seqedge.runtime.results import TokenTranslation as TokenTranslation
    from seqedge.runtime.results import Translation as Translation
    from seqedge.runtime.tasks.results import Answer as Answer
    from seqedge.runtime.tasks.results import Classification as Classification
    from seqedge.runtime.tasks.results import Entity as Entity
    from seqedge.runtime.tasks.results import Filled as Filled
    from seqedge.runtime.tasks.results import GeneratedText as GeneratedText
    from seqedge.runtime.tasks.results import Transcript as Transcript
    from seqedge.translation.languages import detect as detect
    from seqedge.translation.options import TranslateOptions as TranslateOptions
    from seqedge.translator import Translator as Translator

__version__ = "0.7.0"

# Names load on first use, so that an app that only translates needs none of the exporters' libraries.
_NAMES = {
    "conversion": "export quantize",
    "diagnosis": "diagnose",
    "evaluation": "evaluate",
    "formats.catalogues.merge": "Update",
    "formats.document": "TranslatedDocument",
    "formats.subtitles": "subtitles",
    "inspection": "inspect self_check",
    "jobs.batches": "ColumnTranslator",
    "jobs.actors": "ship_model",
    "jobs.job": "FileOptions FileReport",
    "jobs.outputs": "OutputExistsError",
    "jobs.run": "translate_document translate_file translate_folder",
    "models.cache": "available_models cached_models remove_cached",
    "models.loading": "LoadOptions",
    "runner": "Runner",
    "runtime.errors": "SeqedgeError",
    "runtime.languages.detection": "Detection",
    "runtime.options": "Decoding",
    "runtime.results": "Markup Score TokenTranslation Translation",
    "runtime.tasks.results": "Answer Classification Entity Filled GeneratedText Transcript",
    "translation.languages": "detect",
    "translation.options": "TranslateOptions",
    "translator": "Translator",
}
_MODULES = {name: module for module, names in _NAMES.items() for name in names.split()}
if not TYPE_CHECKING:  # a type checker can't work this list out, and goes by the imports above
    __all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name in ("documents", "modules"):  # the public modules
        return import_module(f"seqedge.{name}")
    if name not in _MODULES:
        raise AttributeError(f"module 'seqedge' has no attribute {name!r}")
    return getattr(import_module(f"seqedge.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*_MODULES, "__version__"]


name_missing_libraries()

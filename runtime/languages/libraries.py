"""The libraries of language data, which an app that installs its dependencies one by one may lack."""

import logging
from functools import cache
from importlib import import_module

from seqedge.runtime.languages.cldr import EXTRACT, LocaleData, locale_data
from seqedge.runtime.languages.variants import everyday_code

_LOST_WITHOUT = {
    "py3langid": "sentences in other languages aren't noticed",
    "babel": "units, times and separators aren't checked",
}


@cache
def is_installed(library: str) -> bool:
    """Imports the library. If it is missing, says once which guard is off, so that translation can go on."""
    try:
        import_module(library)
    except ImportError:
        logging.getLogger("seqedge").warning(
            "%s is missing, so %s. Install it: pip install %s", library, _LOST_WITHOUT[library], library
        )
        return False
    return True


def has_cldr() -> bool:
    return EXTRACT.exists() or is_installed("babel")


@cache
def known_locale(language: str) -> LocaleData | None:
    """None for a language that CLDR lacks, and without CLDR."""
    return locale_data(everyday_code(language)) if has_cldr() else None

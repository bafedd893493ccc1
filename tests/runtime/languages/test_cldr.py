"""The extract that the small install has in babel's place."""

import runpy
import shutil

import pytest
from babel import Locale
from babel.units import format_unit

from seqedge.runtime.languages import cldr

LANGUAGES = ["en", "en_GB", "de", "fr", "ro", "ru", "pl", "ar", "cy", "zh"]


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_unit_takes_the_form_that_babel_gives_it(language):
    data = cldr.locale_data(language)
    for number in (0, 1, 2, 5, 11, 21, 100, 101, 119, 200, 201, 1000, 1012, 54_321):
        assert data.plural_form(number) == Locale.parse(language).plural_form(number)
    feet = data.unit_patterns["length-foot"]["long"][data.plural_form(22)]
    assert feet.format(22) == format_unit(22, "length-foot", locale=language)


@pytest.mark.slow
def test_the_extract_says_the_same_as_babel(tmp_path):
    copy = runpy.run_path(shutil.copy(cldr.__file__, tmp_path))
    copy["write_extract"](copy["EXTRACT"])
    for language in LANGUAGES:
        assert vars(copy["locale_data"](language)) == vars(cldr.locale_data(language))
    assert copy["locale_data"]("qqq") is None
    assert copy["regional_marks"]("es", "MX") == cldr.regional_marks("es", "MX") == (".", ",")
    assert [copy["usual_scripts"]()[language] for language in ("de", "uk", "ja")] == ["Latn", "Cyrl", "Jpan"]

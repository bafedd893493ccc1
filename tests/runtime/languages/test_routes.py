import pytest

from seqedge.runtime.bundle.folder import open_bundle
from seqedge.runtime.bundle.manifest import Route
from seqedge.runtime.errors import LanguageError
from seqedge.runtime.languages.routes import choose_route


@pytest.fixture(scope="module")
def t5(t5_float32):
    return open_bundle(t5_float32).manifest


@pytest.mark.parametrize("name", ["de", "DE", "de-DE", "deu", "German"])
def test_the_only_source_may_be_left_out(t5, name):
    assert choose_route(t5, None, name) == Route("en", "de", "translate English to German: ")


@pytest.mark.parametrize("target", [None, "es", "Gibberish"])
def test_a_missing_target_lists_those_that_the_model_has(t5, target):
    with pytest.raises(LanguageError, match=r"de \(German\), fr \(French\), ro \(Romanian\)"):
        choose_route(t5, None, target)


def test_a_source_that_the_model_lacks_is_refused(t5):
    with pytest.raises(LanguageError, match=r"from 'fr'\. It has en"):
        choose_route(t5, "fr", "de")


def test_a_model_with_one_direction_needs_no_language(marian_float32):
    assert choose_route(open_bundle(marian_float32).manifest, None, None) == Route("en", "de")

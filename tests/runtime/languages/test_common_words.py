"""Which sentences show their language without the detector."""

import pytest

from seqedge.runtime.languages.detection import is_plainly_in


@pytest.mark.parametrize("text", ["I don't care.", "Pay before noon.", "Grün was at the shop in a red hat."])
def test_a_name_or_a_word_that_another_language_has_too_leaves_a_sentence_english(text):
    assert is_plainly_in(text, "en")


@pytest.mark.parametrize("text", ["Come va a casa?", "Het was in de week af.", "To się nie uda, sorry."])
def test_words_that_english_has_too_do_not_make_a_sentence_english(text):
    assert not is_plainly_in(text, "en")

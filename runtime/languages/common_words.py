"""The commonest words of some languages, which show without a detector that a sentence is ordinary.

Loading the detector takes longer than translating a sentence. A word that is also common in a language
without a list here is left out, as it would hide that language from the detector.
"""

import re
from collections import Counter
from collections.abc import Sequence

_WORDS = {
    "en": """
        the and you your yours that this these those with without from what when where which who why how there
        their they them she his him our its it's i'm i'll i've i'd you're we're that's let's don't doesn't
        didn't can't won't isn't wasn't aren't couldn't cannot not never nothing nobody some something any
        anything every everything each other another only very too much many more most less few been being
        were would could should shall might must does did done about above after again before below between
        into onto out off under until up down while because than then now here today tomorrow yesterday please
        thank thanks hello hi welcome sorry yes good great nice new old next previous first last little small
        large long high low free right wrong dark one two three four five get got go goes going make made take
        see know think want need like love use used try keep look find found give come say said work works add
        save saved open close closed show edit delete deleted remove select choose enter click press create
        change changed update upload download search sign failed invalid required unknown empty loading name
        file files user users password account email settings item items list day days week year time people
        world morning night room house home way thing water book cat dog well back just still always often
        ever early away around across along among against during through since though although unless whether
        either neither both enough such own several anyone everyone someone yourself myself you'll you've
        we'll we've they're he's she's there's what's haven't hasn't weren't wouldn't shouldn't seven eight
        nine twelve twenty hundred thousand third twice better worse worst poor awful lovely happy easy ready
        busy clean dirty cheap expensive heavy deep wide slow quiet cold dry young broken available able whole
        near went gone took taken knew known saw asks buy bought pay paid brought leave kept walk wait stay
        sleep eat read write wrote written speak call feel seems looks needs wants makes takes means follow
        allow avoid return receive provide include apply share view hide reset retry undo confirm using having
        doing getting making coming working looking waiting running missing money food breakfast dinner coffee
        tea milk staff customer delivery price value number amount size field screen device network request
        answer weeks years months month hours hour feet inch inches pounds friend friends family mother father
        sister brother child children woman women city country street window floor bathroom kitchen weather
        things life
        """,
    "de": """
        der und ist nicht ich wir sie ein eine einen mit auf für von zu sind wird haben auch sehr bitte die
        das den dem des im zum zur es hat sich nach bei aus dass wie oder aber guten danke
        """,
    "fr": """
        les des est une pas je nous vous il elle dans pour avec sur cette sont très bonjour merci c'est le
        la de du et un en à que qui ne se au aux ce sa ses son ont été mais ou
        """,
    "es": """
        los las una por con para muy pero está están yo usted y el del hola gracias cómo qué fue hay la de
        que en un se su al es lo le más como mi nada
        """,
    "it": """
        che non sono è della degli gli molto questo questa anche grazie ciao per nel ho il di buongiorno la
        le un una si ha con del al da più ma mi come
        """,
    "pt": """
        não uma com muito você está são foi os ao obrigado obrigada olá em é isso meu minha de que um da se
        na mais para por dos das como
        """,
    "nl": """
        het een niet ik wij zijn van voor met ook naar maar heeft hebben deze dat bedankt de en op te er dit
        die aan bij je u wel goed geen mijn
        """,
    "ro": """
        și şi în sunt pentru să cu pe că acest foarte nu este fost mulțumesc de la un o se care din mai al
        ale sau ca
        """,
    "pl": "się nie jest że jak czy ale jestem są dla bardzo przez był dziękuję w z",
    "cs": "jsem jsou není že ale jak velmi byl který děkuji také když",
    "sv": "och är inte jag att för på ett till tack mycket det som",
    "da": "og ikke jeg på til af meget tak det som",
    "fi": "ei että oli ovat minä hän tämä mutta kiitos kanssa olen",
    "tr": "bir ve için çok değil bu ile ama teşekkür merhaba",
    "id": "yang dan tidak saya ini itu dengan untuk adalah anda",
}
# Signs of English that other languages have too. They count only where `_may_be_english` holds.
_LIKELY_ENGLISH = re.compile(r"of|by|is|are|as|it|has|was|be|(?:th|wh)\w+|\w{3,}(?:ed|ly|ght|ness)")
_WEAK_ENGLISH = "a i in on to at an we my me he or if so do no all for had have can will"
_ENOUGH = 0.2  # of a sentence's words
_MOST_ACCENTED = 0.15  # of an English sentence's words, as in names

_LANGUAGES: dict[str, list[str]] = {}
for _language, _words in _WORDS.items():
    for _word in set(_words.split()):
        _LANGUAGES.setdefault(_word, []).append(_language)
_WEAK = frozenset(_WEAK_ENGLISH.split())


def languages_of(words: Sequence[str]) -> Counter[str]:
    """For each language, how many of the words, which are in small letters, are common in it."""
    return Counter(language for word in words for language in _LANGUAGES.get(word, ()))


def is_plainly(language: str, words: Sequence[str]) -> bool:
    """Whether enough of the words are common in the language, and fewer in any other."""
    found = languages_of(words)
    own = found.pop(language, 0)
    if language == "en" and _may_be_english(words, max(found.values(), default=0)):
        own += sum(bool(_LIKELY_ENGLISH.fullmatch(word)) for word in words)
        weak = len(_WEAK.intersection(words))
        own += weak if own or weak >= max(2, len(words) / 2) else 0
    return own >= _ENOUGH * len(words) and own > max(found.values(), default=0)


def _may_be_english(words: Sequence[str], foreign: int) -> bool:
    """`foreign` words are common in another language. One is allowed, beside one that is only English."""
    accented = sum(not word.isascii() for word in words)
    if foreign > 1 or accented > _MOST_ACCENTED * len(words):
        return False
    return not (foreign or accented) or any(_LANGUAGES.get(word) == ["en"] for word in words)

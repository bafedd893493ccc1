import pytest

from seqedge.runtime.errors import InputError
from seqedge.translation.glossary_file import read_glossary


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8", target="de"):
        (tmp_path / "terms.csv").write_bytes(text.encode(encoding))
        return read_glossary(tmp_path / "terms.csv", source="en", target=target).terms

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        "dog,Köter\nAcme\n",
        "dog;Köter\r\n;\r\n\r\nAcme;\r\n",
        "dog\tKöter\t\rAcme\tAcme\t",
        '"dog", "Köter"\n Acme ,\n',
        "sep=;\ndog;Köter\nAcme;\n",
        "Our terms,,\n,,\nSOURCE,Target,Note\ndog,Köter,rude\nAcme,,a name\n",
        "Translation;Term\nKöter;dog\n;Acme\n",
        "fr,de-DE,English\nchien,Köter,dog\n,,Acme\n",
        ",dog,Köter\n,Acme,\n",
    ],
)
def test_a_glossary_reads_the_same_however_it_was_saved(read, text, encoding):
    assert read(text, encoding) == {"dog": "Köter", "Acme": "Acme"}


def test_a_separator_inside_a_term_is_part_of_it(read):
    assert read('"Acme, Inc.";"Acme; AG"\nyes, sir;ja, Herr\n') == {
        "Acme, Inc.": "Acme; AG",
        "yes, sir": "ja, Herr",
    }


def test_an_entry_that_looks_like_a_header_is_an_entry(read):
    assert read("source,Quelle\nEnglish,German\n") == {"source": "Quelle", "English": "German"}


def test_the_target_language_gives_the_code_page(read):
    assert read("dog,собака\n", "cp1251", target="ru") == {"dog": "собака"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("dog,Hund\ndog,Köter\n", ":2: this term already has another"),
        ("dog,Hund\nAcme, Inc.,Acme\n", ":2: more than two columns"),
        ("dog,Hund\n,Katze\n", ":2: the source term"),
        ('dog,"Hund\ncat,Katze\n', "quote"),
        ("en,fr\ndog,chien\n", ":1: the header has no column for the target language"),
        ("\n\n", "no terms"),
        ("PK\x03\x04\x14\0\0\0\x08\0", "Save it as CSV"),
    ],
)
def test_an_unclear_glossary_is_refused_with_the_cause(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)

import json

import pytest


def test_each_argument_gets_a_line(command):
    status, output, _ = command("detect", "Il pacco non è mai arrivato.", "123")
    assert (status, output) == (0, "it\t1.00\tItalian\nund\t0.00\tunknown\n")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_is_one_text_unless_each_line_is_asked_for(command, tmp_path, encoding):
    text = "Nous sommes fermés le dimanche.\r\n\r\nLa chambre était sale.\r\nThank you!\r\n"
    (tmp_path / "a.txt").write_bytes(text.encode(encoding))
    assert json.loads(command("detect", "--json", "-i", "a.txt")[1])["language"] == "fr"
    rows = command("detect", "--each-line", stdin=text.encode(encoding))[1].splitlines()
    assert [row.split("\t")[0] for row in rows] == ["fr", "und", "fr", "en"]


def test_the_markup_of_a_document_does_not_count(command, tmp_path):
    script = "// the handler that shows the menu when the user clicks on it\n" * 80
    (tmp_path / "a.html").write_text(f"<script>{script}</script><p>Il pacco non &egrave; mai arrivato.</p>")
    assert command("detect", "-i", "a.html")[1].startswith("it\t")


@pytest.mark.parametrize("name", ["missing.txt", "."])
def test_a_file_that_cannot_be_read_is_an_error(command, name):
    status, output, errors = command("detect", "-i", name)
    assert (status, output, errors.count("\n")) == (1, "", 1)

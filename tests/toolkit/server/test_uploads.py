"""An upload goes through the same entry as a file on the command line."""

import gzip
import io

import pytest
from fake_models import FakeModel

from seqedge.jobs.job import FileJob, FileOptions
from seqedge.jobs.run import run
from seqedge.runtime.errors import InputError
from seqedge.server.work.upload import Upload
from seqedge.translator import translator_for


@pytest.mark.parametrize("source", ["en", "auto"])
def test_a_file_that_programs_read_is_refused(server, source):
    files = {"file": ("package.json", b'{"name": "shop", "scripts": {"test": "echo No tests here"}}')}
    reply = server.post("/translate_file", files=files, data={"source": source, "target": "de"})
    assert reply.status_code == 400
    assert "npm package manifest" in reply.json()["error"]


def translated(upload):
    options, output = FileOptions(source="en", column=upload.column), io.BytesIO()
    run(FileJob.of(translator_for(FakeModel()), options), upload.input, output)
    return output.getvalue()


def test_a_table_has_its_column_translated():
    assert (
        translated(Upload.of("a.csv", b"city,text\nBath,Go.\n", column=["text"])) == b"city,text\nBath,Tb.\n"
    )


def test_an_upload_is_not_decompressed():
    with pytest.raises(InputError, match="binary"):
        translated(Upload.of("a.txt", gzip.compress(b"Go home.\n" * 100)))

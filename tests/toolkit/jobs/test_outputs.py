import os
import stat

import pytest
from hypothesis import given
from hypothesis import strategies as st

from seqedge.io.streams import hash_bytes
from seqedge.jobs.outputs import OutputExistsError, claim
from seqedge.jobs.record import RECORD_NAME, OutputEntry, RecordFile
from seqedge.runtime.errors import InputError

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX modes")


def put(path, data=b"new", inputs=(), **options):
    with claim(path, inputs) as output, output.write(**options) as file:
        file.write(data)


def with_mode(path, mode):
    path.write_text("text")
    path.chmod(mode)
    return path


@pytest.fixture(autouse=True)
def _usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


@posix
@pytest.mark.parametrize(
    ("input", "replaced", "expected"),
    [
        (0o600, None, 0o600),
        (0o640, None, 0o640),
        (0o444, None, 0o644),
        (0o777, None, 0o644),
        (0o644, 0o600, 0o600),
        (0o600, 0o664, 0o600),
        (0o644, 0o664, 0o664),
    ],
)
def test_an_output_is_as_private_as_its_input_and_as_the_file_it_replaces(
    tmp_path, input, replaced, expected
):
    if replaced:
        with_mode(tmp_path / "out", replaced)
    with claim(tmp_path / "out", [with_mode(tmp_path / "in", input)]) as output, output.write() as file:
        assert not os.fstat(file.fileno()).st_mode & 0o044 & ~expected
    assert stat.S_IMODE((tmp_path / "out").stat().st_mode) == expected


@pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="only root can choose any group")
def test_an_output_for_a_group_gets_that_group(tmp_path):
    os.chown(with_mode(tmp_path / "in", 0o640), -1, 4321)
    put(tmp_path / "out", inputs=[tmp_path / "in"])
    status = (tmp_path / "out").stat()
    assert (status.st_gid, stat.S_IMODE(status.st_mode)) == (4321, 0o640)


def test_an_edit_made_during_the_job_is_kept(tmp_path):
    put(path := tmp_path / "out", b"old")
    with pytest.raises(OutputExistsError, match="changed while"), claim(path) as output, output.write():
        path.write_text("mine")
    with claim(path) as output:
        assert not output.is_replaceable
    assert (path.read_text(), os.listdir(tmp_path)) == ("mine", ["out"])  # noqa: PTH208


def test_two_jobs_cannot_write_one_output(tmp_path):
    with claim(tmp_path / "out"), pytest.raises(InputError, match="Another job"):
        put(tmp_path / "out")


@posix
def test_a_link_is_written_through(tmp_path):
    (tmp_path / "link").symlink_to("real")
    put(tmp_path / "link")
    with claim(tmp_path / "real") as output:
        assert output.is_ours and (tmp_path / "link").is_symlink()


def test_an_unwritable_cache_costs_only_the_record(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("SEQEDGE_CACHE", str(with_mode(tmp_path / "a file", 0o644)))
    put(tmp_path / "out")
    assert (tmp_path / "out").read_text() == "new" and caplog.text.count("Can't write the record") == 1


def test_a_folder_that_has_a_record_gets_every_entry(tmp_path):
    (tmp_path / RECORD_NAME).touch()
    put(tmp_path / "out")
    assert list(RecordFile(tmp_path / RECORD_NAME).entries) == ["out"]


def test_a_merge_conflict_in_the_record_costs_no_other_line(tmp_path):
    (tmp_path / RECORD_NAME).touch()
    entry = OutputEntry(source="s", options="o", messages={"k1": "h1", "k2": "h2"})
    put(tmp_path / "out", entry=entry)
    lines = (tmp_path / RECORD_NAME).read_text().splitlines(keepends=True)
    lines[-1:] = [
        "<<<<<<< ours\n",
        lines[-1],
        "=======\n",
        '["out", "k3", "h3"]\n',
        ">>>>>>> theirs\n",
        '["ou',
    ]
    (tmp_path / RECORD_NAME).write_text("".join(lines))
    record = RecordFile(tmp_path / RECORD_NAME)
    assert record.is_damaged and record.entries["out"].messages == {**entry.messages, "k3": "h3"}


def test_runs_that_share_a_record_keep_each_others_entries(tmp_path):
    first, second = RecordFile(tmp_path / RECORD_NAME), RecordFile(tmp_path / RECORD_NAME)
    first.append("de", OutputEntry(source="1"))
    second.append("fr", OutputEntry(source="2"))
    first.tidy(forget_absent=False)
    assert list(RecordFile(first.path).entries) == ["de", "fr"]


@given(st.lists(st.text("a\r\n", max_size=4).map(str.encode)))
def test_a_hash_does_not_depend_on_where_blocks_are_cut(blocks):
    assert hash_bytes(blocks) == hash_bytes([b"".join(blocks)])

"""Jobs on Ray clusters that stay on this machine's loopback address."""

import gzip
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest
import table_doubles
from fake_models import rot13
from table_doubles import recording_bundle, sentences, take_seen

import seqedge
from seqedge.jobs.cluster import LOCAL_NODE, kept_on_this_machine, session
from seqedge.runtime.errors import InputError

pytestmark = pytest.mark.slow

SUPPORT = Path(table_doubles.__file__).parent
PATIENCE = 240  # seconds


@pytest.fixture(scope="module", autouse=True)
def _importable_doubles():
    pytest.importorskip("ray")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(SUPPORT), prepend=os.pathsep)
        patch.setenv("RAY_worker_niceness", "0")  # or the actors would starve beside other tests
        yield


def wait_for(condition, process):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert process.poll() is None, process.stderr.read()
        assert time.monotonic() < deadline
        time.sleep(0.05)


class TestTwoNodes:
    @pytest.fixture(scope="class")
    @staticmethod
    def cluster(tmp_path_factory):
        """Each node has one core and a cache of its own. Returns the address and the folder of the caches."""
        from ray.cluster_utils import Cluster

        caches = tmp_path_factory.mktemp("nodes")
        # Ray's sockets lie in its folder, whose path must therefore be short.
        with kept_on_this_machine(), tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            Path(folder, "ray").mkdir()
            cluster = Cluster(enable_token_auth=False)
            try:
                for name in "ab":
                    with pytest.MonkeyPatch.context() as patch:
                        patch.setenv("NODE", name)
                        patch.setenv("RAY_TMPDIR", folder)  # where Ray notes the cluster's address
                        patch.setenv("SEQEDGE_CACHE", str(caches / name))
                        cluster.add_node(num_cpus=1, temp_dir=folder, no_monitor=True, **LOCAL_NODE)
                yield cluster.address, caches
            finally:
                cluster.shutdown()

    def test_each_row_comes_once_although_an_actor_and_the_driver_are_killed(self, cluster, tmp_path):
        import pyarrow as pa
        import pyarrow.parquet as pq

        (address, caches), (bundle, watch) = cluster, recording_bundle(tmp_path)
        (shards := tmp_path / "shards").mkdir()
        first, second, third = sentences(200), sentences(200, 200), sentences(9000, 400)
        (shards / "1.csv.gz").write_bytes(gzip.compress("\n".join(["text", *first]).encode()))
        pq.write_table(pa.table({"text": second}), shards / "2.parquet")
        (shards / "2b.csv").write_text("id,body\n1,No such column.\n")
        (shards / "3.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in third))

        def start(output, *more):
            job = f"translate -i {shards} -o {tmp_path / output} --column text --add-columns --raw --from en"
            command = [
                sys.executable,
                table_doubles.__file__,
                *job.split(),
                "--to",
                "de",
                "-m",
                bundle,
                *more,
            ]
            return subprocess.Popen(command, stderr=subprocess.PIPE, text=True)

        def nodes():
            return {json.loads(file.read_text() or "[0, 0]")[1] for file in watch.glob("load-*")}

        (watch / "kill-at-250").touch()
        (watch / "wait-at-1000").touch()  # in the third window of the last shard
        journal = tmp_path / "many" / "3.jsonl.seqedge-resume"
        with start("many", "--ray", address) as driver:
            try:
                wait_for(lambda: journal.exists() and journal.read_bytes().count(b"\n") == 2, driver)
                wait_for(lambda: nodes() >= {"a", "b"}, driver)
            finally:
                driver.kill()
        assert not (watch / "kill-at-250").exists()
        for file in watch.glob("load-*"):
            model, node, threads = json.loads(file.read_text())
            assert (Path(model).parent, threads) == (caches / node / "shipped", 1)
        take_seen(watch)
        (watch / "wait-at-1000").unlink()

        errors = start("many", "--ray", address).communicate(timeout=PATIENCE)[1]
        assert errors.splitlines()[-1].endswith("1 translated, 2 unchanged, 0 kept, 1 failed."), errors
        assert len(errors.splitlines()) == 3, errors
        assert set(take_seen(watch)) == set(third[384:])

        start("one").communicate(timeout=PATIENCE)
        for name in ("1.csv.gz", "2.parquet", "3.jsonl"):
            assert (tmp_path / "many" / name).read_bytes() == (tmp_path / "one" / name).read_bytes()
        rows = map(json.loads, (tmp_path / "many" / "3.jsonl").read_text().splitlines())
        assert [row["text_de"] for row in rows] == list(map(rot13, third))

    def test_a_program_uses_its_own_connection_and_a_real_model(self, cluster, t5_int8, tmp_path):
        import ray

        with session(cluster[0]):
            options = {
                "model": seqedge.ship_model(t5_int8),
                "column": "text",
                "target": "de",
                "add_columns": True,
            }
            rows = ray.data.from_items([{"text": "We have 5 dogs."}, {"text": None}], override_num_blocks=1)
            rows = rows.map_batches(
                seqedge.ColumnTranslator,
                fn_constructor_kwargs=options,
                compute=ray.data.ActorPoolStrategy(size=1),
                num_cpus=1,
            )
            assert [row["text_de"] for row in rows.take_all()] == ["Wir haben 5 Hunde.", None]

            (tmp_path / "a.csv").write_text("id,text\n007,We have 5 dogs.\n")
            translator, paths = (
                seqedge.Translator(t5_int8, threads=1),
                (tmp_path / "a.csv", tmp_path / "b.csv"),
            )
            seqedge.translate_file(translator, *paths, column="text", target="de", ray=cluster[0])
            assert (paths[1].read_text(), ray.is_initialized()) == ("id,text\n007,Wir haben 5 Hunde.\n", True)


def test_a_local_cluster_stays_on_this_machine_and_translates_plain_text(tmp_path):
    psutil = pytest.importorskip("psutil")
    bundle, watch = recording_bundle(tmp_path)
    (tmp_path / "a.txt").write_text("We have 5 dogs.\r\n\r\nGo home.")
    (tmp_path / "terms.csv").write_text("home,heim\n")
    (watch / "wait-at-5").touch()
    job = f"translate -i a.txt -o b.txt --glossary terms.csv --from en --ray local --threads 1 -m {bundle}"
    command = [sys.executable, table_doubles.__file__, *job.split()]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, cwd=tmp_path) as driver:
        try:
            wait_for(lambda: list(watch.glob("load-*")), driver)
            processes = [psutil.Process(driver.pid), *psutil.Process(driver.pid).children(recursive=True)]
            found = [process.as_dict(["cmdline", "net_connections", "environ"]) for process in processes]
        finally:
            (watch / "wait-at-5").unlink()
        assert (driver.communicate(timeout=PATIENCE)[1], driver.returncode) == ("", 0)
    assert (
        tmp_path / "b.txt"
    ).read_bytes() == f"{rot13('We have 5 dogs.')}\r\n\r\n{rot13('Go')} heim.".encode()
    sockets = [one for each in found for one in each["net_connections"] or ()]
    addresses = {address.ip for one in sockets for address in (one.laddr, one.raddr) if address}
    assert addresses
    assert addresses <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    programs = {Path(word).name: each for each in found for word in (each["cmdline"] or ())[:3]}
    assert "dashboard.py" not in programs
    assert programs["gcs_server"]["environ"]["RAY_AUTH_MODE"] == "token"


def test_a_cluster_that_does_not_answer_is_an_error():
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        with (
            pytest.raises(InputError, match="Can't use the Ray cluster"),
            session(f"127.0.0.1:{ours.getsockname()[1]}"),
        ):
            pass

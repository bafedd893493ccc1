import math
import os

import pytest

from seqedge.runtime.devices import cores

V1 = "5:memory:/other\n2:cpu,cpuacct:/docker/one\n"


@pytest.mark.parametrize(
    ("groups", "files", "expected"),
    [
        (None, {}, math.inf),
        ("0::/\n", {"cpu.max": "max 100000"}, math.inf),
        ("0::/\n", {"cpu.max": "150000 100000"}, 1.5),
        ("0::/a/b\n", {"a/cpu.max": "200000 100000", "a/b/cpu.max": "800000 100000"}, 2),
        (V1, {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, math.inf),
        (V1, {"cpu/cpu.cfs_quota_us": "300000", "cpu/cpu.cfs_period_us": "100000"}, 3),
    ],
)
def test_reads_the_quota_of_either_kind_of_control_group(tmp_path, groups, files, expected):
    texts = {f"sys/fs/cgroup/{name}": text + "\n" for name, text in files.items()}
    for name, text in (texts | ({"proc/self/cgroup": groups} if groups else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert cores.cpu_quota(tmp_path) == expected


@pytest.mark.parametrize(("allowed", "quota", "expected"), [(3, math.inf, 3), (16, 1.5, 2), (16, 0.1, 1)])
def test_the_tighter_of_affinity_and_quota_counts(monkeypatch, allowed, quota, expected):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(allowed)), raising=False)
    monkeypatch.setattr(cores, "cpu_quota", lambda: quota)
    assert cores.usable_cores() == expected

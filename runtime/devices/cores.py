"""How many cores this process may use."""

import math
import os
from pathlib import Path


def usable_cores(wanted: int | None = None) -> int:
    """As many as are `wanted`, or all, within the affinity and the container's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, math.ceil(min(wanted or cores, cores, cpu_quota())))


def cpu_quota(root: Path = Path("/")) -> float:
    """The tightest CPU limit of this process's control groups, in cores. Infinite where there is none."""
    mount = root / "sys/fs/cgroup"
    limits = [math.inf]
    for line in _read(root / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        group = Path(path.lstrip("/"))
        # A limit may sit on any ancestor, and a container sees its own group as the mount's root.
        for folder in (group, *group.parents):
            if controllers:
                names = ("cpu.cfs_quota_us", "cpu.cfs_period_us")
                fields = [_read(mount / "cpu" / folder / name) for name in names]
            else:
                fields = _read(mount / folder / "cpu.max").split()
            if fields and all(field.isdigit() for field in fields):
                limits.append(int(fields[0]) / int(fields[1]))
    return min(limits)


def _read(file: Path) -> str:
    try:
        return file.read_text(errors="replace").strip()
    except OSError:
        return ""

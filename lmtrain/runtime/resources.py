"""How much memory and how many cores the process may really use."""

import math
import os
import re
from collections.abc import Iterator
from pathlib import Path

import psutil

from lmtrain.errors import InputError

_CGROUPS = Path("/sys/fs/cgroup")
_MEMBERSHIP = Path("/proc/self/cgroup")


def parse_size(size: int | str) -> int:
    """Bytes from a number, a size such as `512M` or `1.5GB`, or a share such as `50%`."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?) *(?:([KMGT]?)I?B?|(%))", str(size).strip().upper())
    if not match:
        raise InputError(f"--memory {size}: give a size such as 512M, 4G or 50%")
    unit = available_memory() / 100 if match[3] else 1024 ** " KMGT".index(match[2] or " ")
    return int(float(match[1]) * unit)


def available_memory() -> int:
    """What the process could grow to, within the machine's and any container's limit."""
    free = psutil.virtual_memory().available
    for folder in _cgroup_folders("memory"):
        # The page cache counts as used but gives way, so only anonymous memory is subtracted.
        stat = dict(line.split() for line in _read(folder / "memory.stat").splitlines())
        used = int(stat.get("anon", stat.get("total_rss", 0)))
        for name in ("memory.max", "memory.high", "memory.limit_in_bytes"):
            if (limit := _read(folder / name)).isdigit():
                free = min(free, int(limit) - used)
    return int(free + psutil.Process().memory_info().rss)


def available_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    for folder in _cgroup_folders("cpu"):
        quota, _, period = _read(folder / "cpu.max").partition(" ")
        if quota.isdigit():
            cores = min(cores or 1, math.ceil(int(quota) / int(period)))
    return cores or 1


def _cgroup_folders(controller: str) -> Iterator[Path]:
    """The process's control groups and their ancestors, in either version of the hierarchy."""
    for line in _read(_MEMBERSHIP).splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            group = Path(path.lstrip("/"))
            yield from (_CGROUPS / controllers / part for part in (group, *group.parents))


def _read(path: Path) -> str:
    return path.read_text().strip() if os.access(path, os.R_OK) else ""

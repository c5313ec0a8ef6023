"""How much of the machine a job may use."""

import math
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from pathlib import Path

import psutil
import torch
from threadpoolctl import ThreadpoolController

from kernelgap.errors import KernelgapError

THREADED_ROWS = 1000
THREADED_TREE_ROWS = 200_000
MAX_THREADS = 8
CGROUPS, MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def _control_groups(controller: str) -> list[Path]:
    """The folders of this process's control group and those above it, where containers and jobs set limits."""
    folders = []
    for line in MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else ():
        _, controllers, name = line.split(":", 2)
        if not controllers or controller in controllers.split(","):  # version 2 has one tree for all
            group = Path(name.lstrip("/"))
            folders += [CGROUPS / controllers / above for above in (group, *group.parents)]
    return folders


def _numbers(folder: Path, *files: str) -> list[int]:
    """The positive numbers in those of the files that exist. "max" and -1 mean no limit."""
    words = [word for name in files if (folder / name).exists() for word in (folder / name).read_text().split()]
    return [int(word) for word in words if word.isdigit()]


@cache
def cores() -> int:
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    if (granted := os.environ.get("SLURM_CPUS_PER_TASK", "")).isdigit():
        limits.append(int(granted))
    for folder in _control_groups("cpu"):
        if len(quota := _numbers(folder, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")) == 2:
            limits.append(math.ceil(quota[0] / quota[1]))
    return max(1, min(limits))


def threads_for(rows: int) -> int:
    """Threads follow the size of the problem, never the launcher, because they change rounding."""
    return 1 if rows <= THREADED_ROWS else min(cores(), MAX_THREADS)


# Once glibc has freed one block this large, it stops handing smaller ones back to the system. Faulting
# their pages in again for every temporary array was a sixth of a small run.
torch.empty(31 * 2**20, dtype=torch.uint8)


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


@contextmanager
def threads(rows: int) -> Iterator[None]:
    """Set torch's threads for a problem. NumPy's BLAS gets one: its idle threads spin against torch's."""
    before = torch.get_num_threads()
    with _thread_pools().limit(limits=1, user_api="blas"):
        torch.set_num_threads(threads_for(rows))
        try:
            yield
        finally:
            torch.set_num_threads(before)


@cache
def _tree_pools() -> ThreadpoolController:
    import sklearn.ensemble  # noqa: F401  # it brings an OpenMP library of its own

    return ThreadpoolController()


def tree_threads(rows: int) -> AbstractContextManager[object]:
    """Boosting synchronises its threads so often that, beside any other busy process, two take a hundred times one."""
    return _tree_pools().limit(limits=1 if rows <= THREADED_TREE_ROWS else cores(), user_api="openmp")


def _room_in_control_groups() -> Iterator[int]:
    for folder in _control_groups("memory"):
        if limit := _numbers(folder, "memory.max", "memory.limit_in_bytes"):
            # Cached files count as used, and give way.
            stat = dict(line.split() for line in (folder / "memory.stat").read_text().splitlines())
            cached = sum(int(stat.get(f"total_{kind}", stat.get(kind, 0))) for kind in ("inactive_file", "active_file"))
            yield limit[0] - sum(_numbers(folder, "memory.current", "memory.usage_in_bytes")) + cached


def free_memory(device: torch.device) -> int:
    """Bytes that this process could still allocate, within a container's limit, a Slurm job's, and `ulimit -v`."""
    if device.type == "cuda":  # torch reuses the blocks that it has cached
        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + cached
    process = psutil.Process()
    room = [psutil.virtual_memory().available, *_room_in_control_groups()]
    if (megabytes := os.environ.get("SLURM_MEM_PER_NODE", "")).isdigit() and int(megabytes):
        room.append(int(megabytes) * 2**20 - process.memory_info().rss)
    if hasattr(psutil, "RLIMIT_AS") and (cap := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
        room.append(cap - process.memory_info().vms)
    return min(room)


def find_device(name: str) -> torch.device:
    if name not in ("cpu", "cuda"):
        raise KernelgapError(f"device={name} is unknown. Choose from: cpu, cuda")
    if name == "cuda" and not torch.cuda.is_available():
        raise KernelgapError("device=cuda needs a GPU and a CUDA build of torch; none was found. Use device=cpu")
    return torch.device(name)

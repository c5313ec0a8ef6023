"""How much of the machine a job may use."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import psutil
import torch
from threadpoolctl import ThreadpoolController

from kernelgap.errors import KernelgapError

THREADED_ROWS = 1000
MAX_THREADS = 8


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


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


def free_memory(device: torch.device) -> int:
    """Bytes that this process could still allocate, under `ulimit -v` too."""
    if device.type == "cuda":
        return torch.cuda.mem_get_info(device)[0]
    free = psutil.virtual_memory().available
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        cap = process.rlimit(psutil.RLIMIT_AS)[0]
        if cap != psutil.RLIM_INFINITY:
            free = min(free, cap - process.memory_info().vms)
    return free


def find_device(name: str) -> torch.device:
    if name not in ("cpu", "cuda"):
        raise KernelgapError(f"device={name} is unknown. Choose from: cpu, cuda")
    if name == "cuda" and not torch.cuda.is_available():
        raise KernelgapError("device=cuda needs a GPU and a CUDA build of torch; none was found. Use device=cpu")
    return torch.device(name)

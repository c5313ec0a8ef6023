"""Jobs on this machine's cores, where one that dies takes no other with it."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from functools import cache
from typing import Any

from kernelgap.errors import KernelgapError
from kernelgap.tracking.job import DIED, Job, Outcome

type Aside = Callable[..., Any]
"""Calls a function with its arguments, here or `in_worker`."""


class WorkerDiedError(KernelgapError):
    pass


@cache
def warm_up() -> Any:
    """Start importing now, beside the main process. Every worker is then forked from that one, ready.

    Windows has no fork server, and its socket's name does not fit under a long TMPDIR. Workers then start afresh.
    """
    if "forkserver" in multiprocessing.get_all_start_methods():
        from multiprocessing import forkserver

        multiprocessing.set_forkserver_preload(["kernelgap.cli.worker"])
        with suppress(OSError):
            forkserver.ensure_running()
            return multiprocessing.get_context("forkserver")
    return multiprocessing.get_context("spawn")


def _start_worker() -> None:
    def follow_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the main process's to handle
    threading.Thread(target=follow_parent, daemon=True).start()


def _execute(job: Job) -> Outcome:
    from kernelgap.tracking.execute import execute

    return execute(job)


def _worker() -> ProcessPoolExecutor:
    """A pool of one: a larger pool fails all its jobs when any worker dies."""
    return ProcessPoolExecutor(1, warm_up(), _start_worker)


def _check(jobs: Sequence[Job]) -> int:
    from kernelgap.cli import preflight

    return preflight.check(jobs)


def check(jobs: Sequence[Job]) -> int:
    """The checks run in a worker too, which spares the main process the imports and any crash in a user's code."""
    try:
        return in_worker(_check, jobs)
    except WorkerDiedError:
        return 1


def in_worker(step: Callable[..., Any], /, *arguments: Any) -> Any:
    try:
        return _worker().submit(step, *arguments).result()
    except BrokenProcessPool:
        raise WorkerDiedError(f"A step of the sweep failed. {DIED}") from None
    finally:
        _stop_workers()


def _stop_workers() -> None:
    for child in multiprocessing.active_children():
        child.kill()
        child.join()


def run_all(jobs: Sequence[Job], workers: int) -> Generator[tuple[int, Outcome]]:
    """Yield each job's number and outcome as it ends."""
    waiting = iter(enumerate(jobs))
    running: dict[Future[Outcome], tuple[int, ProcessPoolExecutor]] = {}

    def feed(worker: ProcessPoolExecutor) -> None:
        for number, job in waiting:
            try:
                future = worker.submit(_execute, job)
            except BrokenProcessPool:
                future = (worker := _worker()).submit(_execute, job)
            running[future] = number, worker
            return
        worker.shutdown(wait=False)

    try:
        for _ in range(min(workers, len(jobs))):
            feed(_worker())
        while running:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                number, worker = running.pop(future)
                feed(worker)
                yield number, Outcome(jobs[number], error=DIED) if future.exception() else future.result()
    finally:
        _stop_workers()

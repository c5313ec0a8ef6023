"""Finding a sweep's mistakes before its first job starts."""

import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from kernelgap.errors import DataError, KernelgapError, MemoryShortageError
from kernelgap.library.fitting import check as check_method
from kernelgap.methods.building import Experiment
from kernelgap.runtime.estimate import Estimate
from kernelgap.runtime.resources import cores, find_device, threads_for
from kernelgap.tracking.job import Job


def _logging_seconds(rows: int) -> float:
    """Of a run's scores, plots and files. The plots thin a long record."""
    return 0.2 + min(2e-4 * rows, 3.0) + 1e-5 * rows


def check_config(job: Job, here: bool = True) -> Experiment:
    """What can be checked without the data. A job that will not run `here` looks for its GPU when it starts."""
    config = job.config if here or job.config["device"] != "cuda" else job.config | {"device": "cpu"}
    experiment = Experiment.of(config)
    find_device(config["device"])
    return experiment


def _key(node: dict[str, Any], *ignored: str) -> str:
    return json.dumps({key: value for key, value in node.items() if key not in ignored}, default=str)


@dataclass
class _Alike:
    """Jobs that differ only in seed and fold, and so fit alike."""

    job: Job
    experiment: Experiment
    count: int = 0


def _distinct(jobs: Sequence[Job], here: bool) -> list[list[_Alike]]:
    """Check every configuration, then keep for each dataset one job of each method."""
    by_data: dict[str, dict[str, _Alike]] = {}
    checked: dict[str, Experiment] = {}
    for job in jobs:
        seed = job.config["seed"]
        if (key := _key(job.config | {"seed": type(seed) is int and seed >= 0})) not in checked:
            checked[key] = check_config(job, here)
        methods = by_data.setdefault(_key(job.config["dataset"], "fold"), {})
        methods.setdefault(_key(job.config, "seed", "dataset"), _Alike(job, checked[key])).count += 1
    return [list(methods.values()) for methods in by_data.values()]


def _announce(times: list[tuple[_Alike, Estimate]], workers: int) -> None:
    by_method: dict[str, float] = defaultdict(float)
    for alike, estimate in times:
        by_method[alike.job.method] += alike.count * estimate.seconds
    slowest, estimate = max(times, key=lambda pair: by_method[pair[0].job.method])
    share = by_method[slowest.job.method] / sum(by_method.values())
    quicker = (
        [f"leaving out {slowest.job.method} ({share:.0%} of the time)"] if len(by_method) > 1 else estimate.quicker
    )
    runs = sum(alike.count for alike, _ in times)
    Estimate(sum(by_method.values()) / min(workers, runs), (*quicker, "fewer seeds or folds")).announce(
        f"These {runs:,} runs", from_worker=True
    )


def _attempt(step: Callable[[Any], Any], argument: Any, job: Job) -> Any:
    """The step's result, or the error that will fail this job alone. A mistake in its configuration is raised."""
    try:
        return step(argument)
    except Exception as error:
        if isinstance(error, KernelgapError) and not isinstance(error, DataError):
            raise KernelgapError(f"{error}\nIn: {job.command}") from None
        return error


def check(jobs: Sequence[Job], here: bool = True) -> int:
    """Refuse the sweep if any job is misconfigured, and return how many jobs the machine can run at once.

    A bad or oversized data file is left to fail its own jobs, unless it fails them all.
    """
    faults: list[Exception] = []
    unread: dict[str | None, Exception] = {}
    rows, times, readable = [], [], set()
    for methods in _distinct(jobs, here):
        job, experiment = methods[0].job, methods[0].experiment
        data, path = _attempt(experiment.load, experiment.seed, job), job.config["dataset"].get("path")
        if isinstance(data, Exception):
            faults.append(unread.setdefault(path, data))
            continue
        readable.add(path)
        for alike in methods:
            result = _attempt(partial(check_method, alike.experiment.method), data, alike.job)
            if isinstance(result, Estimate):
                times.append((alike, replace(result, seconds=result.seconds + _logging_seconds(len(data.rows)))))
            if isinstance(result, Estimate) or (isinstance(result, MemoryShortageError) and not here):
                rows.append(np.bincount(data.train.task).max())
            else:
                faults.append(result)
    # A file that one job can read is sound, so another job's trouble with it is a typo.
    typos = [error for path, error in unread.items() if path and path in readable]
    if (fatal := typos if rows else faults) and all(isinstance(fault, DataError) for fault in fatal):
        raise fatal[0]
    on_gpu = any(job.config["device"] == "cuda" for job in jobs)  # each was checked against the whole card
    workers = 1 if on_gpu else max(1, cores() // threads_for(max(rows, default=0)))
    if times and here and not on_gpu:
        _announce(times, workers)
    return workers

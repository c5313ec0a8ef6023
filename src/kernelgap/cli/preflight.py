"""Finding a sweep's mistakes before its first job starts."""

import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from kernelgap.data import Dataset
from kernelgap.errors import DataError, KernelgapError, MemoryShortageError
from kernelgap.library.fitting import check as check_method
from kernelgap.methods import Auto, GaussianProcess, Method
from kernelgap.methods.building import Experiment
from kernelgap.runtime.estimate import Estimate
from kernelgap.runtime.resources import MAX_THREADS, cores, find_device
from kernelgap.tracking.job import Job

AROUND_THE_RUNS = 6.0  # seconds, for each worker's imports and the report


def estimated(method: Method, data: Dataset) -> Estimate:
    """Of a whole run, or the error that would fail it."""
    estimate = check_method(method, data)
    seconds = estimate.seconds + 0.12 + min(3e-5 * len(data.rows), 1.0) + 1e-5 * len(data.rows)
    if isinstance(method, GaussianProcess | Auto):  # its joint densities and figures follow the cost of its fit
        seconds += min(1.5 * estimate.seconds, 0.3 + 0.55 * estimate.seconds)
    return replace(estimate, seconds=seconds)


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
    seconds = AROUND_THE_RUNS + sum(by_method.values()) / min(workers, runs)
    Estimate(seconds, (*quicker, "fewer seeds or folds")).announce_sweep(runs)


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
    threaded, times, readable = [], [], set()
    for methods in _distinct(jobs, here):
        job, experiment = methods[0].job, methods[0].experiment
        data, path = _attempt(experiment.load, experiment.seed, job), job.config["dataset"].get("path")
        if isinstance(data, Exception):
            faults.append(unread.setdefault(path, data))
            continue
        readable.add(path)
        for alike in methods:
            result = _attempt(partial(estimated, alike.experiment.method), data, alike.job)
            if isinstance(result, Estimate):
                times.append((alike, result))
            if isinstance(result, Estimate) or (isinstance(result, MemoryShortageError) and not here):
                threaded.append(isinstance(result, Estimate) and result.is_threaded)
            else:
                faults.append(result)
    # A file that one job can read is sound, so another job's trouble with it is a typo.
    typos = [error for path, error in unread.items() if path and path in readable]
    if (fatal := typos if threaded else faults) and all(isinstance(fault, DataError) for fault in fatal):
        raise fatal[0]
    on_gpu = any(job.config["device"] == "cuda" for job in jobs)  # each was checked against the whole card
    workers = 1 if on_gpu else max(1, cores() // MAX_THREADS) if any(threaded) else cores()
    if times and here and not on_gpu:
        _announce(times, workers)
    return workers

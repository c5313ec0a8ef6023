"""Finding a sweep's mistakes before its first job starts."""

import json
from collections.abc import Sequence
from typing import Any

from kernelgap.build import Experiment
from kernelgap.data import Dataset
from kernelgap.errors import DataError, KernelgapError
from kernelgap.fitting import prepare
from kernelgap.resources import cores, find_device, threads_for
from kernelgap.tracking.job import Job


def check_config(job: Job) -> Experiment:
    """What can be checked without the data."""
    experiment = Experiment.of(job.config)
    find_device(experiment.device)
    return experiment


def _key(node: dict[str, Any], *ignored: str) -> str:
    return json.dumps({key: value for key, value in node.items() if key not in ignored}, default=str)


def check(jobs: Sequence[Job]) -> int:
    """Refuse the sweep if any job is misconfigured, and return how many jobs the cores can run at once.

    A bad or oversized data file is left to fail its own jobs, unless it fails them all.
    """
    by_data: dict[str, dict[str, tuple[Job, Experiment]]] = {}
    seen = set()
    for job in jobs:
        valid_seed = type(job.config["seed"]) is int and job.config["seed"] >= 0
        if (key := _key(job.config, "seed" * valid_seed)) not in seen:
            seen.add(key)
            by_data.setdefault(_key(job.config["dataset"], "fold"), {}).setdefault(
                _key(job.config, "seed", "dataset"), (job, check_config(job))
            )

    faults: list[Exception] = []
    rows, unread, readable = [], {}, set()
    for methods in by_data.values():
        first, experiment = next(iter(methods.values()))
        data = _loaded(experiment, faults)
        if data is None:
            unread[first.config["dataset"].get("path")] = faults[-1:]
            continue
        readable.add(first.config["dataset"].get("path"))
        for job, experiment in methods.values():
            try:
                rows.append(
                    prepare(
                        data,
                        experiment.kernel,
                        experiment.model,
                        experiment.inference,
                        experiment.seed,
                        experiment.device,
                    )[0].longest
                )
            except DataError as error:
                faults.append(error)
            except KernelgapError as error:
                raise KernelgapError(f"{error}\nIn: {job.command}") from None
            except Exception:  # a fault in a user's class: its job will record the traceback
                rows.append(0)
    # A file that one job can read is sound, so another job's trouble with it is a typo.
    for errors in (errors for path, errors in unread.items() if path and path in readable):
        faults, rows = errors, []
    if not rows and all(isinstance(each, DataError) for each in faults):
        raise faults[0]
    if any(job.config["device"] == "cuda" for job in jobs):  # each was checked against the whole card
        return 1
    return max(1, cores() // threads_for(max(rows, default=0)))


def _loaded(experiment: Experiment, faults: list[Exception]) -> Dataset | None:
    try:
        return experiment.load(experiment.seed)
    except Exception as error:
        if isinstance(error, KernelgapError) and not isinstance(error, DataError):
            raise
        faults.append(error)
        return None

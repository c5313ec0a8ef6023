"""A backtest that suits each table: which methods run, and on which folds."""

import json
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from kernelgap.cli.compose import Composer
from kernelgap.cli.naming import is_auto, is_rival
from kernelgap.cli.overrides import key_of
from kernelgap.cli.plan import Planned
from kernelgap.cli.pool import Aside
from kernelgap.errors import KernelgapError
from kernelgap.runtime.estimate import Estimate
from kernelgap.tracking.job import Job

if TYPE_CHECKING:
    from kernelgap.data import Dataset

# Seconds on two cores, by the methods' own estimates and never by a clock, so that a table gets one plan everywhere.
BUDGET, QUICK = 180.0, 6.0
FEWEST_FOLDS, FEWEST_KERNELS = 5, 2


@dataclass(frozen=True)
class Freedom:
    """What the user has left open."""

    methods: Mapping[str, Sequence[str]]  # those for each shape of data; empty where the user has named them
    folds: bool
    typed: frozenset[str]  # the keys of all overrides

    def is_optional(self, job: Job) -> bool:
        """A kernel that takes one of the user's keys is wanted."""
        takes = any(key_of(word) in self.typed for word in job.arguments if word.startswith("kernel."))
        return bool(self.methods) and "method" in job.choices and not takes


@dataclass(frozen=True)
class Choice:
    kept: list[bool]
    folds: list[int]  # none for a table that is left out
    overrides: tuple[str, ...] = ()


def _estimate(job: Job, data: Dataset) -> Estimate | None:
    """None for a method that cannot take the data."""
    from kernelgap.cli import preflight

    try:
        return preflight.estimated(preflight.check_config(job, here=False).method, data)
    except KernelgapError:
        return None


def _too_costly(jobs: Sequence[Job], estimates: dict[int, Estimate]) -> set[int]:
    """The methods that would take longer than `auto`, or more cores, but for the quickest few kernels."""
    auto = next((estimates[place] for place in estimates if is_auto(jobs[place].config)), Estimate(0.0))
    limit = max(QUICK, 1.5 * auto.seconds)
    kernels = [place for place in estimates if "kernel" in jobs[place].config and not is_rival(jobs[place].config)]
    quickest = sorted(kernels, key=lambda place: estimates[place].seconds)[:FEWEST_KERNELS]

    def needs_more_cores(own: Estimate) -> bool:
        return own.is_threaded and not auto.is_threaded

    return {
        place
        for place, own in estimates.items()
        if own.seconds > 3 * limit or (place not in quickest and (own.seconds > limit or needs_more_cores(own)))
    }


def choose(jobs: Sequence[Job], freedom: Freedom) -> Choice:
    """For jobs on one dataset. Where it cannot be read, they go on to fail with their own message."""
    from kernelgap.cli import preflight
    from kernelgap.data.cutting import orderable
    from kernelgap.evaluation.predictions import layout_of

    cut = jobs[0].config["dataset"]
    try:
        experiment = preflight.check_config(jobs[0], here=False)
        data = experiment.load(experiment.seed)
    except KernelgapError:
        return Choice([True] * len(jobs), [0])
    if not np.ptp(data.rows.y):
        print(f"{jobs[0].dataset}: {data.columns.y!r} never varies, and is left out.", file=sys.stderr, flush=True)
        return Choice([True] * len(jobs), [])
    shape, estimates = layout_of(data.columns).shape, {}
    for place, job in enumerate(jobs):
        if not freedom.is_optional(job):
            estimates[place] = _estimate(job, data) or Estimate(0.0)
        elif job.choices["method"] in freedom.methods[shape] and (estimate := _estimate(job, data)):
            estimates[place] = estimate
    for place in _too_costly(jobs, estimates):
        if freedom.is_optional(jobs[place]):
            del estimates[place]
    kept = [place in estimates for place in range(len(jobs))]
    if cut["holdout"] == "thirds":
        inputs = orderable(data.rows, data.columns)
        names = ", ".join(data.columns.x[dim] for dim in inputs)
        print(
            f"{jobs[0].dataset}: the target is {data.columns.y}, and the folds are {names}.",
            file=sys.stderr,
            flush=True,
        )
        return Choice(kept, list(range(len(inputs))))
    count = cut["folds"]
    if freedom.folds and freedom.methods:
        at_once = 1 if any(estimate.is_threaded for estimate in estimates.values()) else 2
        each = sum(estimate.seconds for estimate in estimates.values()) / at_once
        count = int(np.clip(BUDGET // max(each, 1), min(FEWEST_FOLDS, count), count))
    folds = np.linspace(0, cut["folds"] - 1, count).round().astype(int).tolist()
    is_spelled_out = cut["holdout"] == "gaps" and {"dataset.folds", "dataset.holdout_size"} <= freedom.typed
    overrides = ("dataset.holdout=gap",) if is_spelled_out and shape == "series" else ()
    return Choice(kept, folds, overrides)


def suited(
    composer: Composer, planned: Planned, methods: Mapping[str, Sequence[str]], typed: Sequence[str], aside: Aside
) -> Planned:
    """`planned` has every candidate, on fold 0 unless the user gave folds."""
    keys = frozenset(map(key_of, typed))
    freedom = Freedom({} if "method" in keys else methods, not keys & {"dataset.fold", "dataset.folds"}, keys)
    is_open = "dataset.fold" not in keys and all("dataset.fold=0" in words for words in planned)
    by_data: dict[str, Planned] = {}
    for words, job in planned.items():
        by_data.setdefault(json.dumps(job.config["dataset"], default=str), {})[words] = job
    jobs: Planned = {}
    for candidates in by_data.values():
        choice = aside(choose, list(candidates.values()), freedom)
        kept = [words for words, keep in zip(candidates, choice.kept, strict=True) if keep]
        if not kept:
            raise KernelgapError("None of hydra.sweeper.methods can take this table. Give method")
        for fold in choice.folds if is_open or not choice.folds else [0]:
            for words in kept:
                cut = [f"dataset.fold={fold}" if fold and word == "dataset.fold=0" else word for word in words]
                jobs[*cut, *choice.overrides] = composer.job([*cut, *choice.overrides])
        if freedom.methods and is_open and len(choice.folds) > 1:
            names = ", ".join(dict.fromkeys(candidates[words].method for words in kept))
            print(f"{candidates[kept[0]].dataset}: {len(choice.folds)} folds of {names}.", file=sys.stderr, flush=True)
    if not jobs:
        raise KernelgapError("There is nothing to compare methods on")
    return jobs

"""Long records, large maps and many tasks, each through the library and through the shell.

In the shell we also score, plot and log the run, and the peer is a script that only reads the file and fits.
"""

import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import pandas as pd

from benchmarks import ours, peers, problems
from benchmarks.commands import empty
from benchmarks.library import no_worse
from benchmarks.measure import Measurement, call, command, row


@dataclass(frozen=True)
class Job:
    name: str
    formula: str
    columns: dict[str, Any] = field(default_factory=dict)
    noise_start: float | None = None  # with it, the fit has the one start that the formula gives

    @property
    def overrides(self) -> list[str]:
        words = [f"kernel.formula={self.formula}", "inference=optimize", "dataset.y=y", "dataset.holdout=none"]
        words += [f"dataset.{key}={value}" for key, value in self.columns.items()]
        started = [f"model.noise_std={{start:{self.noise_start}}}", "inference.starts=1"]
        return words if self.noise_start is None else words + started

    def rows(
        self, table: pd.DataFrame, peer: str = "", theirs: Callable[[str], Measurement] | None = None
    ) -> Iterator[str]:
        with empty() as folder:
            table.to_csv(file := str(folder / "table.csv"), index=False)
            mine = call(ours.fit_file, file, self.formula, self.noise_start, self.columns)
            other = theirs(file) if theirs else None
            (nlml, rmse), answer = mine.answer, other and other.answer
            if isinstance(answer, list):
                check = f"{no_worse(nlml, answer[:1])}; RMSE {rmse:.4f} against {answer[1]:.4f}"
            else:
                check = no_worse(nlml, [answer]) if answer else f"NLML {nlml:.4f}"
            yield row(self.name, mine, peer, other, check)
            run = command(["kernelgap", "dataset=csv", f"dataset.path={file}", *self.overrides], folder)
            yield row("in the shell", run, peer, other and replace(other, seconds=other.as_a_script))


def stars(options: Namespace) -> Iterator[str]:
    for kind, start in problems.STAR_STARTS.items():
        settings = [f"{name}={{start: {value}}}" for name, value in start.items()]
        formula = f"rotation({', '.join(settings[:5])})"
        if kind == "sho":
            formula = f"sho({', '.join(settings[:3])}) + matern12({', '.join(settings[3:5])})"
        for rows in (10_000, 100_000, 1_000_000):
            job = Job(f"`{kind}{' + matern12' if kind == 'sho' else ''}`, {rows:,}", formula, {}, start["noise_std"])
            peer = partial(call, peers.celerite_fit, kind)
            yield from job.rows(problems.star(kind, rows), "celerite2, L-BFGS-B", peer)


def seasons(options: Namespace) -> Iterator[str]:
    job = Job("a level, a day and a week, 17,520", "seasonal(seasons=[1, 7])")
    peer = partial(call, peers.unobserved_components, limit=60 * options.patience)
    yield from job.rows(problems.half_hours(17_520), "UnobservedComponents", peer)
    yield from replace(job, name="175,200").rows(problems.half_hours(175_200))


def maps(options: Namespace) -> Iterator[str]:
    job = Job("`matern32`, 100,000 x 2, and 40,000 predictions", "matern32", {"x": ["east", "north"], "split": "split"})
    yield from job.rows(problems.field(100_000), "GPBoost", partial(call, peers.gpboost))
    yield from replace(job, name="1,000,000 x 2").rows(problems.field(1_000_000))


def tasks(options: Namespace) -> Iterator[str]:
    yield from Job("`matern`, 10,000 uneven tasks of 10", "matern", {"task": "task"}).rows(problems.short_tasks(10_000))


def kriging(options: Namespace) -> Iterator[str]:
    with empty() as folder:
        problems.field(2000, side=200).to_csv(file := str(folder / "table.csv"), index=False)
        mine = call(ours.default_on_map, file)
        for tool in ("PyKrige", "GSTools"):
            other = call(peers.kriging, tool, file, limit=30)
            check = f"RMSE {mine.answer[0]:.3f}" + (f" against {other.answer:.3f}" if other.answer else "")
            yield row("the default on 2,000 points, onto a 200 x 200 grid", mine, tool, other, check)


def satellite(options: Namespace) -> Iterator[str]:
    if options.satellite:
        mine = call(ours.default_on_map, str(options.satellite))
        limit = options.patience * mine.seconds
        other = options.baselines and command([sys.executable, options.baselines / "gpboost_satellite.py"], limit=limit)
        check = "RMSE {:.3f}, coverage {:.3f}".format(*mine.answer) + (
            f"; {other.answer.splitlines()[-1]}" if other and not other.stopped else ""
        )
        yield row("the default on the satellite problem", mine, "GPBoost", other, check)


CASES = {case.__name__: case for case in (stars, seasons, maps, tasks, kriging, satellite)}

"""Benchmarks through the command line, from start to exit, each in an empty folder."""

import re
import sqlite3
import sys
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from benchmarks.measure import Measurement, command, row
from benchmarks.problems import series

KERNELS = "kernel=rbf,matern12,matern32,matern52,piecewise1"


@contextmanager
def empty() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


def fresh(*words: object) -> Measurement:
    with empty() as folder:
        return command(words, folder)


def _baseline(options: Namespace) -> list[object]:
    return [sys.executable, "-m", "benchmarks.hydra_script", options.baselines.resolve() / "plain_sweep.py"]


def one_run(options: Namespace) -> Iterator[str]:
    yield row("`--help`", command(["kernelgap", "--help"]))
    theirs = options.baselines and fresh(*_baseline(options))
    yield row(
        "one run, the baseline's settings",
        fresh("kernelgap", "kernel=rbf", "inference=lengthscale"),
        "plain_sweep.py",
        theirs,
    )
    yield row("one run, our defaults", fresh("kernelgap"), "plain_sweep.py", theirs)


def _swept(program: list[object], *words: str) -> Measurement:
    """An untimed run makes the store, which the baseline's parallel jobs would corrupt. The answer is the mean NLML."""
    with empty() as folder:
        command(program, folder)
        measured = command([*program, "-m", KERNELS, *words], folder)
        with closing(sqlite3.connect(folder / "mlruns" / "mlflow.db")) as store:
            (mean,) = store.execute("SELECT avg(value) FROM latest_metrics WHERE key = 'nlml_train'").fetchone()
    return replace(measured, answer=mean)


def _sweep(options: Namespace, inference: str, seeds: int, ours: str, theirs: str) -> str:
    """The baseline draws other data from a seed, so the NLMLs agree only as means over draws."""
    words = (f"seed=range({seeds})", f"inference={inference}")
    mine = _swept(["kernelgap"], *words, f"hydra/launcher={ours}")
    other = options.baselines and _swept(_baseline(options), *words, f"hydra/launcher={theirs}")
    check = f"mean NLML {mine.answer:.2f} against {other.answer:.2f}, on other draws" if other else ""
    return row(f"{5 * seeds} runs, `{inference}`, {ours} launcher", mine, f"plain_sweep.py, {theirs}", other, check)


def sweeps(options: Namespace) -> Iterator[str]:
    for inference in ("lengthscale", "optimize"):
        yield _sweep(options, inference, 40, "local", "joblib")


def sweeps_basic(options: Namespace) -> Iterator[str]:
    """The baseline's `optimize` is slow here, so it gets fewer runs, which counts our start-up against us more."""
    for inference, seeds in (("lengthscale", 40), ("optimize", 10)):
        yield _sweep(options, inference, seeds, "basic", "basic")


def long_sweep(options: Namespace) -> Iterator[str]:
    with empty() as folder:
        first = command(
            ["kernelgap", "-m", "seed=range(200)", KERNELS, "inference=optimize"],
            folder,
            until=lambda: any(folder.glob("mlruns/artifacts/*/*/model.npz")),
        )
    yield row("first result of 1,000 runs", first)
    for seeds in (200, 2000):
        measured = fresh(
            "kernelgap", "-m", f"seed=range({seeds})", "method=rbf", "kernel.lengthscale=0.2", "kernel.variance=1"
        )
        yield row(
            f"{seeds:,} runs with nothing to fit", measured, check=f"{1000 * measured.seconds / seeds:.0f} ms each"
        )


def long_series(options: Namespace) -> Iterator[str]:
    for rows in (100_000, 1_000_000):
        with empty() as folder:
            pd.DataFrame(dict(zip("xy", series(rows), strict=True))).to_csv(folder / "long.csv", index=False)
            run = command(["kernelgap", "dataset=csv", "dataset.path=long.csv", "method=matern32"], folder)
            yield row(f"a whole run on {rows:,} rows", run)
            run_id = re.findall(r"Run (\w{32})", run.answer)[0]
            yield row(
                f"`predict`, {rows:,} rows",
                command(["kernelgap", "predict", run_id, "long.csv", "--output", "out.csv"], folder),
            )


def _multiply_runs(file: Path, copies: int) -> None:
    """Each copy of the store's runs stands for another seed."""
    with closing(sqlite3.connect(file)) as store, store:
        for table in ("runs", "params", "tags", "latest_metrics"):
            columns = [each[1] for each in store.execute(f"PRAGMA table_info({table})")]
            changed = {"run_uuid": "substr(run_uuid, 7) || printf('%06d', n)"}
            if table in ("params", "tags"):
                changed["value"] = "iif(key IN ('seed', 'kernelgap.test_rows'), value || '00' || n, value)"
            copy = f"WITH RECURSIVE copies(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < {copies})"
            store.execute(
                f"{copy} INSERT INTO {table} SELECT {', '.join(changed.get(each, each) for each in columns)} FROM "
                f"{table}, copies"
            )


def browsing(options: Namespace) -> Iterator[str]:
    with empty() as folder:
        command(["kernelgap", "-m", "seed=0,1", KERNELS], folder)
        _multiply_runs(folder / "mlruns" / "mlflow.db", 999)
        yield row("`report` on 10,000 runs", command(["kernelgap", "report"], folder))
        link = folder / "link"
        ui = command(
            ["sh", "-c", f"exec kernelgap ui > {link.name}"],
            folder,
            until=lambda: link.exists() and link.stat().st_size > 0,
        )
        yield row("`ui`, until it answers", ui)


def backtests(options: Namespace) -> Iterator[str]:
    """A seasonal walk with holes in it."""
    for name, step, rows, period in (("20 years of months", "MS", 240, 12), ("a year of hours", "h", 8760, 24)):
        rng, at = np.random.default_rng(rows), np.arange(rows)
        y = np.sin(2 * np.pi * at / period) + rng.normal(0, 0.1, rows).cumsum() + rng.normal(0, 0.2, rows)
        for start in rng.integers(rows, size=round(rows**0.5 / 4)):
            y[start : start + rng.integers(1, period)] = np.nan
        with empty() as folder:
            table = pd.DataFrame({"time": pd.date_range("2000-01-01", periods=rows, freq=step), "y": y})
            table.to_csv(folder / "record.csv", index=False)
            yield row(
                f"`compare`, {name}",
                command(["kernelgap", "-m", "experiment=compare", "dataset.path=record.csv"], folder),
            )
            yield row("its `report --html`", command(["kernelgap", "report", "--html", "page.html"], folder))


def networks(options: Namespace) -> Iterator[str]:
    for method in ("ensemble", "bnn", "deep_gp"):
        yield row(f"`{method}` of depth 4, gap problem", fresh("kernelgap", f"method={method}", "method.depth=4"))


def precipitation(options: Namespace) -> Iterator[str]:
    if not options.stations:
        return
    count, theirs = pd.read_csv(options.stations)["station"].nunique(), None
    if options.baselines:
        printed = command([sys.executable, options.baselines / "plain_fkl.py", 292, count]).answer
        theirs = Measurement(float(re.findall(r"schedule ([\d.]+)", printed)[0]), 0)
    table = (
        "dataset=csv",
        f"dataset.path={options.stations.resolve()}",
        "dataset.x=day",
        "dataset.y=value",
        "dataset.task=station",
    )
    for device in ("cpu", "cuda")[: 1 + torch.cuda.is_available()]:
        mine = fresh(
            "kernelgap", *table, "dataset.holdout=end", "dataset.holdout_from=293", "kernel=fkl", f"device={device}"
        )
        check = ", ".join(" ".join(each) for each in re.findall(r"(rmse_ood|diag_nlml_ood) +(\S{1,5})", mine.answer))
        yield row(f"`fkl`, {count} stations, {device}", mine, "plain_fkl.py's schedule", theirs, check)


CASES = {
    each.__name__: each
    for each in (one_run, sweeps, sweeps_basic, long_sweep, long_series, browsing, backtests, networks, precipitation)
}

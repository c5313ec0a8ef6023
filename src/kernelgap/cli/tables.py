"""Results on standard output."""

import shlex
import sys

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table

from kernelgap.evaluation.formats import caption, ranking_text
from kernelgap.evaluation.ranking import METRICS, Ranking
from kernelgap.tracking.job import Outcome

BACKTEST_KEYS = (
    "experiment",
    "dataset",
    "dataset.fold",
    "dataset.folds",
    "dataset.adjacent",
    "dataset.id_size",
    "seed",
)


def print_table(title: str, text: pd.DataFrame, note: str = "") -> None:
    """As wide as it needs: a number is never cut short."""
    console = Console(markup=False, emoji=False, highlight=False, width=10_000)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for place, name in enumerate(text.columns):
        table.add_column(name, justify="right" if place else "left")
    for row in text.itertuples(index=False):
        table.add_row(*row)
    console.print(title, style="bold")
    console.print(table)
    console.print(f"{note}\n" if note else "")


def print_run(outcome: Outcome) -> None:
    run = outcome.run or {}
    metrics = {key.removeprefix("metrics."): value for key, value in run.items() if key.startswith("metrics.")}
    names = [
        *(name for name in METRICS if name in metrics),
        *sorted(metrics.keys() - {*METRICS, "on_bound", "rows_dropped", "rows_unused", "outliers"}),
    ]
    if "tags.kernelgap.same_model" in run:  # its findings say the same in fewer lines
        names = [name for name in names if not name.startswith("fit.")]
    values = [f"{metrics[name]:.{10 if 'period' in name else 6}g}" for name in names]  # a star's is known that well
    print_table(outcome.job.name, pd.DataFrame({"metric": names, "value": values}))
    if found := run.get("tags.kernelgap.found"):
        print("Found:", *(f"- {line}" for line in found.splitlines()), sep="\n")
    if same := run.get("tags.kernelgap.same_model"):
        print(f"The same model by name:\n  {same}")
    for note in filter(None, run.get("tags.kernelgap.notes", "").split("; ")):
        print(f"Note: {note}.")
    print(f"Run {run['run_id']}" + (" (finished before, and reused)" if outcome.reused else ""))
    print("Browse with: kernelgap ui", file=sys.stderr)


def _final_fit(ranking: Ranking) -> str | None:
    """After a backtest, the winner's own command without the cuts."""
    run = ranking.runs[(ranking.runs["method"] == ranking.best) & ranking.runs["finished"]].iloc[-1]
    words = shlex.split(run["tags.kernelgap.command"])[1:]
    if not str(run.get("params.dataset.fold")).isdigit() or words[:1] == ["rerun"]:
        return None
    kept = [
        word
        for word in words
        if (key := word.partition("=")[0]) not in BACKTEST_KEYS and not key.startswith("dataset.holdout")
    ]
    return shlex.join(["kernelgap", f"dataset={run['params.dataset']}", *kept, "dataset.holdout=none"])


def print_ranking(ranking: Ranking) -> None:
    lines = [caption(ranking), ranking.verdict_on_rivals()]
    if ranking.best and len(ranking.table) > 1 and (command := _final_fit(ranking)):
        lines.append(f"To fit {ranking.best} on all the data:\n  {command}")
    print_table(ranking.data, ranking_text(ranking), "\n".join(filter(None, lines)))

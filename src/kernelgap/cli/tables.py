"""Results on standard output."""

from collections.abc import Sequence

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table

from kernelgap.evaluation.formats import caption, ranking_text
from kernelgap.evaluation.ranking import METRICS, Ranking
from kernelgap.evaluation.verdict import final_fit
from kernelgap.tracking.job import Outcome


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


def print_ranking(ranking: Ranking, verdict: Sequence[str]) -> None:
    lines = [caption(ranking), *verdict]
    if command := final_fit(ranking):
        lines.append(f"To fit {ranking.recommended} on all the data:\n  {command}")
    print_table(ranking.data, ranking_text(ranking), "\n".join(lines))

"""`kernelgap report`: tables and figures across an experiment's runs."""

import argparse
import re
import sys

import pandas as pd

from kernelgap.cli import tables
from kernelgap.data.writing import as_csv, check_format, check_output, replacing, write_table
from kernelgap.errors import KernelgapError
from kernelgap.evaluation import formats
from kernelgap.evaluation.grouping import group_runs
from kernelgap.evaluation.ranking import Ranking, against_baseline, rank
from kernelgap.plots.canvas import png
from kernelgap.plots.comparison import plot_ranking
from kernelgap.tracking.runs import FILE_TAG, data_files
from kernelgap.tracking.store import Row, Store, explained

REPORTS = "reports"  # an experiment of their own keeps them out of the table of runs
MAX_FIGURES = 20
FORMS = ("csv", "markdown", "latex")


def _log(store: Store, name: str, rankings: list[Ranking], table: str) -> str:
    """Where the figures went, or why they went nowhere: a store that is only readable still gives its tables."""
    drawn = [ranking for ranking in rankings if ranking.table["runs"].any()]
    try:
        with explained(store.uri):
            run = store.client.create_run(store.experiment(REPORTS), run_name=f"report on {name}").info
            files = {
                f"{number}-{re.sub(r'[^A-Za-z0-9.=-]+', '_', ranking.data)[:80]}.png": png(plot_ranking(ranking))
                for number, ranking in enumerate(drawn[:MAX_FIGURES], 1)
            }
            store.upload(run, files | {"report.csv": table.encode()})
            store.client.set_terminated(run.run_id)
    except KernelgapError:
        return "The store cannot be written, so no figures were saved."
    which = f"The figures of the first {MAX_FIGURES} datasets" if len(drawn) > MAX_FIGURES else "The figures"
    return f"{which} are in run {run.run_id} of experiment {REPORTS}."


def _check_outputs(arguments: argparse.Namespace, store: Store, runs: list[Row]) -> None:
    distinct = {(run.get(f"tags.{FILE_TAG}"), run.get("params.dataset.path")): run for run in runs}
    kept = {file: "a run's training file" for run in distinct.values() for file in data_files(run)} | store.own_files
    for form in FORMS:
        if file := getattr(arguments, form):
            check_output(file, f"--{form}", kept)
            kept[file] = f"the file of --{form}"
    if arguments.csv:
        check_format(arguments.csv)


def _baseline(rankings: list[Ranking], name: str) -> str:
    """A label may be given by its first word, where no other starts so."""
    labels = {label for ranking in rankings for label in ranking.table.index}
    starting = [label for label in labels if label.partition(" ")[0] == name]
    return starting[0] if name not in labels and len(starting) == 1 else name


def main(arguments: argparse.Namespace) -> int:
    store = Store.open(arguments.tracking_uri)
    store.close_dead_runs()
    with explained(store.uri):
        name, experiment = store.find_experiment(arguments.experiment, arguments.sweep)
        runs = [
            run
            for run in store.runs(experiment)
            if "tags.kernelgap.format" in run and arguments.sweep in (None, run.get("tags.kernelgap.sweep"))
        ]
    if not runs:
        raise KernelgapError(
            f"Experiment {name!r} has no runs" + (f" of sweep {arguments.sweep}" if arguments.sweep else "")
        )
    _check_outputs(arguments, store, runs)
    rankings = rank(group_runs(pd.DataFrame(runs)), arguments.metric)
    if arguments.baseline:
        table = against_baseline(rankings, baseline := _baseline(rankings, arguments.baseline))
        metric = next(ranking.metric for ranking in rankings if len(ranking.paired))
        sections = [(name, formats.baseline_text(table, baseline), formats.baseline_caption(table, metric, baseline))]
        numbers = table.set_axis([" ".join(column).strip() for column in table.columns], axis=1).reset_index()
        tables.print_table(*sections[0])
    else:
        sections = [(ranking.data, formats.ranking_text(ranking), formats.caption(ranking)) for ranking in rankings]
        numbers = pd.concat({ranking.data: ranking.table for ranking in rankings}, names=["data"]).reset_index()
        for ranking in rankings:
            tables.print_ranking(ranking)
    if arguments.csv:
        write_table([numbers], arguments.csv)
    for file, form in ((arguments.markdown, formats.markdown), (arguments.latex, formats.latex)):
        if file:
            with replacing(file) as draft:
                draft.write_text("\n".join(form(*section) for section in sections), encoding="utf-8")
    print(f"{len(runs):,} runs of experiment {name}. {_log(store, name, rankings, as_csv(numbers))}", file=sys.stderr)
    return 0

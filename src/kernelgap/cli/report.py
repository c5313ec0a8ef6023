"""`kernelgap report`: tables and figures across an experiment's runs."""

import argparse
import re
import sys

import pandas as pd

from kernelgap.cli import tables
from kernelgap.comparison import Ranking, against_baseline, formats, group_runs, rank
from kernelgap.data.writing import as_csv
from kernelgap.errors import KernelgapError
from kernelgap.plots.canvas import png
from kernelgap.plots.comparison import plot_ranking
from kernelgap.tracking.store import Store, explained

REPORTS = "reports"  # an experiment of their own keeps them out of the table of runs
MAX_FIGURES = 20


def _log(store: Store, name: str, rankings: list[Ranking], table: str) -> str:
    drawn = [each for each in rankings if each.table["runs"].any()][:MAX_FIGURES]
    files = {
        f"{number}-{re.sub(r'[^A-Za-z0-9.=-]+', '_', each.data)[:80]}.png": png(plot_ranking(each))
        for number, each in enumerate(drawn, 1)
    }
    run = store.client.create_run(store.experiment(REPORTS), run_name=f"report on {name}").info
    store.upload(run, files | {"report.csv": table.encode()})
    store.client.set_terminated(run.run_id)
    return run.run_id


def main(arguments: argparse.Namespace) -> int:
    store = Store.open(arguments.tracking_uri)
    store.close_dead_runs()
    with explained(store.uri):
        name, experiment = store.find_experiment(arguments.experiment)
        runs = [
            run
            for run in store.runs(experiment)
            if "params.kernel" in run and arguments.sweep in (None, run.get("tags.kernelgap.sweep"))
        ]
    if not runs:
        raise KernelgapError(
            f"Experiment {name!r} has no runs" + (f" of sweep {arguments.sweep}" if arguments.sweep else "")
        )
    rankings = rank(group_runs(pd.DataFrame(runs)), arguments.metric)
    if arguments.baseline:
        table = against_baseline(rankings, arguments.baseline)
        note = f"{rankings[0].metric} less that of {arguments.baseline}, {formats.PAIRED}; lower is better."
        sections = [(name, formats.baseline_text(table, arguments.baseline), note)]
        numbers = table.set_axis([" ".join(each).strip() for each in table.columns], axis=1).reset_index()
        tables.print_table(*sections[0])
    else:
        sections = [(each.data, formats.ranking_text(each), formats.caption(each)) for each in rankings]
        numbers = pd.concat({each.data: each.table for each in rankings}, names=["data"]).reset_index()
        for each in rankings:
            tables.print_ranking(each)
    written = {
        arguments.csv: as_csv(numbers),
        arguments.markdown: "\n".join(formats.markdown(*each) for each in sections),
        arguments.latex: "\n".join(formats.latex(*each) for each in sections),
    }
    for file, text in written.items():
        if file:
            file.write_text(text, encoding="utf-8")
    with explained(store.uri):
        run_id = _log(store, name, rankings, as_csv(numbers))
    print(
        f"{len(runs):,} runs of experiment {name}. The figures are in run {run_id} of experiment {REPORTS}.",
        file=sys.stderr,
    )
    return 0

"""`kernelgap report`: tables and figures across an experiment's runs."""

import argparse
import sys
from itertools import starmap
from typing import NamedTuple

import pandas as pd

from kernelgap.cli import tables
from kernelgap.data.writing import check_format, check_output, replacing, write_table
from kernelgap.errors import KernelgapError
from kernelgap.evaluation import formats
from kernelgap.evaluation.grouping import group_runs
from kernelgap.evaluation.ranking import Ranking, against_baseline, rank
from kernelgap.evaluation.summary import Summary, is_benchmark
from kernelgap.plots.canvas import png
from kernelgap.plots.comparison import plot_ranking
from kernelgap.tracking import views
from kernelgap.tracking.reports import Report, file_name, numbers
from kernelgap.tracking.runs import FILE_TAG, data_files
from kernelgap.tracking.store import Row, Store, explained

MAX_FIGURES = 20
FORMS = ("csv", "markdown", "latex", "html")


def _log(report: Report, table: pd.DataFrame) -> str:
    """Where the report went, or why it went nowhere: a store that is only readable still gives its tables."""
    drawn = [ranking for ranking in report.rankings if ranking.table["runs"].any()][:MAX_FIGURES]
    spreads = {file_name(number, ranking): png(plot_ranking(ranking)) for number, ranking in enumerate(drawn, 1)}
    try:
        run_id, page = report.log(table, spreads)
    except KernelgapError:
        return "The store cannot be written, so no figures were saved."
    limit = f" Only the first {MAX_FIGURES} datasets have one of their spread." * (len(report.rankings) > MAX_FIGURES)
    link = views.link(report.store.uri, page)
    return f"The figures are in run {run_id} of experiment {views.REPORTS}.{limit}\nRanking: {link}"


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


class _Output(NamedTuple):
    """The tables that were printed, in the forms that can be written."""

    numbers: pd.DataFrame
    markdown: str
    latex: str


def _by_dataset(report: Report) -> _Output:
    verdicts = {answer.ranking.data: answer.verdict for answer in report.answers}
    for ranking in report.rankings:
        tables.print_ranking(ranking, verdicts[ranking.data])
    sections = [(ranking.data, formats.ranking_text(ranking), formats.caption(ranking)) for ranking in report.rankings]
    markdown, latex = ("\n".join(starmap(form, sections)) for form in (formats.markdown, formats.latex))
    return _Output(numbers(report.rankings), markdown, latex)


def _against(baseline: str, title: str, rankings: list[Ranking]) -> _Output:
    table = against_baseline(rankings, baseline)
    metric = next(ranking.metric for ranking in rankings if len(ranking.paired))
    section = title, formats.baseline_text(table, baseline), formats.baseline_caption(table, metric, baseline)
    tables.print_table(*section)
    flat = table.set_axis([" ".join(column).strip() for column in table.columns], axis=1).reset_index()
    return _Output(flat, formats.markdown(*section), formats.latex(*section))


def _summarised(title: str, rankings: list[Ranking]) -> _Output:
    summary = Summary.of(rankings)
    tables.print_table(*(section := (title, summary.text, summary.caption("in brackets"))))
    return _Output(
        numbers(rankings).assign(mean_rank=lambda table: table["method"].map(summary.ranks)),
        formats.markdown(*section),
        summary.latex,
    )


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
    report = Report(store, f"report on {name}", rankings)
    if arguments.baseline:
        output = _against(_baseline(rankings, arguments.baseline), name, rankings)
    else:
        output = _by_dataset(report)
        if arguments.summary or is_benchmark(rankings):
            output = _summarised(name, rankings)
    if arguments.csv:
        write_table([output.numbers], arguments.csv)
    for form in ("markdown", "latex", "html"):
        if file := getattr(arguments, form):
            with replacing(file) as draft:
                draft.write_text(report.html if form == "html" else getattr(output, form), encoding="utf-8")
    if arguments.html and len(rankings) > 1 and not arguments.sweep:
        print(f"{arguments.html} shows {len(rankings)} datasets. --sweep ID keeps one sweep's.", file=sys.stderr)
    print(f"{len(runs):,} runs of experiment {name}. {_log(report, output.numbers)}", file=sys.stderr)
    return 0

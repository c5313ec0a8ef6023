"""`kernelgap predict`."""

import argparse
import re
import sys
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from kernelgap import serving
from kernelgap.data import Spelling
from kernelgap.data.query import Query, read_query
from kernelgap.data.table import Table
from kernelgap.data.writing import check_format, check_output, csv_blocks, is_same_file, write_table
from kernelgap.errors import DataError, KernelgapError
from kernelgap.methods import Fitted, storage
from kernelgap.runtime.progress import progress
from kernelgap.serving.vouching import Vouching
from kernelgap.tracking.backtests import backtests_of
from kernelgap.tracking.runs import data_files, note_on_held_out
from kernelgap.tracking.store import Store, explained

FLAGS = ("encoding", "date_format", "decimal", "sheet", "skip_rows", "skip_footer", "missing", "not_missing")


def _with_flags(message: str) -> str:
    """Here the reader's keys are flags."""
    return re.sub(rf"dataset\.({'|'.join(FLAGS)})\b", lambda key: f"--{key[1].replace('_', '-')}", message)


def _check(arguments: argparse.Namespace) -> None:
    if min(arguments.samples, arguments.seed or 0) < 0:
        raise KernelgapError("--samples and --seed must be zero or more")
    if arguments.seed is not None and not arguments.samples:
        raise KernelgapError("--seed has no effect without --samples")
    if arguments.every is not None and not arguments.fill and arguments.ahead is None:
        raise KernelgapError("--every has no effect without --fill or --ahead")
    if [arguments.table, arguments.ahead, arguments.grid].count(None) != 2:
        raise KernelgapError("Give either a FILE to predict at, or --ahead, or --grid")
    for key in (*FLAGS, "fill") if arguments.table is None else ():
        if getattr(arguments, key):
            raise KernelgapError(_with_flags(f"dataset.{key} has no effect without a FILE").replace("dataset.", "--"))


def _query(arguments: argparse.Namespace, fitted: Fitted, trained_on: list[Path]) -> Query:
    given = {key: value for key in FLAGS if (value := getattr(arguments, key)) is not None}
    same_file = any(is_same_file(Path(arguments.table), file) for file in trained_on)
    query = read_query(arguments.table, fitted.training, (fitted.config or {})["dataset"], given, same_file)
    Table(query.table.sheet, Spelling(**given)).refuse_idle_keys(any(fitted.columns.dates))
    return query


def _answer(
    arguments: argparse.Namespace, fitted: Fitted, trained_on: list[Path], vouching: Vouching
) -> serving.Answer:
    request = serving.Request(arguments.quantiles, arguments.samples, arguments.seed or 0, vouching)
    if arguments.grid is not None:
        return serving.gridded(fitted, arguments.grid, request)
    if arguments.table is None:
        return serving.ahead(fitted, arguments.ahead, request, arguments.every)
    try:
        query = _query(arguments, fitted, trained_on)
        if arguments.fill:
            return serving.filled(fitted, query, request, arguments.every)
        return serving.predicted(fitted, query, request)
    except DataError as error:
        raise DataError(_with_flags(str(error))) from None


def _counted(answer: serving.Answer) -> Iterator[pd.DataFrame]:
    with progress("Predicting", answer.rows) as advance:
        for block in answer.blocks:
            yield block
            advance(len(block))


def main(arguments: argparse.Namespace) -> int:
    _check(arguments)
    store = Store.open(arguments.tracking_uri)
    store.close_dead_runs()
    with explained(store.uri), store.artifact(arguments.run_id, storage.FILE) as file:
        run, fitted = store.run(arguments.run_id), storage.load(file, arguments.trust)
        vouching = backtests_of(store, run)
    if output := arguments.output:
        kept = dict.fromkeys(data_files(run), "the run's training file") | store.own_files
        if arguments.table:
            kept[Path(arguments.table)] = "the file that is being read"
        check_output(output, "--output", kept)
    answer = _answer(arguments, fitted, data_files(run), vouching)
    if output:
        check_format(output, answer.rows)
        write_table(_counted(answer), output)
    else:
        sys.stdout.writelines(csv_blocks(_counted(answer)))
    for note in (*answer.notes, *vouching.notes(), *note_on_held_out(run, arguments.fill)):
        print(f"Note: {_with_flags(note)}.", file=sys.stderr)
    return 0

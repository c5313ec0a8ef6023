"""`kernelgap predict`."""

import argparse
import re
import sys
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from kernelgap import serving, stored
from kernelgap.data import Spelling
from kernelgap.data.table import Table
from kernelgap.data.writing import check_format, check_output, csv_blocks, is_same_file, write_table
from kernelgap.errors import DataError, KernelgapError
from kernelgap.progress import progress
from kernelgap.tracking.runs import data_files, note_on_held_out
from kernelgap.tracking.store import Store, explained

FLAGS = ("encoding", "date_format", "decimal", "sheet", "skip_rows", "skip_footer")


def _query(arguments: argparse.Namespace, model: stored.StoredModel, trained_on: list[Path]) -> serving.Query:
    given = {key: value for key in FLAGS if (value := getattr(arguments, key)) is not None}
    same_file = any(is_same_file(Path(arguments.table), each) for each in trained_on)
    try:
        query = serving.read_query(arguments.table, model.columns, model.config["dataset"], given, same_file)
        Table(query.table.sheet, Spelling(**given)).refuse_idle_keys(any(model.columns.dates))
        return query
    except DataError as error:  # here the reader's keys are flags
        message = re.sub(rf"dataset\.({'|'.join(FLAGS)})\b", lambda key: f"--{key[1].replace('_', '-')}", str(error))
        raise DataError(message) from None


def _counted(answer: serving.Answer) -> Iterator[pd.DataFrame]:
    with progress("Predicting", answer.rows) as advance:
        for block in answer.blocks:
            yield block
            advance(len(block))


def main(arguments: argparse.Namespace) -> int:
    if min(arguments.samples, seed := arguments.seed or 0) < 0:
        raise KernelgapError("--samples and --seed must be zero or more")
    if arguments.seed is not None and not arguments.samples:
        raise KernelgapError("--seed has no effect without --samples")
    if arguments.every is not None and not arguments.fill:
        raise KernelgapError("--every has no effect without --fill")
    store = Store.open(arguments.tracking_uri)
    store.close_dead_runs()
    with explained(store.uri), store.artifact(arguments.run_id, stored.FILE) as file:
        run, model = store.run(arguments.run_id), stored.load(file, arguments.trust)
    if output := arguments.output:
        kept = {Path(arguments.table): "the file that is being read"} | store.own_files
        check_output(output, "--output", dict.fromkeys(data_files(run), "the run's training file") | kept)

    parts = model.posterior, model.columns, _query(arguments, model, data_files(run)), arguments.samples, seed
    answer = serving.filled(*parts, arguments.every) if arguments.fill else serving.predicted(*parts)
    if output:
        check_format(output, answer.rows)
        write_table(_counted(answer), output)
    else:
        sys.stdout.writelines(csv_blocks(_counted(answer)))
    for note in (*answer.notes, *note_on_held_out(run, arguments.fill)):
        print(f"Note: {note}.", file=sys.stderr)
    return 0

"""`kernelgap predict`."""

import argparse
import sys
from collections.abc import Iterable
from pathlib import Path

from kernelgap import stored
from kernelgap.data.writing import as_csv
from kernelgap.errors import DataError, KernelgapError
from kernelgap.progress import progress
from kernelgap.serving import predictions, read_query
from kernelgap.tracking.store import Store, explained


def _write(blocks: Iterable[str], file: Path) -> None:
    """Under another name until it is whole, so that a failure leaves an existing file as it was."""
    draft = file.with_name(f".{file.name}.part") if file.is_file() or not file.exists() else file
    try:
        with draft.open("w", encoding="utf-8", newline="") as stream:
            stream.writelines(blocks)
        if draft != file:
            draft.replace(file)
    finally:
        if draft != file:
            draft.unlink(missing_ok=True)


def main(arguments: argparse.Namespace) -> int:
    if min(arguments.samples, arguments.seed) < 0:
        raise KernelgapError("--samples and --seed must be zero or more")
    if (output := arguments.output) and output.resolve() == Path(arguments.table).resolve():
        raise KernelgapError("--output would overwrite the file that is being read. Give another name")
    if output and not output.parent.is_dir():
        raise KernelgapError(f"There is no folder {output.parent}")
    store = Store.open(arguments.tracking_uri)
    store.close_dead_runs()
    with explained(store.uri), store.artifact(arguments.run_id, stored.FILE) as file:
        model = stored.load(file, arguments.trust)
    spelling = {key: value for key in ("encoding", "date_format", "decimal") if (value := getattr(arguments, key))}
    try:
        table = read_query(model, arguments.table, **spelling)
    except DataError as error:  # here the reader's keys are flags
        raise DataError(
            str(error)
            .replace("dataset.date_format", "--date-format")
            .replace("dataset.decimal", "--decimal")
            .replace("dataset.encoding", "--encoding")
        ) from None

    def blocks() -> Iterable[str]:
        with progress("Predicting", len(table.sheet.frame)) as advance:
            for number, block in enumerate(
                predictions(model, table, arguments.samples, arguments.seed, arguments.fill)
            ):
                yield as_csv(block, header=not number)
                advance(len(block))

    if output:
        _write(blocks(), output)
    else:
        sys.stdout.writelines(blocks())
    return 0

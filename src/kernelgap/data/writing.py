"""Writing tables: whole or not at all, in the format of the file's name, and with text that stays text."""

import os
import re
import shutil
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from io import BytesIO, TextIOWrapper
from pathlib import Path

import fsspec
import pandas as pd
import pyarrow as pa
from fsspec.utils import infer_compression
from pyarrow.csv import WriteOptions, write_csv

from kernelgap.errors import KernelgapError

FORMULA = re.compile(r"[=@\t\r]|[-+](?![\d.,]*(?:[eE][-+]?\d+)?$)")
PLAIN_NUMBER = r"-?(?:0|[1-9]\d{0,14})(?:\.\d+)?|"  # 007 is a label
OTHER_FORMATS = {".xls", ".xlsm", ".xlsb", ".ods", ".json", ".feather", ".arrow", ".nc", ".h5", ".hdf5", ".npy", ".npz"}
OTHER_FORMATS |= {".pkl", ".html", ".xml", ".db", ".sqlite", ".mat", ".pdf", ".png"}
LONG = 10_000  # rows
MAX_SHEET_ROWS = 2**20 - 1


def _inert(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell


def _for_arrow(column: pd.Series) -> pa.Array:
    """Arrow spells a fraction in the same shortest digits as pandas. All else keeps pandas' spelling."""
    if column.dtype in (object, "category"):
        column = column.map(str, na_action="ignore")
    return pa.array(column if column.dtype == "float64" and (column % 1).any() else column.astype("str"))


def as_csv(table: pd.DataFrame, header: bool = True, separator: str = ",") -> str:
    """Text that starts like a formula gets a leading apostrophe. A signed number is no formula."""
    safe = table.set_axis([_inert(name) for name in table.columns], axis=1)
    for place, kind in enumerate(table.dtypes):
        if pd.api.types.is_string_dtype(kind):
            safe.isetitem(place, table.iloc[:, place].map(_inert))
    by_pandas = partial(pd.DataFrame.to_csv, index=False, header=header, sep=separator, lineterminator="\n")
    if len(safe) > LONG and safe.shape[1] > 1:
        cells = pa.table({str(place): _for_arrow(column) for place, (_, column) in enumerate(safe.items())})
        # Arrow is several times faster, but quotes all text or none, and refuses a cell that needs it.
        with suppress(pa.ArrowInvalid):
            write_csv(
                cells, body := BytesIO(), WriteOptions(include_header=False, delimiter=separator, quoting_style="none")
            )
            return by_pandas(safe[:0]) + body.getvalue().decode()
    return by_pandas(safe)


def csv_blocks(blocks: Iterable[pd.DataFrame], separator: str = ",") -> Iterator[str]:
    return (as_csv(block, not number, separator) for number, block in enumerate(blocks))


def beside(inputs: pd.DataFrame, results: pd.DataFrame) -> pd.DataFrame:
    """The results keep their names: an input called `mean` or `y` becomes `mean_input` or `y_input`."""
    clashing = {name: f"{name}_input" for name in inputs.columns if name in results.columns}
    return pd.concat([inputs.rename(columns=clashing).reset_index(drop=True), results.reset_index(drop=True)], axis=1)


def is_same_file(first: Path, second: Path) -> bool:
    first, second = first.expanduser(), second.expanduser()
    return first.samefile(second) if first.exists() and second.exists() else first.resolve() == second.resolve()


def check_output(file: Path, flag: str, kept: dict[Path, str]) -> None:
    """Refuse, before any work is done, a file that cannot be written or that is one of those to be `kept`."""
    for other, what in kept.items():
        if is_same_file(file, other) or (other.is_dir() and file.resolve().is_relative_to(other.resolve())):
            raise KernelgapError(f"{flag} would overwrite {what}. Give another name")
    if not file.parent.is_dir():
        raise KernelgapError(f"There is no folder {file.parent}")
    if file.is_dir() or (file.exists() and not os.access(file, os.W_OK)):
        raise KernelgapError(f"{flag} {file} is {'a folder' if file.is_dir() else 'read-only'}")


def check_format(file: Path, rows: int = 0) -> None:
    if (suffix := file.suffix.lower()) in OTHER_FORMATS:
        raise KernelgapError(f"{suffix} files cannot be written. Use .csv, .tsv, .xlsx or .parquet")
    if suffix == ".xlsx" and rows > MAX_SHEET_ROWS:
        raise KernelgapError(f"{rows:,} rows are more than a workbook holds. Use .csv or .parquet")


@contextmanager
def replacing(file: Path) -> Iterator[Path]:
    """A draft that takes the file's place and mode once it is whole, so that a failure leaves the file as it was."""
    if file.exists() and not file.is_file():  # a pipe or a device
        yield file
        return
    file = file.resolve()  # a link stays a link
    draft = file.with_name(f".{os.getpid()}.{file.name}")
    try:
        draft.touch(0o600 if file.exists() else 0o666)
        yield draft
        if file.exists():
            shutil.copymode(file, draft)
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)


def _typed(blocks: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """Columns that were carried over as text are numbers again."""
    table = pd.concat(blocks, ignore_index=True)
    for place, kind in enumerate(table.dtypes):
        if pd.api.types.is_string_dtype(kind):
            text = table.iloc[:, place].astype("str").fillna("")
            numeric = text.str.fullmatch(PLAIN_NUMBER).all()
            table.isetitem(place, pd.to_numeric(text) if numeric else text.mask(text == ""))
    return table


def _write_workbook(table: pd.DataFrame, file: Path) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    page = (book := Workbook(write_only=True)).create_sheet()

    def cell(value: object) -> object:
        if isinstance(value, pd.Timestamp) and value.tz:  # a workbook's dates have no zone
            value = value.isoformat()
        if not isinstance(value, str):
            return None if pd.isna(value) else value
        text = WriteOnlyCell(page, re.sub(r"[\0-\b\v\f\x0e-\x1f]", " ", value))
        text.data_type = "s"  # never a formula
        return text

    for row in (table.columns, *table.astype(object).itertuples(index=False)):
        page.append(list(map(cell, row)))
    book.save(file)


def write_table(blocks: Iterable[pd.DataFrame], file: Path) -> None:
    """As a workbook, Parquet, or text with commas or tabs, packed if the name says so."""
    check_format(file)
    suffix, separator = file.suffix.lower(), "\t" if ".tsv" in map(str.lower, file.suffixes) else ","
    with replacing(file) as draft:
        if suffix == ".xlsx":
            _write_workbook(_typed(blocks), draft)
        elif suffix in (".parquet", ".pq"):
            _typed(blocks).to_parquet(draft, index=False)
        elif suffix == ".zip":
            name = file.stem if Path(file.stem).suffix else f"{file.stem}.csv"
            with (
                zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive,
                TextIOWrapper(archive.open(name, "w", force_zip64=True), "utf-8", newline="") as stream,
            ):
                stream.writelines(csv_blocks(blocks, separator))
        else:
            options = {"compression": infer_compression(file.name), "encoding": "utf-8", "newline": ""}
            with fsspec.filesystem("file").open(str(draft), "wt", **options) as stream:
                stream.writelines(csv_blocks(blocks, separator))

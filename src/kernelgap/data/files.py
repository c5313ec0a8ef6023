"""Opening a text, Excel or Parquet file, packed or not, unless it is too large."""

import csv
import io
import lzma
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, Any

import fsspec
import pyarrow as pa

from kernelgap.data.layout import normal
from kernelgap.data.sheet import Sheet, Spelling, check_size
from kernelgap.data.text import read_text
from kernelgap.data.workbook import read_workbook
from kernelgap.errors import DataError

MAX_BYTES = 10**9
CHUNK = 10**7
PARQUET = (".parquet", ".pq")
WORKBOOKS = (".xlsx", ".xlsm")
NO_TABLES = (".", "_", "readme", "license", "licence")
DAMAGE = (
    EOFError,
    OSError,
    SyntaxError,  # of a workbook's XML
    KeyError,  # a part that a workbook lacks
    RuntimeError,  # a zip file with a password
    lzma.LZMAError,
    pa.ArrowException,
    zipfile.BadZipFile,
    zlib.error,
)


def _check_bytes(count: int) -> None:
    if count > MAX_BYTES:
        raise DataError(f"Unpacked, it is past the limit of {MAX_BYTES / 1e9:g} GB")


def _only_table(archive: zipfile.ZipFile) -> str:
    files = [PurePosixPath(member.filename) for member in archive.infolist() if not member.is_dir()]
    tables = [str(file) for file in files if not file.name.lower().startswith(NO_TABLES)]
    if not tables:
        raise DataError("It holds no table")
    if len(tables) > 1:
        raise DataError(f"It holds {len(tables)} files, so unpack the one to read: {', '.join(tables[:10])}")
    return tables[0]


@contextmanager
def _opened(file: Path) -> Iterator[tuple[IO[bytes], str]]:
    """The unpacked bytes, and the suffix that says what they are."""
    if file.suffix.lower() == ".zip":
        with zipfile.ZipFile(file) as archive, archive.open(name := _only_table(archive)) as member:
            _check_bytes(archive.getinfo(name).file_size)
            suffix = PurePosixPath(name).suffix.lower()
            yield io.BytesIO(member.read()) if suffix in PARQUET + WORKBOOKS else member, suffix
    else:
        with fsspec.filesystem("file").open(str(file), "rb", compression="infer") as stream:
            yield stream, file.suffix.lower()


def _parquet(source: Any) -> Sheet:
    """Its size is in its metadata, so a small file that unpacks to a huge table is never unpacked."""
    from pyarrow import parquet

    dataset = parquet.ParquetDataset(source)
    if not dataset.fragments:
        raise DataError("It is a folder with no Parquet parts. Name a file in it")
    rows = sum(part.metadata.num_rows for part in dataset.fragments)
    check_size(rows, rows * len(dataset.schema))
    frame = Sheet.of(dataset.read_pandas().to_pandas()).frame
    return Sheet(frame.set_axis(frame.index + 1), "Parquet")


def _text(stream: IO[bytes], encoding: str) -> str:
    """It is measured before any of it is kept."""
    text, characters, lines = io.TextIOWrapper(stream, encoding), 0, 0
    while chunk := text.read(CHUNK):
        if "\0" in chunk[:1000] and not characters:
            raise UnicodeError
        characters += len(chunk)
        lines += chunk.count("\n")
        _check_bytes(characters)
        check_size(lines)
    text.seek(0)
    return text.read()


def _read(file: Path, wanted: set[str], spelling: Spelling) -> Sheet:
    if file.is_dir():
        return _parquet(file)
    with _opened(file) as (stream, suffix):
        if suffix in PARQUET:
            return _parquet(stream)
        if suffix in WORKBOOKS:
            _check_bytes(sum(member.file_size for member in zipfile.ZipFile(stream).infolist()))
            return read_workbook(stream, wanted, spelling)
        return read_text(_text(stream, spelling.encoding), wanted, spelling)


def read_sheet(path: str | Path, wanted: Iterable[str | int | None], spelling: Spelling) -> Sheet:
    """Names in `wanted` help to tell the header from a title."""
    file = Path(path).expanduser()
    if not file.exists():
        raise DataError(f"There is no file {file}")
    try:
        return _read(file, {normal(name) for name in wanted if isinstance(name, str) and not name.isdigit()}, spelling)
    except UnicodeError:
        raise DataError(
            f"{file} is not {spelling.encoding.removesuffix('-sig')} text. "
            "Give dataset.encoding (often cp1252 or utf-16), or save it as CSV, .xlsx or Parquet"
        ) from None
    except DAMAGE as error:
        cause = "is a folder, and not one of Parquet parts" if file.is_dir() else "is damaged, or cannot be read"
        raise DataError(f"{file} {cause}: {' '.join(str(error).split())[:200]}") from None
    except (LookupError, ValueError, csv.Error) as error:
        raise DataError(f"{file}: {' '.join(str(error).split())}") from None

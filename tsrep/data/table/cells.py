"""Opens a file as named columns, indexed by the row numbers that a spreadsheet would show."""

import csv
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import clevercsv
import pandas as pd
from pyarrow import ArrowException, parquet

from tsrep.data import notes
from tsrep.data.table.header import with_header
from tsrep.data.table.options import TableOptions
from tsrep.data.text import SAMPLE_BYTES, encoding_of
from tsrep.errors import UsageError
from tsrep.utils.limits import MAX_CELLS

_SAMPLE_LINES = 100
_OTHER_FORMATS = (".xlsx", ".xls", ".ods", ".json", ".zip", ".gz", ".npy", ".npz", ".pkl")


class Cells(NamedTuple):
    """A file's cells under their column names, and its delimiter if it is text."""

    table: pd.DataFrame
    """Text, except where Parquet holds numbers or times."""
    delimiter: str | None


def read_cells(file: Path, options: TableOptions, found: list[str]) -> Cells:
    """Reads a CSV, TSV or Parquet file's cells, and appends notes for the user to `found`."""
    if file.suffix.lower() in _OTHER_FORMATS:
        raise UsageError("Save it as CSV, TSV or Parquet.")
    try:
        if file.suffix.lower() in (".parquet", ".pq"):
            return Cells(_read_parquet(file), None)
        lines, delimiter = _read_text(file, options)
    except (OSError, ArrowException, csv.Error, pd.errors.ParserError) as error:
        raise UsageError(str(error).rpartition("C error: ")[2].strip()) from error
    return Cells(with_header(lines, found), delimiter)


def check_size(rows: int, columns: int) -> None:
    """Raises a `UsageError` if a table of this shape has too many cells."""
    if rows * columns > MAX_CELLS:
        raise UsageError(
            f"It has {notes.counted(rows, 'row')} of {notes.counted(columns, 'column')}, "
            f"and the limit is {MAX_CELLS:,} cells."
        )


def _read_text(file: Path, options: TableOptions) -> tuple[pd.DataFrame, str]:
    if (encoding := encoding_of(file)) is None:
        raise UsageError("It is not text. Save it as CSV, TSV or Parquet.")
    with file.open(encoding=encoding, errors="replace") as text:
        sample = list(islice(text, _SAMPLE_LINES))
        length = len(sample) + sum(1 for _ in text)
    if not "".join(sample).strip():
        raise UsageError("It is empty.")

    # In a single column of numbers, only the user can tell a decimal comma from a separator.
    single = options.decimal == "comma" and '"' not in "".join(sample)
    delimiters = list(";\t|" if single else ",;\t|")
    dialect = clevercsv.Sniffer().sniff("".join(sample)[:SAMPLE_BYTES], delimiters)
    delimiter = dialect.delimiter if dialect and dialect.delimiter else delimiters[0]
    width = max(map(len, csv.reader(sample, delimiter=delimiter, skipinitialspace=True)))
    check_size(length, width)
    lines = pd.read_csv(
        file,
        sep=delimiter,
        encoding=encoding,
        encoding_errors="replace",
        names=range(width),
        dtype="str",
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=True,
    )
    lines.index += 1
    return lines.apply(lambda column: column.str.strip()), delimiter


def _read_parquet(file: Path) -> pd.DataFrame:
    metadata = parquet.read_metadata(file)
    check_size(metadata.num_rows, metadata.num_columns)
    # Without pandas' metadata an index is a column like any other, and every type a plain one.
    table = parquet.read_table(file).to_pandas(ignore_metadata=True, date_as_object=False)
    table.index = pd.RangeIndex(1, len(table) + 1)
    table.columns = table.columns.str.replace("__index_level_0__", "").str.strip()
    return table.apply(
        lambda column: column if column.dtype.kind in "iufM" else column.astype("str").fillna("")
    )

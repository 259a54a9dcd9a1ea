"""Opens a file as named columns, indexed by the row numbers that a spreadsheet would show."""

import csv
from io import StringIO
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import clevercsv
import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute, parquet

from tsrep.data import notes
from tsrep.data.table.header import with_header
from tsrep.data.table.options import TableOptions
from tsrep.data.table.workbook import sheet_rows
from tsrep.data.text import COMPRESSIONS, read_text
from tsrep.errors import UsageError, closest
from tsrep.utils.limits import MAX_CELLS

SUFFIXES = (".csv", ".txt", ".tsv", ".parquet", ".pq", ".xlsx", *COMPRESSIONS)

_SAMPLE_LINES, _SNIFFED = 100, 2**15
_OTHER_FORMATS = (".xls", ".ods", ".json", ".npy", ".npz", ".pkl", ".zst", ".7z")
_TOTAL, _MEAN = r"(?i)(grand )?(totals?|sum):?", r"(?i)(average|mean):?"


class Cells(NamedTuple):
    """A file's cells under their column names, and its delimiter if it is text."""

    table: pd.DataFrame
    """Text, except where Parquet holds numbers or times."""
    delimiter: str | None


def read_cells(file: Path, options: TableOptions, found: list[str]) -> Cells:
    """Reads a table's cells without its totals, and appends notes for the user to `found`."""
    suffix, delimiter = file.suffix.lower(), None
    if suffix in _OTHER_FORMATS:
        raise UsageError("Save it as CSV, TSV, Parquet or .xlsx.")
    try:
        if suffix in (".parquet", ".pq"):
            table = _read_parquet(file)
        elif suffix == ".xlsx":
            table = with_header(_read_sheet(file, options.sheet), found)
        else:
            lines, delimiter = _split(read_text(file, options.encoding, found), options)
            table = with_header(lines, found)
    except (pa.ArrowException, csv.Error, pd.errors.ParserError) as error:
        cause = str(error).rpartition("C error: ")[2].strip()
        raise UsageError(cause.replace("EOF inside string", "A quote is never closed,")) from error
    if len(twice := table.columns[table.columns.duplicated()]):
        raise UsageError(f"Several columns are named {notes.names(twice.unique())}. Rename them.")
    if table.empty:
        raise UsageError("It has no rows.")
    return Cells(_without_total(table, found), delimiter)


def matching(name: str, columns: "pd.Index[str]") -> str:
    """Returns the column with this name, or else the only one that differs from it in case."""
    if name in columns:
        return name
    if len(alike := [column for column in columns if column.casefold() == name.casefold()]) != 1:
        raise UsageError(
            f"It has no column {name!r}.{closest(name, columns)}\n"
            f"Its columns are {notes.names(columns)}."
        )
    return alike[0]


def check_size(rows: int, columns: int) -> None:
    """Raises a `UsageError` if a table of this shape has too many cells."""
    if rows * columns > MAX_CELLS:
        raise UsageError(
            f"It has {notes.counted(rows, 'row')} of {notes.counted(columns, 'column')}, "
            f"and the limit is {MAX_CELLS:,} cells."
        )


def _split(text: str, options: TableOptions) -> tuple[pd.DataFrame, str]:
    """Returns the cells of delimited text, and its delimiter."""
    if not text.strip():
        raise UsageError("It is empty.")
    length = text.count("\n") + (not text.endswith("\n"))
    sample = list(islice(StringIO(text[: 2**23]), _SAMPLE_LINES))
    # In a single column of numbers, only the user can tell a decimal comma from a separator.
    single = options.decimal == "comma" and '"' not in "".join(sample)
    delimiters = list(";\t|" if single else ",;\t|")
    shortened = "".join(line if len(line) < _SNIFFED // 8 else _start_of(line) for line in sample)
    dialect = clevercsv.Sniffer().sniff(shortened[:_SNIFFED], delimiters)
    delimiter = dialect.delimiter if dialect and dialect.delimiter else delimiters[0]
    width = max(map(len, csv.reader(sample, delimiter=delimiter, skipinitialspace=True)))
    check_size(length, width)
    parts = pd.read_csv(
        pa.BufferReader(text.encode()),
        sep=delimiter,
        names=range(width),
        dtype=object,
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=True,
        low_memory=False,
        chunksize=1 + 2**21 // width,  # so that only so many are Python's strings at a time
    )
    lines = pd.concat([_as_text(part.to_numpy()) for part in parts], ignore_index=True)
    lines.index += 1
    if len(lines) < length:
        _check_quotes(lines, delimiter)
    return lines, delimiter


def _start_of(line: str) -> str:
    """Shortens a very wide line to its first cells, whichever the delimiter is."""
    for delimiter in "\t;|,":
        if line.count(delimiter) > 20:
            return delimiter.join(line.split(delimiter, 20)[:20]) + "\n"
    return line


def _as_text(cells: np.ndarray) -> pd.DataFrame:
    """Returns a table of the (rows, columns) strings, without the spaces around them."""
    flat = compute.utf8_trim_whitespace(pa.array(cells.ravel("F"), pa.large_string()))
    rows, width = cells.shape
    columns = {column: pd.array(flat.slice(column * rows, rows), "str") for column in range(width)}
    return pd.DataFrame(columns, copy=False)


def _check_quotes(lines: pd.DataFrame, delimiter: str) -> None:
    """Refuses a quoted cell that holds what look like rows, since a stray quote has taken them."""
    for _, column in lines.items():
        long = column[column.str.contains("\n")]
        if len(
            swallowed := long[long.map(lambda cell: cell.count(delimiter)) >= lines.shape[1] - 1]
        ):
            raise UsageError(
                f"A quote in row {swallowed.index[0]} is closed only on a later line, so the rows "
                "between would be lost. Remove it, or double it."
            )


def _read_sheet(file: Path, sheet: str | None) -> pd.DataFrame:
    rows: list[list[str]] = []
    width = 0
    for row in sheet_rows(file, sheet):
        rows.append(row)
        check_size(len(rows), width := max(width, len(row)))
    lines = _as_text(np.array([row + [""] * (width - len(row)) for row in rows], object))
    return lines.set_axis(lines.index + 1)


def _read_parquet(file: Path) -> pd.DataFrame:
    metadata = parquet.read_metadata(file)
    check_size(metadata.num_rows, metadata.num_columns)
    # Without pandas' metadata an index is a column like any other, and every type a plain one.
    table = parquet.read_table(file).to_pandas(ignore_metadata=True, date_as_object=False)
    table.index = pd.RangeIndex(1, len(table) + 1)
    table.columns = table.columns.str.replace("__index_level_0__", "").str.strip()
    for place, dtype in enumerate(table.dtypes):
        if dtype.kind not in "iufM":
            table.isetitem(place, table.iloc[:, place].astype("str").fillna("").str.strip())
    return table


def _without_total(table: pd.DataFrame, found: list[str]) -> pd.DataFrame:
    """Drops the last rows if a word marks them as totals, unless that word is also an ID."""
    text: pd.DataFrame = table.iloc[:, :_SAMPLE_LINES].select_dtypes("str")
    for name, last in text[-3:].items():
        # Elsewhere, "average" is more likely a class.
        marked = last[
            last.str.fullmatch(_TOTAL) | last.str.fullmatch(_MEAN) & (name == table.columns[0])
        ]
        if 0 < len(marked) < len(last) and not text[last.name][:-3].isin(marked).any():
            found.append(f"Skipped the totals: {notes.rows(marked.index)}.")
            return table.drop(index=marked.index)
    return table

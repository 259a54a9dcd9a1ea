"""Reads a CSV, TSV or Parquet file as a series, and says what it found there."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from tsrep.data import notes
from tsrep.data.series import Series
from tsrep.data.splits import split_by_shares
from tsrep.data.steps import Step
from tsrep.data.table.cells import Cells, read_cells
from tsrep.data.table.grid import in_time_order, on_grid
from tsrep.data.table.numbers import read_numbers
from tsrep.data.table.options import NO_TIME, TableOptions
from tsrep.data.table.times import Ids, Times, is_calendar_part, looks_like_time, read_times
from tsrep.data.text import reading
from tsrep.errors import UsageError, unknown
from tsrep.utils.digests import sha256_of

_INDEX_NAME = re.compile(r"(?i)|#|index|idx|id|row|record|nr|no\.?|unnamed: ?\d+")
_TOTAL = r"(?i)(grand )?(totals?|sum|average|mean):?"
_SENTINELS = (-999, -999.9, -999.99, -9999, -9999.9, -99999)


def read_table(
    file: Path,
    options: TableOptions,
    channels: Sequence[str] | None = None,
    step: Step | None = None,
) -> Series:
    """Reads a table as one series on a regular grid of times.

    `channels` are matched by name. A given `step` is checked, and otherwise it is inferred.
    """
    with reading(file):
        return _read(file, options, channels, step)


def _read(
    file: Path, options: TableOptions, channels: Sequence[str] | None, step: Step | None
) -> Series:
    found: list[str] = []
    table, delimiter = read_rows(file, options, found)
    table, times = timed(table, options, delimiter, found)
    numbers = numbers_of(table, channels, options, delimiter, found)
    if times:  # such a row is as good as absent, and the grid treats it so
        numbers = _keeping(numbers, numbers.notna().any(axis=1), "value", found)
    note_missing(numbers, found)

    values, index, gaps = numbers.to_numpy(), None, np.zeros(0, np.int64)
    if times:
        numbers, ordered = in_time_order(numbers, times.values[numbers.index], found)
        step = checked_step(pd.Index(ordered), step)
        values, index, gaps = on_grid(numbers, ordered, step, options.max_fill, found)
        index.name = times.columns[0] if len(times.columns) == 1 else None
        zone = " UTC" if times.zone else ""
        timing = (
            f"Time is {notes.names(times.columns)}, {index[0]} to {index[-1]}{zone}, every {step}."
        )
    else:
        timing = "There is no time column, so the rows are taken as consecutive steps."
    size = f"{notes.counted(len(values), 'step')} of {notes.counted(values.shape[1], 'channel')}"
    if np.isnan(values).any():
        found.append(
            f"A missing input takes the last known value for up to {options.max_fill} steps; "
            "beyond that its windows are left out. Missing values are never scored."
        )
    return Series(
        name=file.name,
        columns=list(numbers.columns),
        values=values,
        times=index,
        split=split_by_shares(len(values)),
        sha256=sha256_of(file),
        step=step if times else None,
        zone=times.zone if times else None,
        gaps=gaps,
        notes=(f"{file.name}: {size}: {notes.names(numbers.columns)}.", timing, *found),
    )


def read_rows(file: Path, options: TableOptions, found: list[str]) -> Cells:
    """Reads a table's cells without its totals, and refuses repeated names or an empty table."""
    table, delimiter = read_cells(file, options, found)
    if len(twice := table.columns[table.columns.duplicated()]):
        raise UsageError(f"Several columns are named {notes.names(twice.unique())}. Rename them.")
    if table.empty:
        raise UsageError("It has no rows.")
    return Cells(_without_total(table, found), delimiter)


def timed(
    table: pd.DataFrame,
    options: TableOptions,
    delimiter: str | None,
    found: list[str],
    ids: Ids = None,
) -> tuple[pd.DataFrame, Times | None]:
    """Takes the time columns out of the table, and returns its rows with a time and the times."""
    if times := read_times(table, options, delimiter, found, ids):
        table = _keeping(table.drop(columns=times.columns), times.values.notna(), "time", found)
    return table, times


def numbers_of(
    table: pd.DataFrame,
    wanted: Sequence[str] | None,
    options: TableOptions,
    delimiter: str | None,
    found: list[str],
) -> pd.DataFrame:
    """Returns the `wanted` columns as numbers, or by default every column that is a channel."""
    if wanted is not None:
        table = table[[matching(name, table.columns) for name in wanted]]
        table.columns = pd.Index(wanted)
    numbers = read_numbers(table, options.decimal, delimiter)
    text = list(table.columns.difference(numbers.columns, sort=False))
    if wanted is None:
        numbers = _without_non_channels(numbers, text, found)
    elif text:
        raise UsageError(f"{notes.names(text)} must hold numbers.")
    return _without_sentinels(numbers)


def _without_total(table: pd.DataFrame, found: list[str]) -> pd.DataFrame:
    text: pd.DataFrame = table.select_dtypes("str")[-3:]
    totals = [row for row in text.index if text.loc[row].astype("str").str.fullmatch(_TOTAL).any()]
    if not 0 < len(totals) < len(text):
        return table
    found.append(f"Skipped the totals: {notes.rows(totals)}.")
    return table.drop(index=totals)


def _keeping(
    table: pd.DataFrame, kept: "pd.Series[bool]", lacking: str, found: list[str]
) -> pd.DataFrame:
    if kept.all():
        return table
    if not kept.any():
        raise UsageError(f"No row has a {lacking}.")
    rows = table.index[~kept]
    found.append(
        f"Skipped {notes.counted(len(rows), 'row')} with no {lacking}: {notes.rows(rows)}."
    )
    return table[kept]


def _without_non_channels(numbers: pd.DataFrame, text: list[str], found: list[str]) -> pd.DataFrame:
    """Drops the empty, index and time columns, and notes them along with those of `text`."""
    left_out = {
        "text": text,
        "empty": [name for name in numbers.columns if numbers[name].isna().all()],
        "index or time": [name for name in numbers.columns if _counts_rows(numbers, name)],
    }
    for kind, names in left_out.items():
        if names:
            count = notes.counted(len(names), f"{kind} column")
            found.append(f"Left out {count}: {notes.names(names)}.")
    numbers = numbers.drop(columns=[*left_out["empty"], *left_out["index or time"]])
    if numbers.columns.empty:
        raise UsageError(" ".join(["No column is left to forecast.", *found]))
    return numbers


def matching(name: str, columns: "pd.Index[str]") -> str:
    """Returns the column with this name, or else the only one that differs from it in case."""
    alike = [column for column in columns if column.casefold() == name.casefold()]
    if name not in columns and len(alike) != 1:
        raise unknown("column", name, columns)
    return name if name in columns else alike[0]


def _counts_rows(numbers: pd.DataFrame, name: str) -> bool:
    """Returns whether the column is an index or a time.

    Such a column is easy to forecast and far outside its training range: it would skew MSE.
    """
    column = numbers[name]
    if (_INDEX_NAME.fullmatch(name) or is_calendar_part(name)) and (column % 1 == 0).all():
        return True
    if looks_like_time(column):
        return True
    # Under any name, a first column that counts in ones, unless all are ramps.
    counts = name == numbers.columns[0] and (column.diff()[1:].abs() == 1).all()
    return bool(counts and (numbers.diff().diff().abs() > 1e-9).any(axis=None))


def _without_sentinels(numbers: pd.DataFrame) -> pd.DataFrame:
    """Treats a logger's code, such as -9999, as missing where no other value comes near it."""
    for sentinel in _SENTINELS[::-1]:
        marked = numbers == sentinel
        if marked.any(axis=None):
            numbers = numbers.mask(marked & (numbers.mask(marked).min() > sentinel / 2))
    return numbers


def note_missing(numbers: pd.DataFrame, found: list[str]) -> None:
    """Appends a note to `found` on where values are missing, if any are."""
    missing = numbers.isna()
    if count := int(missing.to_numpy().sum()):
        found.append(
            f"Found {notes.counted(count, 'missing value')} (empty, infinite or marked as absent) "
            f"in {notes.names(numbers.columns[missing.any()])}: "
            f"{notes.rows(numbers.index[missing.any(axis=1)])}."
        )


def checked_step(times: pd.Index, known: Step | None) -> Step:
    """Infers the step between the times, or checks them against a model's `known` step."""
    if known is None:
        if len(times) < 2:
            raise UsageError(f"It has one time. Add rows, or set data.time_column={NO_TIME}.")
        return Step.of(times)
    dated = isinstance(times, pd.DatetimeIndex)
    if dated == (known.unit == "number"):
        raise UsageError(f"The model was trained on times that are {'not ' if dated else ''}dates.")
    if len(times) > 1 and abs(np.quantile(known.between(times), 0.25, method="lower") - 1) > 0.25:
        raise UsageError(f"Its step is {Step.of(times)}, but the model was trained on {known}.")
    return known

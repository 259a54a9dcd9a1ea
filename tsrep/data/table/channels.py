"""Chooses the columns that hold a table's values, and reads them."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from tsrep.data import notes
from tsrep.data.codes import without_codes
from tsrep.data.table.cells import Cells, matching
from tsrep.data.table.dates import Owners, Times
from tsrep.data.table.numbers import read_numbers
from tsrep.data.table.options import TableOptions
from tsrep.data.table.order import repeating_the_time
from tsrep.errors import UsageError

_BOOLEANS = {"(?i)^(true|yes)$": "1", "(?i)^(false|no)$": "0"}


def named_numbers(cells: Cells, names: Sequence[str], options: TableOptions) -> pd.DataFrame:
    """Returns these columns as numbers, under these names. True and false are 1 and 0."""
    own = [matching(name, cells.table.columns) for name in names]
    table = cells.table[own].set_axis(list(names), axis=1)
    numbers = read_numbers(table, options.decimal, cells.delimiter)
    if text := list(table.columns.difference(numbers.columns, sort=False)):
        flags = table[text].astype("str").replace(_BOOLEANS, regex=True)
        numbers = numbers.join(read_numbers(flags, options.decimal, cells.delimiter))
    if text := list(table.columns.difference(numbers.columns, sort=False)):
        raise UsageError(f"{notes.names(text)} must hold numbers.")
    return numbers[list(names)]


def every_channel(
    cells: Cells,
    others: Collection[str],
    options: TableOptions,
    times: Times | None,
    owners: Owners,
    found: list[str],
    kept: Collection[str] = (),
) -> pd.DataFrame:
    """Returns the columns that measure something, apart from `others`, and notes what is left."""
    table = cells.table.drop(columns=list(others)) if others else cells.table
    numbers = read_numbers(table, options.decimal, cells.delimiter)
    left_out = {
        "text": list(table.columns.difference(numbers.columns, sort=False)),
        "empty": list(numbers.columns[numbers.isna().all()]),
        "index or time": [
            name for name in repeating_the_time(numbers, times, owners) if name not in kept
        ],
    }
    for kind, names in left_out.items():
        if names:
            count = notes.counted(len(names), f"{kind} column")
            found.append(f"Left out {count}: {notes.names(names)}.")
    numbers = numbers.drop(columns=[*left_out["empty"], *left_out["index or time"]])
    if numbers.columns.empty:
        raise UsageError(" ".join(["No column of values is left.", *found]))
    return numbers


def without_missing_codes(
    numbers: pd.DataFrame,
    owners: Owners | None,
    options: TableOptions,
    found: list[str],
    *,
    asks: bool = True,
) -> pd.DataFrame:
    """Returns the numbers with NaN for each code, and refuses a doubtful one if it `asks`."""
    values, doubt = without_codes(numbers.to_numpy(np.float64), owners, options.missing)
    if doubt and asks:
        raise doubt.refusal(f"row {numbers.index[doubt.row]} of {numbers.columns[doubt.column]!r}")
    if len(codes := np.unique(numbers.to_numpy()[np.isnan(values) & numbers.notna()])):
        found.append(
            f"Took {', '.join(f'{code:g}' for code in codes[:8])} to mean a missing value."
        )
    return pd.DataFrame(values, numbers.index, numbers.columns)


def note_missing(numbers: pd.DataFrame, found: list[str]) -> None:
    """Appends a note to `found` on where values are missing, if any are."""
    missing = numbers.isna()
    if count := int(missing.to_numpy().sum()):
        found.append(
            f"Found {notes.counted(count, 'missing value')} (empty, infinite or marked as absent) "
            f"in {notes.names(numbers.columns[missing.any()])}: "
            f"{notes.rows(numbers.index[missing.any(axis=1)])}."
        )

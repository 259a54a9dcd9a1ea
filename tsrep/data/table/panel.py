"""Reads a table of one or several series, told apart by an ID column. Values may be missing."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tsrep.data import notes
from tsrep.data.series import Series
from tsrep.data.splits import split_by_shares
from tsrep.data.steps import Step
from tsrep.data.table.grid import in_time_order, on_grid
from tsrep.data.table.options import TableOptions
from tsrep.data.table.reader import (
    checked_step,
    matching,
    note_missing,
    numbers_of,
    read_rows,
    timed,
)
from tsrep.data.text import reading
from tsrep.errors import UsageError
from tsrep.utils.digests import sha256_of

_NOTED_SERIES = 3
_BOOLEANS = {"(?i)^true$": "1", "(?i)^false$": "0"}
_ADVICE = "If they belong to different series, name the column that says which with data.id_column."


class Panel(NamedTuple):
    """The series of one table, with notes on how it was read."""

    name: str
    sha256: str | None
    id_column: str | None
    series: dict[str, Series]
    """Each series by its ID, or the only one under "". The first column is the target."""
    given: dict[str, NDArray[np.bool_]]
    """False for the rows that fill a hole in the times."""
    notes: list[str]


class Known(NamedTuple):
    """What a trained model expects of a file."""

    step: Step
    has_lags: bool
    """Whether it reads past values. If not, any times will do, and the target may be absent."""


def read_panel(
    file: Path,
    options: TableOptions,
    id_column: str | None,
    target: str | None,
    columns: Sequence[str],
    known: Known | None = None,
) -> Panel:
    """Reads the target and these columns for each series. `known` is given when predicting."""
    found: list[str] = []
    with reading(file):
        table, delimiter = read_rows(file, options, found)
        id_column, ids = _pop_ids(table, id_column, guess=known is None)
        table, times = timed(table, options, delimiter, found, ids)
        if not times:
            raise UsageError("It has no time column. Name one with data.time_column.")
        target = target or _usual_target(table, columns, options, delimiter)
        if known and not known.has_lags and target.casefold() not in table.columns.str.casefold():
            table[target] = np.nan
        check_apart(target, columns)
        for column in (matching(name, table.columns) for name in columns):
            if table[column].dtype == "str":
                table[column] = table[column].replace(_BOOLEANS, regex=True)
        numbers = numbers_of(table, [target, *columns], options, delimiter, found)
        if known is None:  # a file to predict from leaves the target empty on purpose
            note_missing(numbers[[target]], found)

        groups = {str(name): rows for name, rows in numbers.groupby(ids[numbers.index], sort=False)}
        ordered, own_notes = {}, {name: list[str]() for name in groups}
        for name, rows in groups.items():
            ordered[name] = in_time_order(rows, times.values[rows.index], own_notes[name], _ADVICE)
        step = _common_step({name: pd.Index(each) for name, (_, each) in ordered.items()}, known)
        series, given = {}, {}
        for name, (rows, stamps) in ordered.items():
            values, index, gaps = on_grid(rows, stamps, step, options.max_fill, own_notes[name])
            index.name = times.columns[0] if len(times.columns) == 1 else None
            split = split_by_shares(len(values))
            series[name] = Series(
                name, list(rows.columns), values, index, step, split, None, times.zone, gaps
            )
            given[name] = index.isin(stamps)
            if times.wall is not None:
                offsets = (times.wall[stamps.index] - stamps).set_axis(stamps)
                wall = index + offsets.reindex(index, method="ffill").to_numpy()
                series[name] = replace(series[name], wall=wall)

    noted = [name for name in own_notes if own_notes[name]]
    for name in noted[:_NOTED_SERIES]:
        found += [f"{name!r}: {note}" if name else note for note in own_notes[name]]
    if len(noted) > _NOTED_SERIES:
        found.append(f"{len(noted) - _NOTED_SERIES:,} more series have irregular times.")
    apart = f" in {len(series):,} series by {id_column!r}" if id_column else ""
    size = f"{file.name}: {notes.counted(len(numbers), 'row')} of {target!r}{apart}, every {step}."
    return Panel(file.name, sha256_of(file), id_column, series, given, [size, *found])


def check_apart(target: str, columns: Sequence[str]) -> None:
    """Raises a `UsageError` if the target is also among the other columns, in any case."""
    if target.casefold() in map(str.casefold, columns):
        raise UsageError(f"The target {target!r} cannot also be a regressor or an event.")


def _pop_ids(
    table: pd.DataFrame, name: str | None, *, guess: bool
) -> tuple[str | None, "pd.Series[str]"]:
    if name is None and guess:  # a column that merely numbers the rows is no ID
        repeating = (c for c in table.columns if c.casefold() == "id" and not table[c].is_unique)
        name = next(repeating, None)
    if name is None:
        return None, pd.Series("", table.index)
    ids = table.pop(matching(name, table.columns)).astype("str").fillna("")
    if (ids == "").any():
        raise UsageError(f"{name!r} is empty in {notes.rows(ids.index[ids == ''])}.")
    return name, ids


def _usual_target(
    table: pd.DataFrame, used: Sequence[str], options: TableOptions, delimiter: str | None
) -> str:
    if "y" in table:
        return "y"
    others = table.drop(columns=[matching(name, table.columns) for name in used])
    if len(free := numbers_of(others, None, options, delimiter, []).columns) > 1:
        raise UsageError(f"Choose the column to forecast with data.target: {notes.names(free)}.")
    return free[0]


def _common_step(times: Mapping[str, pd.Index], known: Known | None) -> Step:
    """Returns the longest series' step. Rows that are not a step apart only lose their lags."""
    longest = max(times.values(), key=len)
    if known is None:
        return checked_step(longest, None)
    return checked_step(longest if known.has_lags else longest[:1], known.step)

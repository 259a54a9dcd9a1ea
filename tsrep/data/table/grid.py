"""Puts each series' rows in time order, one for each step."""

from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tsrep.data import notes
from tsrep.data.steps import Step
from tsrep.data.table.cells import check_size
from tsrep.data.table.dates import Owners
from tsrep.data.table.options import NONE
from tsrep.errors import UsageError

_JITTER = 0.25
_MAX_CONFLICTING_SHARE = 0.1


class Rows(NamedTuple):
    """A table's numbers, under the file's row numbers, with each row's series and time."""

    numbers: pd.DataFrame
    owners: Owners
    times: "pd.Index[Any]"

    def take(self, rows: NDArray[Any]) -> Self:
        """Returns the rows at these places, or where this mask is True."""
        return type(self)(self.numbers.iloc[rows], self.owners[rows], self.times[rows])

    @property
    def follows(self) -> NDArray[np.bool_]:
        """Whether each row but the first is of the same series as the row before."""
        return np.diff(self.owners) == 0


class Grid(NamedTuple):
    """Values and their times, with a row for every step except within gaps."""

    values: NDArray[np.float64]
    times: "pd.Index[Any]"
    gaps: NDArray[np.int64]
    """The rows that do not follow on from the row before, as at the start of a further series."""
    sources: NDArray[np.int64]
    """For each row, the place of the given row that it is or that it follows."""


def in_time_order(rows: Rows, found: list[str]) -> Rows:
    """Sorts by series and time, and merges repeats. Values that disagree become missing."""
    rows = rows.take(np.argsort(rows.owners, kind="stable"))
    ranks = rows.times.factorize(sort=True)[0]
    change = np.sign(np.diff(ranks)) * rows.follows
    if newest_first := change.sum() < 0:
        found.append("The newest row comes first, so the rows are reversed.")
    late = rows.numbers.index[1:][change == (1 if newest_first else -1)]
    rows = rows.take(np.lexsort((ranks, rows.owners)))

    again = np.r_[False, rows.follows & (rows.times[1:] == rows.times[:-1])]
    if again.any():
        groups = rows.numbers.groupby(np.cumsum(~again))
        least, most = groups.transform("min"), groups.transform("max")
        conflicting = least.index[(least < most).any(axis=1)]
        if len(conflicting) > _MAX_CONFLICTING_SHARE * len(again):
            raise UsageError(
                f"By {rows.times.name!r}, {notes.counted(len(conflicting), 'row')} share a time "
                f"but not their values: {notes.rows(conflicting)}.\n"
                "If they are of different series, name the column that says which with "
                "data.id_column. If the rows are consecutive steps of one series, set "
                f"data.time_column={NONE}."
            )
        found.append(
            f"Merged {notes.counted(again.sum(), 'repeated timestamp')}: "
            f"{notes.rows(least.index[again])}. Values that disagree count as missing."
        )
        rows = rows._replace(numbers=least.where(least == most)).take(~again)
    if len(late):
        found.append(f"Sorted {notes.counted(len(late), 'row')} into place: {notes.rows(late)}.")
    return rows


def without_extras(rows: Rows, step: Step, found: list[str]) -> Rows:
    """Drops each single row that lies between two steps, where it would break the series."""
    distances = np.where(rows.follows, step.between(rows.times), np.nan)
    is_off = ~_is_whole(distances)
    is_extra = np.zeros(len(rows.owners), bool)
    is_extra[1:-1] = is_off[:-1] & is_off[1:] & _is_whole(distances[:-1] + distances[1:])
    is_extra[1:-1] &= ~is_extra[:-2] & ~is_extra[2:]
    if is_extra.any():
        extras = rows.numbers.index[is_extra]
        found.append(
            f"Skipped {notes.counted(len(extras), 'row')} between steps: {notes.rows(extras)}."
        )
    return rows.take(~is_extra) if is_extra.any() else rows


def on_grid(rows: Rows, step: Step, max_fill: int, found: list[str]) -> Grid:
    """Inserts rows of NaN into short holes in the times, and marks long or uneven ones as gaps."""
    distances, lines = step.between(rows.times), rows.numbers.index
    gap = ~rows.follows | ~_is_whole(distances) | (np.round(distances) > max_fill + 1)
    spans = np.append(np.where(gap, 1, np.round(distances)), 1).astype(np.int64)
    check_size(int(spans.sum()), rows.numbers.shape[1])
    if len(holed := lines[spans > 1]):
        missing = notes.counted(int(spans.sum()) - len(spans), "missing timestamp")
        found.append(f"Found {missing}, after {notes.rows(holed)}.")
    if len(broken := lines[:-1][gap & rows.follows]):
        found.append(
            f"Found {notes.counted(len(broken), 'gap')} that no window will cross, after "
            f"{notes.rows(broken)}."
        )

    places, sources = np.cumsum(spans) - spans, np.arange(len(spans)).repeat(spans)
    values = np.full((len(sources), rows.numbers.shape[1]), np.nan)
    values[places] = rows.numbers
    times = step.after(rows.times[sources], np.arange(len(values)) - places[sources])
    return Grid(values, times, places[1:][gap], sources)


def _is_whole(distances: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Returns which distances are one or more whole steps, give or take a clock's jitter."""
    return (distances > 0.5) & (np.abs(distances - np.round(distances)) <= _JITTER)

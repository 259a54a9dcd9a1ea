"""Puts rows in time order, one for each step."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tsrep.data import notes
from tsrep.data.steps import Step
from tsrep.data.table.cells import check_size
from tsrep.data.table.options import NO_TIME
from tsrep.errors import UsageError

_JITTER = 0.25
_MAX_CONFLICTING_SHARE = 0.1
_ONE_SERIES = (
    "Give each series a column of its own. If the rows are consecutive steps of one series, set "
    f"data.time_column={NO_TIME}."
)


class Grid(NamedTuple):
    """Values and their times, with a row for every step except within gaps."""

    values: NDArray[np.float64]
    times: "pd.Index[Any]"
    gaps: NDArray[np.int64]
    """The rows that do not follow on from the row before."""


def in_time_order(
    numbers: pd.DataFrame, times: "pd.Series[Any]", found: list[str], advice: str = _ONE_SERIES
) -> tuple[pd.DataFrame, "pd.Series[Any]"]:
    """Sorts the rows by time and merges repeats. Values that disagree become missing."""
    change = np.sign(np.diff(times.rank(method="dense")))
    newest_first = change.sum() < 0
    if newest_first:
        found.append("The newest row comes first, so the rows are reversed.")
    if len(late := times.index[1:][change == (1 if newest_first else -1)]):
        found.append(f"Sorted {notes.counted(len(late), 'row')} into place: {notes.rows(late)}.")
    times = times.sort_values(kind="stable")
    numbers = numbers.loc[times.index]

    again, shared = times.duplicated(), times.duplicated(keep=False)
    if not again.any():
        return numbers, times
    groups = numbers[shared].groupby(times[shared])
    least, most = groups.transform("min"), groups.transform("max")
    conflicting = least.index[(least < most).any(axis=1)]
    if len(conflicting) > _MAX_CONFLICTING_SHARE * len(times):
        raise UsageError(
            f"{notes.counted(len(conflicting), 'row')} share a time but not their values: "
            f"{notes.rows(conflicting)}.\n{advice}"
        )
    numbers.loc[shared] = least.where(least == most)
    found.append(
        f"Merged {notes.counted(again.sum(), 'repeated timestamp')}: "
        f"{notes.rows(times.index[again])}. Values that disagree count as missing."
    )
    return numbers[~again], times[~again]


def on_grid(
    numbers: pd.DataFrame, times: "pd.Series[Any]", step: Step, max_fill: int, found: list[str]
) -> Grid:
    """Inserts rows of NaN into short holes in the times, and marks long or uneven ones as gaps."""
    known = pd.Index(times)
    distances = step.between(known)
    steps = np.round(distances)
    gap = (steps < 1) | (steps > max_fill + 1) | (np.abs(distances - steps) > _JITTER)
    spans = np.append(np.where(gap, 1, steps), 1).astype(np.int64)
    check_size(int(spans.sum()), numbers.shape[1])
    if len(holed := times.index[spans > 1]):
        missing = notes.counted(int(spans.sum()) - len(spans), "missing timestamp")
        found.append(f"Found {missing}, after {notes.rows(holed)}.")
    if len(broken := times.index[:-1][gap]):
        found.append(
            f"Found {notes.counted(len(broken), 'gap')} that no window will cross, after "
            f"{notes.rows(broken)}."
        )

    places = np.cumsum(spans) - spans
    values = np.full((spans.sum(), numbers.shape[1]), np.nan)
    values[places] = numbers
    counts = np.arange(len(values)) - np.repeat(places, spans)
    return Grid(values, step.after(known.repeat(spans), counts), places[1:][gap])

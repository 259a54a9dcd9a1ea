"""Tells the numeric columns that keep time, or count rows, from those that measure something."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tsrep.data.table.dates import Owners, Times
from tsrep.data.table.names import is_index_name

_EVEN_WITHIN = 0.02  # decimal years are rounded, while a meter's steps differ by more
_MOSTLY = 0.8
_SAMPLE_ROWS = 500


class Changes:
    """Each column's changes from one row of a series to the next."""

    def __init__(self, numbers: pd.DataFrame, owners: Owners) -> None:
        order = np.argsort(owners, kind="stable")
        changes = np.diff(numbers.to_numpy()[order], axis=0)[np.diff(owners[order]) == 0]
        self._changes = pd.DataFrame(changes, columns=numbers.columns)

    def one_way(self) -> "pd.Series[float]":
        """Returns the share of a column's changes that go its usual way, or 0 if it has none."""
        up, down = (self._changes > 0).sum(), (self._changes < 0).sum()
        return (up.where(up > down, down) / (up + down)).fillna(0)

    def moving(self) -> "pd.Series[float]":
        """Returns the share of the rows in which a column changes."""
        return (self._changes.abs() > 0).mean().fillna(0)

    def rising(self) -> "pd.Series[bool]":
        """Returns which columns rise in every row."""
        return (self._changes > 0).all()

    def is_exact(self, name: str) -> bool:
        """Returns whether most of a column's changes are exactly the same."""
        return bool(self._changes[name].value_counts(normalize=True).max() >= _MOSTLY)

    def even(self, per: NDArray[Any] | None = None) -> "pd.Series[bool]":
        """Returns which columns change by one amount in most rows, or at one rate `per` a time."""
        rates = self._changes if per is None else self._changes.div(per, axis=0)
        usual = rates.median()
        is_usual = (rates - usual).abs() <= _EVEN_WITHIN * usual.abs()
        return (is_usual.mean() >= _MOSTLY) & (usual != 0) & (len(rates) > 2)

    def of(self, name: str) -> NDArray[np.float64]:
        """Returns one column's changes."""
        return self._changes[name].to_numpy()


def is_shuffled_grid(column: "pd.Series[float]", owners: Owners) -> bool:
    """Returns whether a column, once sorted, steps evenly and has each value equally often."""
    counts = column.groupby(owners).value_counts().sort_index()
    steps = np.diff(counts.index.get_level_values(1))
    if len(steps) < 3:
        return False
    return bool(min((each == np.median(each)).mean() for each in (steps, counts)) >= _MOSTLY)


def repeating_the_time(numbers: pd.DataFrame, times: Times | None, owners: Owners) -> list[str]:
    """Returns the columns that count the rows, run with the time or are a part of its date.

    Such a column is easy to forecast, or soon leaves its training range, so it would skew MSE. If
    every column is one, none is returned: the file is then about them.
    """
    repeats = Changes(numbers, owners).even()
    for name in filter(is_index_name, numbers.columns):  # which may have been shuffled or thinned
        repeats[name] |= bool(numbers[name].is_unique and (numbers[name] % 1 == 0).all())
    if times:
        clock = (times.values if times.wall is None else times.wall)[numbers.index]
        ticks = pd.DataFrame({"time": pd.to_numeric(times.values[numbers.index]).astype(float)})
        per = Changes(ticks, owners).of("time")
        repeats |= Changes(numbers, owners).even(np.where(per == 0, np.nan, per))
        if clock.dtype.kind == "M":
            every = 1 + len(numbers) // _SAMPLE_ROWS
            repeats |= _are_calendar_parts(numbers[::every], pd.DatetimeIndex(clock[::every]))
    is_rest = ~repeats & numbers.notna().any()
    if is_rest.any():
        return list(numbers.columns[repeats])
    return [name for name in numbers.columns if is_index_name(name) and repeats[name]]


def _are_calendar_parts(numbers: pd.DataFrame, times: pd.DatetimeIndex) -> "pd.Series[bool]":
    """Returns which columns are the times' hour, weekday or the like, counted from 0 or 1."""
    parts = [times.year, times.quarter, times.month, times.day, times.day_of_year, times.hour]
    parts += [times.minute, times.second, times.day_of_week, (times.day_of_week + 1) % 7]
    parts += [pd.Index(times.isocalendar().week), 100 * times.year + times.month]
    found, values = np.zeros(numbers.shape[1], bool), numbers.to_numpy()
    for part in parts:
        if part.nunique() > 1:
            offsets = values - part.to_numpy(float)[:, None]
            found |= (offsets == offsets[0]).all(0) & (np.abs(offsets[0]) <= 1)
    return pd.Series(found, numbers.columns).astype(bool)

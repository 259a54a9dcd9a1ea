"""A multichannel series in memory, or several end to end, and their chronological split."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import tzinfo
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tsrep.data.splits import USUAL_SHARES, Split, split_by_shares
from tsrep.data.steps import Step
from tsrep.errors import unknown


@dataclass(frozen=True)
class Series:
    """A multichannel time series or a panel of them, with what was found in reading it."""

    name: str
    columns: list[str]
    values: NDArray[np.float64]
    """(rows, channels), in the source's units; NaN where a value is missing."""
    times: "pd.Index[Any] | None"
    """Timestamps without a zone, or plain numbers."""
    step: Step | None
    split: Split
    """The distinct times in each part. All series of a panel are split at the same times."""
    sha256: str | None = None
    """The checksum of the file that it was read from."""
    zone: tzinfo | None = None
    """The source's zone, if `times` were converted from it to UTC."""
    gaps: NDArray[np.int64] = field(default_factory=lambda: np.zeros(0, np.int64))
    """The rows that do not follow on from the row before, as at the start of a further series."""
    notes: tuple[str, ...] = ()
    """What the user should know of how it was read."""
    wall: "pd.Index[Any] | None" = None
    """What the local clock showed at `times`, if there is a zone."""
    id_column: str | None = None
    ids: tuple[str, ...] = ("",)
    """The name of each series, in the order in which their rows lie."""
    firsts: NDArray[np.int64] = field(default_factory=lambda: np.zeros(1, np.int64))
    """The first row of each series."""
    given: NDArray[np.bool_] | None = None
    """False for the rows that fill a hole in the file's times."""

    @cached_property
    def owners(self) -> NDArray[np.int64]:
        """The number of each row's series."""
        return np.searchsorted(self.firsts, np.arange(len(self.values)), side="right") - 1

    @cached_property
    def places(self) -> NDArray[np.int64]:
        """Each row's place among the distinct times. Without times, all series start together."""
        if self.times is None or len(self.ids) == 1:
            return np.arange(len(self.values)) - self.firsts[self.owners]
        return self.times.factorize(sort=True)[0]

    @property
    def stops(self) -> NDArray[np.int64]:
        """The row after the last of each series."""
        return np.append(self.firsts[1:], len(self.values))

    def split_by(self, shares: Sequence[float] | None = None) -> "Series":
        """Returns the series with its times divided by these shares, or else the usual ones."""
        times = int(self.places.max(initial=-1)) + 1
        return replace(self, split=split_by_shares(times, shares or USUAL_SHARES))

    def parts(self) -> NDArray[np.int64]:
        """Returns each row's part: 0 for training, 1 and 2, or 3 if it is unused."""
        return np.searchsorted(np.cumsum(self.split), self.places, side="right")

    def keeping(self, rows: NDArray[np.bool_]) -> "Series":
        """Returns the series with only these rows, which must leave no hole within a series."""
        owners, firsts = np.unique(self.owners[rows], return_index=True)
        gaps = np.flatnonzero(np.diff(self.stretches()[rows])) + 1
        ids = tuple(self.ids[owner] for owner in owners)
        return replace(self.take(rows), ids=ids, firsts=firsts, gaps=gaps)

    def apart(self) -> dict[str, "Series"]:
        """Returns each series of a panel on its own, by its name."""
        stretches, found = self.stretches(), {}
        for name, first, stop in zip(self.ids, self.firsts, self.stops, strict=True):
            gaps = np.flatnonzero(np.diff(stretches[first:stop])) + 1
            own = {"ids": ("",), "firsts": self.firsts[:1], "gaps": gaps, "name": name}
            found[name] = replace(self.take(slice(first, stop)), **own)  # type: ignore[arg-type]
        return found

    @property
    def local_times(self) -> "pd.Index[Any]":
        """The times on the local clock if the reader kept them, and otherwise `times`."""
        assert self.times is not None
        return self.times if self.wall is None else self.wall

    def take(self, rows: Any) -> "Series":
        """Returns the series with only these rows. Its split, gaps and IDs are not adjusted."""
        times, wall = (None if each is None else each[rows] for each in (self.times, self.wall))
        given = None if self.given is None else self.given[rows]
        return replace(self, values=self.values[rows], times=times, wall=wall, given=given)

    def index_of(self, column: str) -> int:
        """Returns a column's position, or raises a `UsageError` that lists the columns."""
        if column not in self.columns:
            raise unknown("column", column, self.columns)
        return self.columns.index(column)

    def select(self, columns: Sequence[str]) -> "Series":
        """Returns the series with only these columns, in this order."""
        places = {name: place for place, name in enumerate(self.columns)}
        values = self.values[:, [places.get(name) or self.index_of(name) for name in columns]]
        return replace(self, columns=list(columns), values=values)

    def stretches(self) -> NDArray[np.int64]:
        """Numbers the runs of rows between gaps: returns how many gaps precede each row."""
        return np.searchsorted(self.gaps, np.arange(len(self.values)), side="right")

    def filled(self, max_fill: int) -> NDArray[np.float64]:
        """Returns the values forward-filled for up to `max_fill` steps, never across a gap."""
        if max_fill == 0 or not np.isnan(self.values).any():
            return self.values
        return pd.DataFrame(self.values).groupby(self.stretches()).ffill(max_fill).to_numpy()

"""A multichannel series in memory, and its chronological split."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import tzinfo
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tsrep.data.splits import Split
from tsrep.data.steps import Step
from tsrep.errors import unknown


@dataclass(frozen=True)
class Series:
    """One multichannel time series, with its times and what was found in reading it."""

    name: str
    columns: list[str]
    values: NDArray[np.float64]
    """(rows, channels), in the source's units; NaN where a value is missing."""
    times: "pd.Index[Any] | None"
    """Timestamps without a zone, or plain numbers."""
    step: Step | None
    split: Split
    sha256: str | None = None
    """The checksum of the file that it was read from."""
    zone: tzinfo | None = None
    """The source's zone, if `times` were converted from it to UTC."""
    gaps: NDArray[np.int64] = field(default_factory=lambda: np.zeros(0, np.int64))
    """The rows that do not follow on from the row before."""
    notes: tuple[str, ...] = ()
    """What the user should know of how it was read."""
    wall: "pd.Index[Any] | None" = None
    """What the local clock showed at `times`, if there is a zone and the reader has kept it."""

    @property
    def local_times(self) -> "pd.Index[Any]":
        """The times on the local clock if the reader kept them, and otherwise `times`."""
        assert self.times is not None
        return self.times if self.wall is None else self.wall

    def take(self, rows: Any) -> "Series":
        """Returns the series with only these rows. `split` and `gaps` are not adjusted."""
        times, wall = (None if each is None else each[rows] for each in (self.times, self.wall))
        return replace(self, values=self.values[rows], times=times, wall=wall)

    def index_of(self, column: str) -> int:
        """Returns a column's position, or raises a `UsageError` that lists the columns."""
        if column not in self.columns:
            raise unknown("column", column, self.columns)
        return self.columns.index(column)

    def select(self, columns: Sequence[str]) -> "Series":
        """Returns the series with only these columns, in this order."""
        values = self.values[:, list(map(self.index_of, columns))]
        return replace(self, columns=list(columns), values=values)

    def stretches(self) -> NDArray[np.int64]:
        """Numbers the runs of rows between gaps: returns how many gaps precede each row."""
        return np.searchsorted(self.gaps, np.arange(len(self.values)), side="right")

    def filled(self, max_fill: int) -> NDArray[np.float64]:
        """Returns the values forward-filled for up to `max_fill` steps, never across a gap."""
        if max_fill == 0 or not np.isnan(self.values).any():
            return self.values
        return pd.DataFrame(self.values).groupby(self.stretches()).ffill(max_fill).to_numpy()

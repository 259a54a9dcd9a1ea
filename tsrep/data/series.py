"""A multichannel series in memory, and its chronological split."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tsrep.errors import UsageError, unknown


class Split(NamedTuple):
    """Rows in each part, in time order. Any rows beyond them are unused."""

    train: int
    val: int
    test: int


@dataclass(frozen=True)
class Series:
    name: str
    columns: list[str]
    values: NDArray[np.float64]
    """(rows, channels), in the source's units."""
    times: pd.DatetimeIndex
    split: Split
    sha256: str | None = None
    """Of the file that it was read from."""

    @property
    def step(self) -> pd.Timedelta:
        return pd.Timedelta(self.times.to_series().diff().median())

    def index_of(self, column: str) -> int:
        if column not in self.columns:
            raise unknown("column", column, self.columns)
        return self.columns.index(column)

    def select(self, columns: list[str]) -> "Series":
        if not columns or len(set(columns)) < len(columns):
            raise UsageError("data.channels must name at least one column, and each only once.")
        return replace(
            self, columns=columns, values=self.values[:, list(map(self.index_of, columns))]
        )


def benchmark_split(rows: int) -> Split:
    """70% for training, the last 20% for testing, and the remainder for validation."""
    train, test = rows * 7 // 10, rows * 2 // 10
    return Split(train, rows - train - test, test)

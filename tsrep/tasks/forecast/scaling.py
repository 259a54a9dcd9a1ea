"""Scales each series by its own past."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tsrep.data.constants import varying
from tsrep.data.series import Series


class Scales(NamedTuple):
    """Each series' mean and standard deviation, as (series, columns)."""

    mean: NDArray[np.float64]
    std: NDArray[np.float64]
    """NaN where a column does not vary in that series."""

    @classmethod
    def of(cls, series: Series, rows: NDArray[np.bool_]) -> "Scales":
        """Fits them on these rows."""
        values = np.where(rows[:, None], series.values, np.nan)
        grouped = pd.DataFrame(values).groupby(series.owners)
        std = np.where(varying(values, series.owners), grouped.std(ddof=0), np.nan)
        return cls(grouped.mean().to_numpy(copy=True), std)


def rows_to_scale_by(
    series: Series, is_past: NDArray[np.bool_], lookback: int
) -> NDArray[np.bool_]:
    """Returns the past rows, and each series' first lookback, which no window has as its target."""
    return is_past | (np.arange(len(is_past)) - series.firsts[series.owners] < lookback)

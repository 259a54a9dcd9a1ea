"""Generated hourly data with seasons, a trend and a chaotic driver."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tsrep.data.catalogue import SYNTHETIC
from tsrep.data.series import Series
from tsrep.data.splits import split_by_shares
from tsrep.data.steps import Step

_ROWS = 4000
_CHANNELS = 8


def synthetic_series() -> Series:
    """Generates the synthetic series. Like a benchmark file, it ignores the run's seed."""
    random = np.random.default_rng(0)
    hours = np.arange(_ROWS)[:, None]

    def season(period: float) -> NDArray[np.float64]:
        return np.sin(2 * np.pi * (hours / period + random.random(_CHANNELS)))

    lorenz = _lorenz(_ROWS)
    driver = (lorenz - lorenz.mean(0)) / lorenz.std(0) @ random.normal(0, 0.3, (3, _CHANNELS))
    daily = (season(24) + 0.4 * season(12)) * (1 + 0.3 * np.tanh(driver))
    trend = hours / _ROWS * random.normal(0, 1, _CHANNELS)
    noise = random.normal(0, 0.05, (_ROWS, _CHANNELS))
    return Series(
        name=SYNTHETIC,
        columns=[f"sensor{number}" for number in range(1, _CHANNELS + 1)],
        values=daily + 0.5 * season(168) + trend + driver + noise,
        times=pd.date_range("2024-01-01", periods=_ROWS, freq="h", name="date"),
        step=Step(3600, "second"),
        split=split_by_shares(_ROWS),
    )


def _lorenz(rows: int) -> NDArray[np.float64]:
    """Integrates the Lorenz system by Euler steps, whose plain arithmetic rounds alike anywhere."""
    step, warm_up = 0.01, 1000
    x, y, z = 1.0, 1.0, 1.0
    path = []
    for _ in range(warm_up + rows):
        x, y, z = (
            x + step * 10 * (y - x),
            y + step * (x * (28 - z) - y),
            z + step * (x * y - 8 * z / 3),
        )
        path.append((x, y, z))
    return np.array(path[warm_up:])

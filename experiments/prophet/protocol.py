"""The files, windows and origins on which both NeuralProphets are scored."""

import os
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

# The lookback and the horizon of each file's case with lags.
WINDOWS = {
    "SF_PV": (24, 24),
    "SF_hospital_load": (24, 24),
    "air_passengers": (12, 3),
    "births_us": (28, 7),
    "wp_log_peyton_manning": (28, 7),
    "yosemite_temps": (36, 12),
}
_TENTHS = range(5, 10)


def file_of(name: str) -> Path:
    """Finds one of the files below $TSREP_DATA."""
    return next(Path(os.environ["TSREP_DATA"]).rglob(f"{name}.csv"))


def read(name: str) -> pd.DataFrame:
    """Returns a file's rows that have a value."""
    return pd.read_csv(file_of(name), parse_dates=["ds"]).dropna().reset_index(drop=True)


def origins(rows: int) -> Iterator[tuple[int, int]]:
    """Yields the rows to fit on, and where the scored ones stop: five tenths, one after another."""
    for tenth in _TENTHS:
        yield rows * tenth // 10, rows * (tenth + 1) // 10

"""Loads a data set by name."""

from pathlib import Path

import numpy as np
import pandas as pd

from tsrep.data.catalogue import BENCHMARKS, COLLECTION, SYNTHETIC, check_name
from tsrep.data.files import data_root, locate
from tsrep.data.series import Series
from tsrep.data.steps import Step
from tsrep.data.synthetic import synthetic_series
from tsrep.data.table.options import NONE
from tsrep.errors import UsageError
from tsrep.utils.digests import sha256_of


def load_named(name: str, root: str | None = None, id_column: str | None = None) -> Series:
    """Reads a forecasting benchmark, or generates the synthetic series.

    Benchmarks are read row by row as published, quirks included, as their scores assume.
    """
    check_name(name)
    if id_column not in (None, NONE):
        raise UsageError(f"{name} is one series, so it has no data.id_column.")
    if name == SYNTHETIC:
        return synthetic_series()
    benchmark = BENCHMARKS[name]
    file = locate(benchmark, data_root(root))
    try:
        return _read(name, file)
    except ValueError as error:
        cause = str(error).splitlines()[0].removesuffix(" You might want to try:").rstrip(".")
        raise UsageError(
            f"{file} is not {name} as published: {cause}.\n"
            f"Replace it with the original from {benchmark.url or COLLECTION}"
        ) from error


def _read(name: str, file: Path) -> Series:
    benchmark = BENCHMARKS[name]
    table = pd.read_csv(
        file, index_col=0, skipinitialspace=True, encoding_errors="replace", low_memory=False
    )
    if table.shape != (benchmark.rows, benchmark.channels):
        raise ValueError(
            f"it has {len(table):,} rows of {table.shape[1]} comma-separated channels, "
            f"not {benchmark.rows:,} of {benchmark.channels}"
        )
    values = table.to_numpy(np.float64)
    times = pd.DatetimeIndex(pd.to_datetime(table.index.astype(str), format="ISO8601"))
    if (empty := ~np.isfinite(values).all(1) | times.isna()).any():
        raise ValueError(f"row {empty.argmax() + 1} has an empty or infinite cell")
    if not times.is_monotonic_increasing:
        raise ValueError("its rows are not in time order")
    columns = list(table.columns)
    return Series(name, columns, values, times, Step.of(times), benchmark.split, sha256_of(file))

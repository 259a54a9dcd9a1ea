"""Makes the window that follows each series' last value."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tsrep.data.notes import counted, names
from tsrep.data.series import Series
from tsrep.errors import UsageError
from tsrep.tasks.forecast.windows import ForecastMetadata


def last_windows(
    series: Series, metadata: ForecastMetadata, ends: NDArray[np.int64], found: list[str]
) -> tuple[Series, NDArray[np.bool_]]:
    """Returns the last lookback and the next horizon of each series that has them, and which do.

    `ends` are the rows after the last values. In a panel, a series with too few steps since its
    start or its last gap repeats the first of them.
    """
    lookback, horizon, channels = metadata.lookback, metadata.horizon, len(metadata.columns)
    filled = series.filled(metadata.max_fill)
    lengths = _unbroken_steps(series, filled, ends)
    if metadata.id_column is None:
        _check_lookback(series, int(ends[0]), int(lengths[0]), lookback)

    offsets = np.arange(-lookback, horizon)
    rows = (ends[:, None] + offsets).clip((ends - lengths)[:, None], (series.stops - 1)[:, None])
    values = filled[rows]
    values[:, lookback:, :channels] = np.nan
    stretches = series.stretches()[rows[:, [lookback - 1, -1]]]
    has_future = (ends + horizon <= series.stops) & (stretches[:, 0] == stretches[:, 1])
    has_future &= ~np.isnan(values[:, :lookback, channels:]).any((1, 2))
    has_future &= ~np.isnan(series.values[rows[:, lookback:], channels:]).any((1, 2))
    kept = _usable(series, metadata, lengths, has_future | (not metadata.known), found)

    rows[:, lookback:] = rows[:, lookback - 1, None]
    rows, ahead = rows[kept].ravel(), np.tile(np.maximum(0, offsets + 1), kept.sum())
    times: Any = pd.Index(series.places[rows] + 1 + ahead)
    if series.step and series.times is not None:
        times = series.step.after(series.times[rows], ahead)
    firsts = np.arange(0, len(rows), len(offsets))
    windows = replace(
        series.take(rows),
        values=values[kept].reshape(len(rows), -1),
        times=times,
        ids=tuple(np.array(series.ids, object)[kept]),
        firsts=firsts,
        gaps=firsts[1:],
    )
    return windows, kept


def _unbroken_steps(
    series: Series, filled: NDArray[np.float64], ends: NDArray[np.int64]
) -> NDArray[np.int64]:
    """Returns how many steps before each end are complete, and have no gap between them."""
    rows = np.arange(len(filled))
    firsts = np.where(
        np.isnan(filled).any(1), rows + 1, np.where(np.isin(rows, series.gaps), rows, 0)
    )
    return ends - np.maximum.accumulate(firsts)[np.maximum(ends - 1, series.firsts)]


def _check_lookback(series: Series, rows: int, unbroken: int, lookback: int) -> None:
    if rows < lookback:
        raise UsageError(
            f"{series.name} is too short. It has {rows:,} rows, and the model reads the last "
            f"{lookback:,}."
        )
    if unbroken < lookback:
        cause = (
            f"The model reads the last {lookback:,} steps of {series.name}, and they hold a gap or "
            "missing values that cannot be filled."
        )
        raise UsageError("\n".join([*series.notes, cause]))


def _usable(
    series: Series,
    metadata: ForecastMetadata,
    lengths: NDArray[np.int64],
    has_future: NDArray[np.bool_],
    found: list[str],
) -> NDArray[np.bool_]:
    """Returns which series can be forecast. It notes the others, or refuses if none is left."""
    ids, has_past = np.array(series.ids, object), lengths > 0
    kept, further = has_past & has_future, counted(metadata.horizon, "further row")
    lacks = {
        "a recent value in every column": ~has_past,
        f"{further} with only {names(metadata.known)} filled in": has_past & ~has_future,
    }
    for lack, which in lacks.items():
        if which.any():
            cause = f"{names(ids[which]) if metadata.id_column else series.name} must have {lack}."
            if not kept.any():
                raise UsageError(cause)
            found.append(f"Left out. {cause}")
    if (is_short := kept & (lengths < metadata.lookback)).any():
        found.append(
            f"These have under {metadata.lookback:,} unbroken steps, so their first is repeated: "
            f"{names(ids[is_short])}."
        )
    return kept

"""The tables that `predict` gives: each series' future, or forecasts of its past."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor

from tsrep.data.series import Series
from tsrep.errors import UsageError
from tsrep.tasks.base import Prediction
from tsrep.tasks.forecast.future import last_windows
from tsrep.tasks.forecast.scaling import Scales, rows_to_scale_by
from tsrep.tasks.forecast.sources import ends_of
from tsrep.tasks.forecast.windows import (
    ForecastBatch,
    ForecastMetadata,
    WindowCutter,
    every_nth,
    starts_within,
)
from tsrep.utils.limits import MAX_FORECAST_ROWS

# batch -> (batch, horizon, channels) forecasts by name: "" for the point, or a quantile's.
Forecast: TypeAlias = Callable[[ForecastBatch], dict[str, Tensor]]

_BATCH_SIZE = 32


def future_table(series: Series, metadata: ForecastMetadata, forecast: Forecast) -> Prediction:
    """Forecasts one horizon past each series' last value, with a column for each target."""
    found, horizon = list(series.notes), metadata.horizon
    _check_rows(len(series.ids) * horizon, "Forecast fewer series at a time.")
    ends = ends_of(series, len(metadata.known))
    scales = metadata.scales_for(series, np.arange(len(series.values)) < ends[series.owners])
    windows, kept = last_windows(series, metadata, ends, found)
    cutter = WindowCutter(windows, metadata, Scales(scales.mean[kept], scales.std[kept]))
    forecasts = _forecasts(cutter, windows.firsts, metadata, forecast)

    rows = (windows.firsts[:, None] + metadata.lookback + np.arange(horizon)).ravel()
    columns = [*_ids(windows, rows), (_time_name(series), _times(windows, rows))]
    for place, target in enumerate(metadata.targets):
        for name, values in forecasts.items():
            columns.append((f"{target} {name}" if name else target, values[..., place].ravel()))
    return Prediction(_table(columns), found)


def history_table(
    series: Series, metadata: ForecastMetadata, forecast: Forecast, stride: int, *, is_new: bool
) -> Prediction:
    """Forecasts from every origin of the test split or, in a new file, of all its rows."""
    lookback, horizon, targets = metadata.lookback, metadata.horizon, metadata.targets
    parts = np.full(len(series.values), 2) if is_new else series.parts()
    scales = metadata.scales_for(series, rows_to_scale_by(series, parts == 0, lookback))
    cutter = WindowCutter(series, metadata, scales)
    starts = cutter.with_target(starts_within(series, parts == 2, lookback, horizon))
    if not len(starts := every_nth(series, starts, stride)):
        raise UsageError(f"{series.name} holds no whole window of {lookback} + {horizon} steps.")
    _check_rows(
        len(starts) * horizon * len(targets), "Take fewer origins with data.scoring_stride."
    )
    forecasts = _forecasts(cutter, starts, metadata, forecast)

    window, step, target = np.indices((len(starts), horizon, len(targets))).reshape(3, -1)
    origins = starts[window] + lookback - 1
    rows, places = origins + 1 + step, np.array(list(map(series.index_of, targets)))
    columns = [*_ids(series, rows), ("origin", _times(series, origins)), ("step", step + 1)]
    columns.append(("time" if series.times is None else _time_name(series), _times(series, rows)))
    if len(targets) > 1:
        columns.append(("channel", pd.Index(targets, dtype="str")[target]))
    columns.append(("actual", series.values[rows, places[target]]))
    point = "forecast" if len(targets) > 1 else targets[0]
    columns += [(name or point, values.ravel()) for name, values in forecasts.items()]
    which = "whole windows of this file, whether trained on or not" if is_new else "test windows"
    return Prediction(_table(columns), [*series.notes, f"These are {len(starts):,} {which}."])


def _forecasts(
    cutter: WindowCutter, starts: NDArray[np.int64], metadata: ForecastMetadata, forecast: Forecast
) -> dict[str, NDArray[np.float64]]:
    """Returns each kind of forecast as (window, step, target), in the data's own units."""
    targets = [metadata.columns.index(name) for name in metadata.targets]
    parts = []
    for chosen in torch.from_numpy(starts).split(_BATCH_SIZE):
        mean, std = cutter.units(chosen)
        scaled = forecast(cutter.gather(chosen.tolist()))
        parts.append({name: (x.cpu() * std + mean)[..., targets] for name, x in scaled.items()})
    return {name: torch.cat([part[name] for part in parts]).numpy() for name in parts[0]}


def _check_rows(rows: int, advice: str) -> None:
    if rows > MAX_FORECAST_ROWS:
        raise UsageError(f"{rows:,} rows exceed the limit of {MAX_FORECAST_ROWS:,}. {advice}")


def _ids(series: Series, rows: NDArray[np.int64]) -> list[tuple[str, Any]]:
    if series.id_column is None:
        return []
    return [(series.id_column, pd.Index(series.ids, dtype="str")[series.owners[rows]])]


def _time_name(series: Series) -> str:
    return "step" if series.times is None else str(series.times.name or "time")


def _times(series: Series, rows: NDArray[np.int64]) -> Any:
    """Returns the rows' times in the file's zone. A series without times counts steps from 1."""
    times: Any = series.places[rows] + 1 if series.times is None else series.times[rows]
    return times.tz_localize("UTC").tz_convert(series.zone) if series.zone else times


def _table(columns: list[tuple[str, Any]]) -> pd.DataFrame:
    """Returns a table of these columns, whose names may repeat."""
    table = pd.DataFrame(dict(enumerate(values for _, values in columns)))
    return table.set_axis([name for name, _ in columns], axis=1)

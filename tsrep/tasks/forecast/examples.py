"""Keeps a few forecasts of the test pass for the report."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from tsrep.tasks.baselines import from_all_devices
from tsrep.tasks.forecast.data import ForecastData
from tsrep.tasks.forecast.windows import ForecastBatch

_WINDOWS = 3


class ExampleForecasts:
    """Keeps the forecasts at the start, middle and end of the test split, good or bad.

    It keeps the first and the last of the channels that are scored.
    """

    def __init__(self, data: ForecastData, device: torch.device) -> None:
        self._data, metadata = data, data.metadata
        self._targets = metadata.target_places()
        self._channels = sorted({self._targets[0], self._targets[-1]})
        wanted = data.tested[np.linspace(0, len(data.tested) - 1, _WINDOWS).round().astype(int)]
        self._wanted = torch.tensor(wanted, dtype=torch.float64, device=device)
        self._starts = torch.full_like(self._wanted, torch.inf)
        steps = metadata.lookback + 2 * metadata.horizon  # the past, the truth and the forecast
        self._values = self._wanted.new_zeros(_WINDOWS, steps, len(self._channels))

    def add(self, batch: ForecastBatch, forecast: Tensor) -> None:
        """Keeps those of a batch's windows that are nearer to the wanted ones than any so far."""
        is_filler = batch.future[..., self._targets].isnan().flatten(1).all(1)
        starts = batch.start.double().masked_fill(is_filler, torch.inf)
        parts = [
            part[..., self._channels].double() for part in (batch.past, batch.future, forecast)
        ]
        values = torch.cat(parts, dim=1)
        self._keep_nearest(torch.cat([self._starts, starts]), torch.cat([self._values, values]))

    def figure_data(self) -> dict[str, Any]:
        """Returns the arrays of the figure `forecasts`, in the data's own units."""
        metadata, series, channels = self._data.metadata, self._data.series, self._channels
        self._keep_nearest(from_all_devices(self._starts), from_all_devices(self._values))
        starts, kept = np.unique(self._starts.numpy(force=True), return_index=True)
        starts = starts.astype(np.int64)
        mean, std = (
            x.numpy()[..., channels] for x in self._data.cutter.units(torch.tensor(starts))
        )
        owners = series.owners[starts]
        values = self._values.numpy(force=True)[kept] * std + mean
        past, truth, forecast = np.split(values, [metadata.lookback, -metadata.horizon], axis=1)
        return {
            "forecasts/first_steps": starts - series.firsts[owners] + metadata.lookback + 1,
            "forecasts/series": [series.ids[owner] for owner in owners],
            "forecasts/channels": [metadata.columns[channel] for channel in channels],
            "forecasts/past": past,
            "forecasts/truth": truth,
            "forecasts/forecast": forecast,
            "forecasts/period": self._data.period,
        }

    def _keep_nearest(self, starts: Tensor, values: Tensor) -> None:
        nearest = (starts - self._wanted[:, None]).abs().argmin(1)
        self._starts, self._values = starts[nearest], values[nearest]

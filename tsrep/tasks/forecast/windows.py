"""Scaled windows of a series or a panel, gathered batch by batch from one copy of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from tsrep.data.series import Series
from tsrep.data.steps import SavedStep
from tsrep.tasks.forecast.calendar import calendar_features
from tsrep.tasks.forecast.scaling import Scales


class ForecastBatch(NamedTuple):
    """A batch of scaled windows, each cut into its past and its future."""

    past: Tensor
    """(batch, lookback, channels)"""
    calendar: Tensor
    """(batch, lookback + horizon, features): those of the date, and then the known columns."""
    future: Tensor
    """(batch, horizon, channels), with NaN where a value is missing."""
    start: Tensor
    """(batch,): each window's first row, counted through all series."""


@dataclass(frozen=True, kw_only=True)
class ForecastMetadata:
    """What a forecaster knows of its data. The scales are those of the training rows."""

    lookback: int
    horizon: int
    columns: list[str]
    targets: list[str]
    """The columns that are trained on and scored."""
    known: list[str] = field(default_factory=list)
    """The columns that are known ahead. They follow `columns` in the scales."""
    mean: list[float]
    std: list[float]
    """For a panel these two are the series' medians, for a series that has none of its own."""
    id_column: str | None = None
    scales: dict[str, tuple[list[float], list[float]]] = field(default_factory=dict)
    """The mean and the standard deviation of each of a panel's series that was trained on."""
    max_fill: int
    step: SavedStep | None
    calendar_features: list[str]

    def target_places(self) -> list[int]:
        """Returns the indices of the targets among the columns."""
        return np.flatnonzero(np.isin(self.columns, self.targets)).tolist()

    def scales_for(self, series: Series, own_rows: NDArray[np.bool_]) -> Scales:
        """Returns each series' saved scales or, for a new one, those of its `own_rows`."""
        if self.id_column is None:
            return Scales(np.array([self.mean]), np.array([self.std]))
        scales = Scales.of(series, own_rows)
        # One lookback that is mostly flat, as before a product's launch, gives no scale.
        grouped = (
            pd.DataFrame(series.values).where(pd.Series(own_rows), axis=0).groupby(series.owners)
        )
        is_flat = (grouped.quantile(0.25) == grouped.quantile(0.75)) & (
            grouped.count() <= self.lookback
        )
        scales.std[is_flat.to_numpy()] = np.nan
        for number, name in enumerate(series.ids):
            if name in self.scales:
                scales.mean[number], scales.std[number] = self.scales[name]
        return scales


class WindowCutter:
    """Cuts a series into the scaled windows that a forecaster reads.

    A channel that does not vary in a series' scale is read at the usual scale, and is never scored.
    """

    def __init__(self, series: Series, metadata: ForecastMetadata, scales: Scales) -> None:
        self.lookback, self.horizon = metadata.lookback, metadata.horizon
        channels, owners = len(metadata.columns), series.owners
        mean = np.where(np.isnan(scales.mean), metadata.mean, scales.mean)
        std = np.where(np.isnan(scales.std), metadata.std, scales.std)
        self._owners, self._mean, self._std = owners, mean[:, :channels], std[:, :channels]

        filled = series.filled(metadata.max_fill)
        scaled = torch.from_numpy((filled - mean[owners]) / std[owners]).float()
        self._inputs, self._calendar = scaled[:, :channels], scaled[:, channels:]
        is_unscored = (np.isnan(series.values) | np.isnan(scales.std)[owners])[:, :channels]
        self._observed = self._inputs
        if is_unscored.any():
            self._observed = self._inputs.masked_fill(torch.from_numpy(is_unscored), torch.nan)
        if names := metadata.calendar_features:
            dates = torch.from_numpy(calendar_features(series.times, names)).float()
            self._calendar = torch.cat([dates, self._calendar], dim=1)

        self._targets = torch.tensor(metadata.target_places())
        self._stretch = series.stretches()
        self._lasts = torch.from_numpy(series.stops[owners] - 1)
        self._holes = _running_count(np.isnan(filled).any(1))
        self._unknown = _running_count(np.isnan(filled[:, channels:]).any(1))
        self._scored = _running_count(~is_unscored[:, self._targets.numpy()].all(1))

    def with_input(self, starts: NDArray[np.int64]) -> NDArray[np.int64]:
        """Keeps the starts of the windows whose input is complete and spans no gap."""
        starts = starts[starts + self.lookback <= len(self._stretch)]
        ends = starts + self.lookback
        whole = self._holes[ends] == self._holes[starts]
        return starts[whole & (self._stretch[starts] == self._stretch[ends - 1])]

    def with_target(self, starts: NDArray[np.int64]) -> NDArray[np.int64]:
        """Keeps the starts of the windows with a complete input, a value to score and no gap."""
        starts = self.with_input(
            starts[starts + self.lookback + self.horizon <= len(self._stretch)]
        )
        ends = starts + self.lookback + self.horizon
        scored = self._scored[ends] > self._scored[starts + self.lookback]
        scored &= self._unknown[ends] == self._unknown[starts]
        return starts[scored & (self._stretch[starts] == self._stretch[ends - 1])]

    def gather(self, starts: Sequence[int]) -> ForecastBatch:
        """Returns the windows that start at these rows. Past its series' end, a future is NaN."""
        start = torch.tensor(starts)
        wanted = start[:, None] + torch.arange(self.lookback + self.horizon)
        rows = wanted.minimum(self._lasts[start, None])
        past, future = rows.split([self.lookback, self.horizon], dim=1)
        truth = self._observed[future]
        truth[(wanted > rows)[:, self.lookback :]] = torch.nan
        return ForecastBatch(self._inputs[past], self._calendar[rows].nan_to_num(), truth, start)

    def of_targets(self, starts: NDArray[np.int64]) -> tuple[Tensor, Tensor]:
        """Returns the past and the future of whole windows, in the scored channels alone."""
        rows = torch.from_numpy(starts)[:, None, None]
        rows = rows + torch.arange(self.lookback + self.horizon)[:, None]
        past, future = rows.split([self.lookback, self.horizon], dim=1)
        return self._inputs[past, self._targets], self._observed[future, self._targets]

    def units(self, starts: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the windows' mean and standard deviation, as (batch, 1, channels) in float64."""
        owners = self._owners[starts.numpy(force=True)]
        mean, std = (torch.from_numpy(each[owners, None]) for each in (self._mean, self._std))
        return mean.to(starts.device), std.to(starts.device)


def starts_within(
    series: Series, is_within: NDArray[np.bool_], lookback: int, horizon: int
) -> NDArray[np.int64]:
    """Returns the first rows of the windows whose targets lie within these rows.

    Their inputs may reach back before them, but not into another series.
    """
    starts = np.arange(max(0, len(is_within) - lookback - horizon + 1))
    lasts = starts + lookback + horizon - 1
    is_own = series.owners[starts] == series.owners[lasts]
    return starts[is_own & is_within[starts + lookback] & is_within[lasts]]


def every_nth(series: Series, starts: NDArray[np.int64], stride: int) -> NDArray[np.int64]:
    """Keeps the windows that start at every nth of their times, which a panel's series share."""
    return starts[np.unique(series.places[starts], return_inverse=True)[1] % stride == 0]


def _running_count(flags: ArrayLike) -> NDArray[np.int64]:
    return np.concatenate([[0], np.cumsum(flags)])

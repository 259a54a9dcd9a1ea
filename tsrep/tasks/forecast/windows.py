"""Scaled windows of a series, gathered batch by batch from one copy of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from tsrep.data.series import Series
from tsrep.data.steps import Step
from tsrep.errors import UsageError
from tsrep.tasks.forecast.calendar import calendar_features


class ForecastBatch(NamedTuple):
    """A batch of scaled windows, each cut into its past and its future."""

    past: Tensor
    """(batch, lookback, channels)"""
    calendar: Tensor
    """(batch, lookback + horizon, features)"""
    future: Tensor
    """(batch, horizon, channels), with NaN where a value is missing."""
    start: Tensor
    """(batch,): each window's first row in the series."""


@dataclass(frozen=True, kw_only=True)
class ForecastMetadata:
    """What a forecaster knows of its data. The scale is that of the training rows."""

    lookback: int
    horizon: int
    columns: list[str]
    targets: list[str]
    """The columns that are trained on and scored."""
    mean: list[float]
    std: list[float]
    max_fill: int
    step: Step | None
    calendar_features: list[str]


class WindowCutter:
    """Cuts a series into the scaled windows that a forecaster reads.

    The series is continued by one horizon of missing values, so that every input has a window.
    """

    def __init__(self, series: Series, metadata: ForecastMetadata) -> None:
        self.lookback, self.horizon = metadata.lookback, metadata.horizon

        def scaled(values: NDArray[np.float64]) -> Tensor:
            tensor = torch.full((len(values) + self.horizon, values.shape[1]), torch.nan)
            tensor[: len(values)] = torch.from_numpy((values - metadata.mean) / metadata.std)
            return tensor

        self._observed = scaled(series.values)
        filled = series.filled(metadata.max_fill)
        self._inputs = self._observed if filled is series.values else scaled(filled)
        self._calendar = torch.zeros(len(self._observed), 0)
        if names := metadata.calendar_features:
            assert series.times is not None
            times = series.times.append(times_after(series, self.horizon))
            self._calendar = torch.from_numpy(calendar_features(times, names)).float()

        targets = [series.index_of(name) for name in metadata.targets]
        self._stretch = series.stretches()
        self._holes = _running_count(np.isnan(filled).any(1))
        self._scored = _running_count(~np.isnan(series.values)[:, targets].all(1))

    def with_input(self, starts: NDArray[np.int64]) -> NDArray[np.int64]:
        """Keeps the starts of the windows whose input is complete and spans no gap."""
        ends = starts + self.lookback
        whole = self._holes[ends] == self._holes[starts]
        return starts[whole & (self._stretch[starts] == self._stretch[ends - 1])]

    def with_target(self, starts: NDArray[np.int64]) -> NDArray[np.int64]:
        """Keeps the starts of the windows with a complete input, a value to score and no gap."""
        starts = self.with_input(starts)
        ends = starts + self.lookback + self.horizon
        scored = self._scored[ends] > self._scored[starts + self.lookback]
        return starts[scored & (self._stretch[starts] == self._stretch[ends - 1])]

    def gather(self, starts: Sequence[int]) -> ForecastBatch:
        """Returns the windows that start at these rows, as one batch."""
        start = torch.tensor(starts)
        rows = start[:, None] + torch.arange(self.lookback + self.horizon)
        past, future = rows.split([self.lookback, self.horizon], dim=1)
        return ForecastBatch(
            self._inputs[past], self._calendar[rows], self._observed[future], start
        )


def last_window(cutter: WindowCutter, series: Series) -> ForecastBatch:
    """Returns the window whose input ends the series, and refuses an incomplete one."""
    start = len(series.values) - cutter.lookback
    if start < 0:
        raise UsageError(
            f"{series.name} is too short. It has {len(series.values):,} rows, and the model reads "
            f"the last {cutter.lookback:,}."
        )
    if not len(cutter.with_input(np.array([start]))):
        cause = (
            f"The model reads the last {cutter.lookback:,} steps of {series.name}, and they hold a "
            "gap or missing values that cannot be filled."
        )
        raise UsageError("\n".join([*series.notes, cause]))
    return cutter.gather([start])


def times_after(series: Series, count: int) -> Any:
    """Returns the times of the steps past the end. A series without times counts steps from 1."""
    counts = np.arange(1, count + 1)
    if series.times is None or series.step is None:
        return pd.Index(len(series.values) + counts)
    return series.step.after(series.times[-1:].repeat(count), counts)


def _running_count(flags: ArrayLike) -> NDArray[np.int64]:
    return np.concatenate([[0], np.cumsum(flags)])

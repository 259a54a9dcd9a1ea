"""Brings series to the scale and length that a model was built for."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch

from tsrep.data.cases.batches import Batch
from tsrep.data.cases.cases import Steps, without_padding
from tsrep.data.constants import varying
from tsrep.errors import UsageError
from tsrep.utils.limits import MAX_VALUES


@dataclass(frozen=True)
class SeriesScaler:
    """Standardises, shortens and pads series. Its fields are plain, for a checkpoint to keep."""

    steps: int
    stride: int
    """How many of a series' own steps are averaged into one."""
    mean: list[float]
    std: list[float]

    @classmethod
    def fitted(cls, series: Sequence[Steps], max_length: int | None = None) -> Self:
        """Fits each channel's mean and deviation, and the least stride within `max_length`."""
        longest = max(len(without_padding(each)) for each in series)
        stride = math.ceil(longest / max_length) if max_length else 1
        pooled = np.ma.masked_invalid(np.concatenate(series))
        if not pooled.count(0).all():
            raise UsageError(f"Channel {pooled.count(0).argmin() + 1} has no training values.")
        std = np.where(varying(pooled.filled(np.nan)), pooled.std(0), 1.0)
        return cls(math.ceil(longest / stride), stride, pooled.mean(0).tolist(), std.tolist())

    def scaled(self, series: Steps, *, whole: bool = False) -> Steps:
        """Returns the series standardised, and averaged over each `stride` steps.

        Steps without a value at the end are dropped as padding, unless the series is taken `whole`.
        """
        if series.shape[1] != len(self.mean):
            raise UsageError(
                f"These series have {series.shape[1]} channels, but the training series have "
                f"{len(self.mean)}."
            )
        steps = series if whole else without_padding(series)
        return _averaged((steps - self.mean) / self.std, self.stride)

    def padded(self, scaled: Sequence[Steps]) -> Batch:
        """Pads scaled series into one batch. Those that are too long lose their end."""
        shape = (len(scaled), self.steps, len(self.mean))
        if np.prod(shape) > MAX_VALUES:
            raise UsageError(
                "{:,} series of {:,} steps and {:,} channels".format(*shape)
                + f" exceed the limit of {MAX_VALUES:,} values."
            )
        values, known = np.zeros(shape, np.float32), np.zeros(shape, bool)
        real = np.zeros(shape[:2], bool)
        for case, series in enumerate(scaled):
            kept = series[: self.steps]
            values[case, : len(kept)] = interpolated(kept)
            known[case, : len(kept)] = ~np.isnan(kept)
            real[case, : len(kept)] = True
        return Batch(torch.from_numpy(values), torch.from_numpy(real), torch.from_numpy(known))

    def count_cut(self, series: Sequence[Steps]) -> int:
        """Returns how many of these unscaled series are too long for the model."""
        return sum(len(without_padding(each)) > self.steps * self.stride for each in series)


def interpolated(series: Steps) -> Steps:
    """Fills missing values linearly within each channel.

    Beyond a channel's first and last value it stays level. A channel without values is 0.
    """
    missing = np.isnan(series)
    filled, steps = np.where(missing, 0.0, series), np.arange(len(series))
    for channel in np.flatnonzero(missing.any(0) & ~missing.all(0)):
        known = ~missing[:, channel]
        filled[:, channel] = np.interp(steps, steps[known], series[known, channel])
    return filled


def _averaged(series: Steps, stride: int) -> Steps:
    if stride == 1:
        return series
    starts, known = np.arange(0, len(series), stride), ~np.isnan(series)
    counts = np.add.reduceat(known, starts, dtype=np.float64)
    return np.add.reduceat(np.where(known, series, 0), starts) / np.where(counts, counts, np.nan)

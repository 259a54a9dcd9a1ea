"""Brings series to the scale and length that a model was built for."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from tsrep.data.cases.cases import Steps, without_padding
from tsrep.errors import UsageError
from tsrep.utils.limits import MAX_VALUES


class Padded(NamedTuple):
    values: Tensor
    """(case, step, channel). Missing values are interpolated, and padding is 0."""
    real: Tensor
    """(case, step), False for padding."""
    known: Tensor
    """As `values`, False for padding and for missing values."""


@dataclass(frozen=True)
class SeriesScaler:
    """Plain values, which a checkpoint keeps."""

    steps: int
    stride: int
    """So many of a series' own steps are averaged into one."""
    mean: list[float]
    std: list[float]

    @classmethod
    def fitted(cls, series: Sequence[Steps], max_length: int | None = None) -> Self:
        longest = max(len(without_padding(each)) for each in series)
        stride = -(-longest // (max_length or longest))
        pooled = np.ma.masked_invalid(np.concatenate(series))
        if not pooled.count(0).all():
            raise UsageError(f"Channel {pooled.count(0).argmin() + 1} has no training values.")
        std = np.where(pooled.max(0) > pooled.min(0), pooled.std(0), 1.0)
        return cls(-(-longest // stride), stride, pooled.mean(0).tolist(), std.tolist())

    def scaled(self, series: Steps, *, whole: bool = False) -> Steps:
        """Steps without a value at the end are padding, unless the series is taken `whole`."""
        if series.shape[1] != len(self.mean):
            raise UsageError(
                f"These series have {series.shape[1]} channels, but the training series have "
                f"{len(self.mean)}."
            )
        return _averaged(
            ((series if whole else without_padding(series)) - self.mean) / self.std, self.stride
        )

    def padded(self, scaled: Sequence[Steps]) -> Padded:
        """Longer series lose their end."""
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
        return Padded(*map(torch.from_numpy, (values, real, known)))

    def count_cut(self, series: Sequence[Steps]) -> int:
        return sum(len(without_padding(each)) > self.steps * self.stride for each in series)


def interpolated(series: Steps) -> Steps:
    """Linear within each channel and level beyond its ends. A channel without values is 0."""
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

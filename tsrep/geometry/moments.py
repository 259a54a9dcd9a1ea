"""Groups a cloud's points by the moment of the series that each one shows."""

from collections.abc import Sequence
from datetime import datetime
from typing import TypeAlias

import numpy as np
import torch
from torch import Tensor

from tsrep.geometry.cloud import Cloud
from tsrep.geometry.tensors import Points

Times: TypeAlias = Points | Sequence[int]


class Moments:
    """A cloud's moments in time order. Only that order counts, so times may have any unit."""

    def __init__(self, cloud: Cloud, times: Times, seed: int) -> None:
        given = times.numpy(force=True) if isinstance(times, Tensor) else np.asarray(times)
        size = len(cloud) + cloud.duplicates + cloud.nonfinite
        if given.shape != (size,):
            raise ValueError(f"times must have the shape ({size},), not {given.shape}.")
        if given.dtype == object and all(isinstance(each, datetime) for each in given):
            given = np.array([each.timestamp() for each in given])  # these have a time zone
        if given.dtype.kind not in "iufMm" or np.isnan(given).any():
            raise ValueError("times must be numbers or dates, and none may be missing.")
        kept = given[cloud.rows.numpy(force=True)]
        shuffled = np.random.default_rng(seed).permutation(len(kept))
        self._by_time = shuffled[np.argsort(kept[shuffled], kind="stable")]
        _, self._firsts, self._counts = np.unique(
            kept[self._by_time], return_index=True, return_counts=True
        )
        self._device = cloud.points.device

    def __len__(self) -> int:
        return len(self._firsts)

    @property
    def draws(self) -> int:
        """The number of different draws that a typical moment has points for."""
        return int(np.median(self._counts))

    def draw(self, number: int = 0) -> Tensor:
        """Returns the row of one random point for each moment. Each `number` gives another draw."""
        rows = self._by_time[self._firsts + number % self._counts]
        return torch.from_numpy(rows).to(self._device)

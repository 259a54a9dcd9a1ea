"""Cuts a series into the scaled windows of the forecasting benchmarks."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from lightning import LightningDataModule
from torch import Tensor
from torch.utils.data import DataLoader

from tsrep.data.calendar import calendar_features, features_for
from tsrep.data.sampling import EpochShuffle
from tsrep.data.series import Series
from tsrep.errors import UsageError

# Fixed, so that the measured windows do not depend on the training batch size.
_PROBE_BATCH_SIZE = 32


class Windows(NamedTuple):
    past: Tensor
    """(batch, lookback, channels)"""
    calendar: Tensor
    """(batch, lookback + horizon, features)"""
    future: Tensor
    """(batch, horizon, channels)"""
    start: Tensor
    """(batch,): each window's first row in the series."""


class ForecastData(LightningDataModule):
    """Holds the series once, scaled by its training rows, and gathers windows batch by batch."""

    def __init__(
        self,
        series: Series,
        *,
        lookback: int,
        horizon: int,
        batch_size: int,
        target: str | None = None,
        seed: int = 0,
    ) -> None:
        super().__init__()
        _check_length(series, lookback, horizon)
        self.series, self.lookback, self.horizon = series, lookback, horizon
        self.batch_size, self.seed = batch_size, seed
        self.targets = (
            series.columns if target is None else [series.columns[series.index_of(target)]]
        )

        training = series.values[: series.split.train]
        self.mean = training.mean(0)
        self.std = np.where(np.ptp(training, axis=0) > 0, training.std(0), 1.0)
        self.features = features_for(series.step)
        self._values = torch.from_numpy((series.values - self.mean) / self.std).float()
        self._calendar = torch.from_numpy(calendar_features(series.times, self.features)).float()

    @property
    def facts(self) -> dict[str, Any]:
        """All that a model must know of its data to predict, as plain values."""
        return {
            "lookback": self.lookback,
            "horizon": self.horizon,
            "columns": self.series.columns,
            "targets": self.targets,
            "mean": self.mean.tolist(),
            "std": self.std.tolist(),
            "step_seconds": self.series.step.total_seconds(),
            "calendar_features": self.features,
        }

    @property
    def provenance(self) -> dict[str, Any]:
        return {"data/name": self.series.name, "data/sha256": self.series.sha256}

    def train_dataloader(self) -> DataLoader[int]:
        starts = self._starts(self.lookback, self.series.split.train)
        shuffle = EpochShuffle(len(starts), self.seed)
        size = min(self.batch_size, len(starts))
        return self._loader(starts, batch_size=size, sampler=shuffle, drop_last=True)

    def val_dataloader(self) -> DataLoader[int]:
        train, val, _ = self.series.split
        return self._loader(self._starts(train, train + val), batch_size=self.batch_size)

    def test_dataloader(self) -> DataLoader[int]:
        train, val, test = self.series.split
        starts = self._starts(train + val, train + val + test)
        return self._loader(starts, batch_size=self.batch_size)

    def probe_batches(self) -> Iterable[Windows]:
        """Every input that lies within the training rows, in one order for all horizons.

        A probe never sees `future`, so it does not matter where that ends.
        """
        count = self.series.split.train - self.lookback + 1
        starts = np.random.default_rng(self.seed).permutation(count).tolist()
        return self._loader(starts, batch_size=_PROBE_BATCH_SIZE)

    def _starts(self, first_target: int, stop: int) -> range:
        """Windows whose targets lie in these rows. Their inputs may reach back before them."""
        return range(first_target - self.lookback, stop - self.lookback - self.horizon + 1)

    def _loader(self, starts: Sequence[int], **options: Any) -> DataLoader[int]:
        # With a generator of its own, a loader leaves the global random state alone.
        return DataLoader(
            starts,  # type: ignore[arg-type]
            collate_fn=self._gather,
            generator=torch.Generator(),
            **options,
        )

    def _gather(self, starts: list[int]) -> Windows:
        start = torch.tensor(starts)
        rows = start[:, None] + torch.arange(self.lookback + self.horizon)
        past, future = rows.split([self.lookback, self.horizon], dim=1)
        return Windows(self._values[past], self._calendar[rows], self._values[future], start)


def _check_length(series: Series, lookback: int, horizon: int) -> None:
    needs = {"training": lookback + horizon, "validation": horizon, "test": horizon}
    for (part, needed), rows in zip(needs.items(), series.split, strict=True):
        if rows < needed:
            raise UsageError(
                f"The {part} split of {series.name} has {rows} rows, but data.lookback={lookback} "
                f"and data.horizon={horizon} need {needed}. Shorten them."
            )

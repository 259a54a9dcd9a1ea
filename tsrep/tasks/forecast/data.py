"""A series' training, validation and test windows, as the forecasting benchmarks cut them."""

from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.utils.data import DataLoader

from tsrep.data.base import TaskData
from tsrep.data.sampling import EpochShuffle
from tsrep.data.series import Series
from tsrep.data.splits import PARTS, USUAL_SHARES, Split, rows_needed
from tsrep.data.table.options import NO_TIME
from tsrep.errors import UsageError
from tsrep.tasks.forecast.calendar import features_for
from tsrep.tasks.forecast.windows import ForecastBatch, ForecastMetadata, WindowCutter

# Fixed, so that the measured windows do not depend on the training batch size.
_PROBE_BATCH_SIZE = 32
# In units of the training rows' spread. A nearly constant lookback would blow its future up.
_LEAST_SPREAD = 0.1


class ForecastData(TaskData):
    """Serves a series' windows, scaled by its training rows. It must pass `check_length`."""

    def __init__(
        self,
        series: Series,
        *,
        lookback: int,
        horizon: int,
        batch_size: int,
        target: str | None = None,
        max_fill: int = 0,
        scoring_stride: int = 1,
        seed: int = 0,
    ) -> None:
        super().__init__()
        self.series, self.batch_size, self.seed = series, batch_size, seed
        training = series.values[: series.split.train]
        varies = np.nanmax(training, axis=0) > np.nanmin(training, axis=0)
        self.metadata = ForecastMetadata(
            lookback=lookback,
            horizon=horizon,
            columns=series.columns,
            targets=series.columns if target is None else [target],
            mean=np.nanmean(training, axis=0).tolist(),
            std=np.where(varies, np.nanstd(training, axis=0), 1.0).tolist(),
            max_fill=max_fill,
            step=series.step,
            calendar_features=features_for(series.step.length if series.step else None),
        )
        self._cutter = WindowCutter(series, self.metadata)
        self.notes = list(series.notes)
        self.provenance = {"data/name": series.name, "data/sha256": series.sha256}
        stops = list(accumulate(series.split))
        self._train, self._val, self._test = map(self._starts, PARTS, [lookback, *stops[:2]], stops)
        self.scoring_stride = scoring_stride
        if scoring_stride > 1:
            count, every = len(self._test[::scoring_stride]), len(self._test)
            self.notes.append(f"Scoring {count:,} of the {every:,} test windows.")

    @property
    def validates(self) -> bool:
        return self.series.split.val > 0

    @property
    def tests(self) -> bool:
        return True

    def share_among(self, devices: int, rank: int) -> None:
        if self.batch_size % devices or len(self._train) < devices:
            raise UsageError(
                f"data.batch_size={self.batch_size} is shared among {devices} devices, so it must "
                f"be a multiple of {devices}, and there must be as many training windows."
            )
        self._devices, self._rank = devices, rank

    def train_dataloader(self) -> DataLoader[int]:
        size = min(self.batch_size, len(self._train)) // self._devices
        whole_batches = len(self._train) - len(self._train) % (size * self._devices)
        share = slice(self._rank, whole_batches, self._devices)
        shuffle = EpochShuffle(len(self._train), self.seed, share)
        return self._loader(self._train, self._gather, batch_size=size, sampler=shuffle)

    def val_dataloader(self) -> DataLoader[int]:
        return self._scored_once(self._val[:: self.scoring_stride])

    def test_dataloader(self) -> DataLoader[int]:
        return self._scored_once(self._test[:: self.scoring_stride])

    def index(self, split: str) -> pd.DataFrame:
        """A window's `time` is that of its last input step."""
        ends = self._measured(split) + self.metadata.lookback - 1
        return pd.DataFrame({"time": self.times_at(ends)})

    def batches(self, split: str, order: NDArray[np.int64]) -> Iterable[ForecastBatch]:
        return self._to_measure(split, self._measured(split)[order])

    def probe_batches(self, split: str = "train") -> Iterable[ForecastBatch]:
        """The training windows come in one order for all horizons."""
        random = np.random.default_rng(self.seed)
        if split != "train":
            return self._to_measure(split, random.permutation(self._measured(split)))
        count = self.series.split.train - self._cutter.lookback + 1
        return self._to_measure(split, self._cutter.with_input(random.permutation(count)))

    def times_at(self, moments: NDArray[np.int64]) -> NDArray[Any]:
        """A series without times counts its steps from 1."""
        if self.series.times is None:
            return moments + 1
        return self.series.times.to_numpy()[moments.clip(max=len(self.series.times) - 1)]

    def targets(self, batch: ForecastBatch) -> Tensor:
        """The future is standardised by its own lookback, since many models remove the level."""
        spread, mean = torch.std_mean(batch.past, dim=1, keepdim=True, correction=0)
        targets = (batch.future - mean) / spread.clamp(min=_LEAST_SPREAD)
        is_scored = [column in self.metadata.targets for column in self.metadata.columns]
        return targets.where(torch.tensor(is_scored, device=targets.device), torch.nan)

    def _measured(self, split: str) -> NDArray[np.int64]:
        """Returns the first rows of a split's windows. For training, any input within it counts."""
        if split != "train":
            return self._val if split == "val" else self._test
        return self._cutter.with_input(
            np.arange(self.series.split.train - self._cutter.lookback + 1)
        )

    def _to_measure(self, split: str, starts: NDArray[np.int64]) -> DataLoader[int]:
        def gather(starts: list[int]) -> ForecastBatch:
            batch = self._cutter.gather(starts)
            if split == "train":  # whose last windows' futures lie in the later splits
                rows = (
                    batch.start[:, None]
                    + self._cutter.lookback
                    + torch.arange(self._cutter.horizon)
                )
                batch.future[rows >= self.series.split.train] = torch.nan
            return batch

        return self._loader(starts, gather, batch_size=_PROBE_BATCH_SIZE)

    def _starts(self, part: str, first_target: int, stop: int) -> NDArray[np.int64]:
        """Returns the first rows of the usable windows whose targets lie in these rows.

        Their inputs may reach back before them.
        """
        lookback, horizon = self._cutter.lookback, self._cutter.horizon
        every = np.arange(first_target - lookback, stop - lookback - horizon + 1)
        usable = self._cutter.with_target(every)
        if len(every) and not len(usable):
            advice = (
                f"No {part} window of {lookback} + {horizon} steps is free of gaps and long runs "
                "of missing values.\nShorten data.lookback and data.horizon, raise data.max_fill, "
                f"leave sparse columns out of data.channels, or set data.time_column={NO_TIME} to "
                "take the rows as consecutive steps."
            )
            raise UsageError("\n".join([*self.series.notes, advice]))
        if len(usable) < len(every):
            self.notes.append(f"{len(usable):,} of {len(every):,} {part} windows can be used.")
        return usable

    def _scored_once(self, starts: NDArray[np.int64]) -> DataLoader[int]:
        """Returns a loader of this rank's windows, such that each window is scored once.

        Ranks must run equally many batches, so fillers, marked as ~start, even them out.
        """
        evened = np.append(starts, (~starts[:1]).repeat(-len(starts) % self._devices))
        share = evened[self._rank :: self._devices]
        return self._loader(share, self._gather, batch_size=self.batch_size // self._devices)

    def _gather(self, starts: list[int]) -> ForecastBatch:
        windows = self._cutter.gather([max(start, ~start) for start in starts])
        if starts[-1] < 0:
            windows.future[-1] = torch.nan
        return windows

    def _loader(
        self,
        starts: NDArray[np.int64],
        gather: Callable[[list[int]], ForecastBatch],
        **options: Any,
    ) -> DataLoader[int]:
        # With a generator of its own, a loader leaves the global random state alone.
        return DataLoader(
            starts,  # type: ignore[arg-type]
            collate_fn=gather,
            generator=torch.Generator(),
            **options,
        )


def check_length(
    series: Series, lookback: int, horizon: int, shares: Sequence[float] | None, *, fixed: bool
) -> None:
    """Raises a `UsageError` if a split is too short for one window.

    For a set of `fixed` length, the message does not suggest adding rows.
    """
    shares = shares or USUAL_SHARES
    least = Split(lookback + horizon, horizon if shares[1] else 0, horizon)
    for part, rows, needed in zip(PARTS, series.split, least, strict=True):
        if rows < needed:
            total = (
                f"The file has {len(series.values):,} rows and needs {rows_needed(least, shares):,}"
                ". Add rows, shorten the windows or change data.split."
            )
            raise UsageError(
                f"{series.name} is too short. Its {part} split has {rows:,} rows, but "
                f"data.lookback={lookback} and data.horizon={horizon} need {needed:,}.\n"
                + ("Shorten them." if fixed else total)
            )

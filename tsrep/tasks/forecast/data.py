"""A series' training, validation and test windows, as the forecasting benchmarks cut them."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.utils.data import DataLoader

from tsrep.data.base import TaskData
from tsrep.data.notes import names
from tsrep.data.sampling import EpochShuffle
from tsrep.data.series import Series
from tsrep.data.splits import PARTS, USUAL_SHARES, Split, rows_needed
from tsrep.data.table.options import NONE
from tsrep.errors import UsageError, check_choice
from tsrep.tasks.forecast.calendar import features_for
from tsrep.tasks.forecast.scaling import Scales, rows_to_scale_by
from tsrep.tasks.forecast.windows import (
    ForecastBatch,
    ForecastMetadata,
    WindowCutter,
    every_nth,
    starts_within,
)
from tsrep.tasks.seasonal import best_period, windows_to_compare

# Fixed, so that the measured windows do not depend on the training batch size.
_PROBE_BATCH_SIZE = 32
# In units of the training rows' spread. A nearly constant lookback would blow its future up.
_LEAST_SPREAD = 0.1


class ForecastData(TaskData):
    """Serves the windows of a series or a panel, each series scaled by its own training rows.

    The series must pass `check_length`, and have its `known` columns last. A `trained` model's
    metadata takes the place of what would be fitted.
    """

    metadata: ForecastMetadata

    def __init__(
        self,
        series: Series,
        *,
        lookback: int,
        horizon: int,
        batch_size: int,
        target: str | None = None,
        known: Sequence[str] = (),
        max_fill: int = 0,
        scoring_stride: int = 1,
        seed: int = 0,
        trained: ForecastMetadata | None = None,
    ) -> None:
        super().__init__()
        self.series, self.batch_size, self.seed = series, batch_size, seed
        self.scoring_stride, self._parts = scoring_stride, series.parts()
        self.notes = list(series.notes)
        self.provenance = {"data/name": series.name, "data/sha256": series.sha256}
        self.provenance["data/rows_before_test"] = series.split.train + series.split.val
        past = rows_to_scale_by(series, self._parts == 0, lookback)
        columns = series.columns[: len(series.columns) - len(known)]
        if target is not None:
            check_choice("column", target, columns)
        self.metadata = trained or ForecastMetadata(
            lookback=lookback,
            horizon=horizon,
            columns=columns,
            targets=columns if target is None else [target],
            known=list(known),
            **self._fitted_scales(lookback),
            id_column=series.id_column,
            max_fill=max_fill,
            step=series.step,
            calendar_features=features_for(series.step.length if series.step else None),
        )
        self.cutter = WindowCutter(series, self.metadata, self.metadata.scales_for(series, past))
        self._train, self._val, self._test = map(self._starts, range(len(PARTS)))
        self.tested = every_nth(series, self._test, scoring_stride)
        """The first rows of the test windows that are scored."""
        if scoring_stride > 1:
            self.notes.append(
                f"Scoring {len(self.tested):,} of the {len(self._test):,} test windows."
            )
        if series.id_column:
            self._note_series()

    @property
    def validates(self) -> bool:
        return self.series.split.val > 0

    @property
    def tests(self) -> bool:
        return True

    @cached_property
    def period(self) -> int:
        """The steps that the baseline repeats, as chosen on training windows."""
        metadata = self.metadata
        values = (metadata.lookback + metadata.horizon) * len(metadata.targets)
        starts = self._train[windows_to_compare(len(self._train), values)]
        return best_period(*self.cutter.of_targets(starts))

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
        return self._scored_once(every_nth(self.series, self._val, self.scoring_stride))

    def test_dataloader(self) -> DataLoader[int]:
        return self._scored_once(self.tested)

    def index(self, split: str) -> pd.DataFrame:
        """A window's `time` is that of its last input step."""
        ends = self._measured(split) + self.metadata.lookback - 1
        ids = np.array(self.series.ids, object)[self.series.owners[ends]]
        series = {"series": ids} if self.series.id_column else {}
        return pd.DataFrame(series | {"time": self._times_at(ends)})

    def batches(self, split: str, order: NDArray[np.int64]) -> Iterable[ForecastBatch]:
        return self._to_measure(split, self._measured(split)[order])

    def probe_batches(self, split: str = "train") -> Iterable[ForecastBatch]:
        """The training windows come in one order for all horizons."""
        random = np.random.default_rng(self.seed)
        if split != "train":
            return self._to_measure(split, random.permutation(self._measured(split)))
        return self._to_measure(split, self.cutter.with_input(random.permutation(self._inputs())))

    def probing(self, split: str) -> dict[str, Any]:
        """A panel's rows lie series after series, so cross-validation needs their dates."""
        if split == "train" or not self.series.id_column:
            return super().probing(split)
        return super().probing(split) | {"dates": self.dates}

    def dates(self, batch: ForecastBatch) -> Tensor:
        """Returns each window's place in time, which a panel's series share."""
        return torch.from_numpy(self.series.places)[batch.start.cpu()].to(batch.start.device)

    def token_times(
        self, split: str, windows: NDArray[np.int64], moments: NDArray[np.int64]
    ) -> NDArray[Any]:
        """A forecast may reach past a gap or its series' end, where the rows are not its own."""
        series, starts = self.series, self._measured(split)[windows]
        stops = np.append(series.gaps, len(series.values))
        rows = moments.clip(max=stops[np.searchsorted(stops, starts, side="right")] - 1)
        if series.step is None or series.times is None:
            return self._times_at(rows) + moments - rows
        return series.step.after(series.times[rows], moments - rows).to_numpy()

    def targets(self, batch: ForecastBatch) -> Tensor:
        """The future is standardised by its own lookback, since many models remove the level."""
        spread, mean = torch.std_mean(batch.past, dim=1, keepdim=True, correction=0)
        targets = (batch.future - mean) / spread.clamp(min=_LEAST_SPREAD)
        is_scored = np.isin(self.metadata.columns, self.metadata.targets)
        return targets.where(torch.tensor(is_scored, device=targets.device), torch.nan)

    def _measured(self, split: str) -> NDArray[np.int64]:
        """Returns the first rows of a split's windows. For training, any input within it counts."""
        if split != "train":
            return self._val if split == "val" else self._test
        return self._train_inputs

    @cached_property
    def _train_inputs(self) -> NDArray[np.int64]:
        return self.cutter.with_input(self._inputs())

    def _times_at(self, rows: NDArray[np.int64]) -> NDArray[Any]:
        """Returns the times of these rows. A series without times counts its steps from 1."""
        if self.series.times is None:
            return self.series.places[rows] + 1
        return self.series.times.to_numpy()[rows]

    def _inputs(self) -> NDArray[np.int64]:
        """Returns the first rows of the lookbacks that end within the training rows."""
        return np.flatnonzero(self._parts[self.cutter.lookback - 1 :] == 0)

    def _fitted_scales(self, lookback: int) -> dict[str, Any]:
        """Returns the metadata's fields on scales. They rest on the training rows alone."""
        series, is_training = self.series, self._parts == 0
        mean, std = Scales.of(series, is_training)
        is_trained = np.bincount(series.owners, is_training) >= lookback
        by_series = zip(series.ids, mean.tolist(), std.tolist(), is_trained, strict=True)
        own = {name: (means, stds) for name, means, stds, is_kept in by_series if is_kept}
        return {
            "mean": pd.DataFrame(mean).median().tolist(),
            "std": pd.DataFrame(std).median().fillna(1.0).tolist(),
            "scales": own if series.id_column else {},
        }

    def _note_series(self) -> None:
        """Says how many of a panel's series have windows in each part."""
        owners, ids = self.series.owners, np.array(self.series.ids, object)
        used = [np.unique(owners[each]) for each in (self._train, self._val, self._test)]
        counts = (f"{len(each):,} for {part}" for each, part in zip(used, PARTS, strict=True))
        self.notes.append(f"Series with windows: {', '.join(counts)}.")
        if len(idle := np.delete(ids, np.concatenate(used))):
            self.notes.append(f"Too short, broken or constant for any window: {names(idle)}.")

    def _to_measure(self, split: str, starts: NDArray[np.int64]) -> DataLoader[int]:
        def gather(starts: list[int]) -> ForecastBatch:
            batch = self.cutter.gather(starts)
            if split == "train":  # whose last windows' futures lie in the later splits
                rows = (
                    batch.start[:, None] + self.cutter.lookback + torch.arange(self.cutter.horizon)
                )
                is_later = self._parts[rows.numpy().clip(max=len(self._parts) - 1)] > 0
                batch.future[torch.from_numpy(is_later)] = torch.nan
            return batch

        return self._loader(starts, gather, batch_size=_PROBE_BATCH_SIZE)

    def _starts(self, number: int) -> NDArray[np.int64]:
        """Returns the first rows of the usable windows whose targets lie in this part."""
        lookback, horizon, part = self.cutter.lookback, self.cutter.horizon, PARTS[number]
        every = starts_within(self.series, self._parts == number, lookback, horizon)
        usable = self.cutter.with_target(every)
        if self.series.split[number] and not len(every):
            raise UsageError(
                f"No series has a {part} window of {lookback} + {horizon} steps. Shorten "
                "data.lookback and data.horizon, or change data.split."
            )
        if len(every) and not len(usable):
            advice = (
                f"No {part} window of {lookback} + {horizon} steps is free of gaps and long runs "
                "of missing values.\nShorten data.lookback and data.horizon, raise data.max_fill, "
                f"leave sparse columns out of data.channels, or set data.time_column={NONE} to "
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
        windows = self.cutter.gather([max(start, ~start) for start in starts])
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
    unit = "times" if series.id_column else "rows"
    least = Split(lookback + horizon, horizon if shares[1] else 0, horizon)
    for part, rows, needed in zip(PARTS, series.split, least, strict=True):
        if rows < needed:
            total = (
                f"The file has {sum(series.split):,} {unit} and needs "
                f"{rows_needed(least, shares):,}. Add rows, shorten the windows or change "
                "data.split."
            )
            raise UsageError(
                f"{series.name} is too short. Its {part} split has {rows:,} {unit}, but "
                f"data.lookback={lookback} and data.horizon={horizon} need {needed:,}.\n"
                + ("Shorten them." if fixed else total)
            )

"""Windows of one or several series: their lags, their features and their targets."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tsrep.data.series import Series
from tsrep.errors import UsageError
from tsrep.tasks.neuralprophet.design import design
from tsrep.tasks.neuralprophet.metadata import ProphetMetadata
from tsrep.tasks.neuralprophet.terms import days_of
from tsrep.utils.limits import MAX_VALUES


class ProphetBatch(NamedTuple):
    """A batch of NeuralProphet's windows."""

    design: Tensor
    """(batch, lookback + horizon, feature)"""
    past: Tensor
    """(batch, lookback), normalised like `future`."""
    lagged: Tensor
    """(batch, lags): those of each lagged regressor in turn, the oldest first."""
    series: Tensor
    """(batch,): the number of each window's series."""
    zero: Tensor
    """(batch,): the normalisation's shift, in normalised units."""
    future: Tensor
    """(batch, horizon), NaN where a value is missing."""
    time: Tensor
    """Each target's time: 0 at the first training row, and 1 at the last."""
    units: Tensor
    """(batch, 3): the target's shift, scale and standard deviation."""
    rows: Tensor
    """Each target's row, counted through all series."""

    @property
    def inputs(self) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
        """What the network decomposes."""
        return self[:5]

    def take(self, cases: Any) -> Self:
        """Returns the windows at these indices."""
        return type(self)(*(each[cases] for each in self))


class Rows:
    """The normalised rows of all series, end to end. The first column of each is the target."""

    def __init__(self, panel: Mapping[str, Series], metadata: ProphetMetadata) -> None:
        self.lookback, self.horizon = metadata.lookback, metadata.horizon
        self._terms = metadata.terms
        lengths = [len(series.values) for series in panel.values()]
        width = sum(term.width for term in metadata.terms)
        if sum(lengths) * width > MAX_VALUES:
            raise UsageError(
                f"{sum(lengths):,} rows of {width:,} features exceed the limit of "
                f"{MAX_VALUES:,} values."
            )
        parts = [_normalized(name, series, metadata) for name, series in panel.items()]
        self.design, self.observed, self.inputs, self.time = (
            torch.from_numpy(np.concatenate(each, dtype=np.float32))
            for each in zip(*parts, strict=True)
        )
        first, *others = (series.times for series in panel.values())
        assert first is not None
        self.times, self.names = first.append(others), np.array(list(panel))  # type: ignore[arg-type]
        self.owner = np.repeat(np.arange(len(panel)), lengths)
        self.actual = np.concatenate([series.values[:, 0] for series in panel.values()])
        stretches = np.concatenate([series.stretches() for series in panel.values()])
        self._stretch = np.r_[0, np.cumsum((np.diff(stretches) != 0) | (np.diff(self.owner) != 0))]
        known = {name: number for number, name in enumerate(metadata.series)}
        self.series = torch.tensor([known.get(name, 0) for name in panel])[self.owner]
        self._units = torch.tensor(
            [metadata.units_of(name).target for name in panel], dtype=torch.float64
        )
        self.zero = (self._units[:, 0] / self._units[:, 1]).float()[self.owner]
        self._lags = [self.lookback, *metadata.lagged.values()]
        lags = [
            (column, lag) for column, count in enumerate(self._lags) for lag in range(-count, 0)
        ]
        self._lag_columns, self._lag_offsets = torch.tensor(lags, dtype=torch.long).view(-1, 2).T

    def usable(self, firsts: NDArray[np.int64], *, scored: bool) -> NDArray[np.int64]:
        """Keeps the rows at which a complete window's targets can start.

        Such a window lies within one series, spans no gap and, if `scored`, has a known target.
        """
        reach, horizon = max(self._lags), self.horizon
        firsts = firsts[(firsts >= reach) & (firsts + horizon <= len(self.owner))]

        def count(flags: Tensor, back: int, ahead: int) -> NDArray[np.int64]:
            running = np.r_[0, flags.numpy().cumsum()]
            return running[firsts + ahead] - running[firsts - back]

        whole = self._stretch[firsts - reach] == self._stretch[firsts + horizon - 1]
        whole &= count(self.design.isnan().any(1), self.lookback, horizon) == 0
        for column, lags in zip(self.inputs.T, self._lags, strict=True):
            whole &= count(column.isnan(), lags, 0) == 0
        if scored:
            whole &= count(~self.observed.isnan(), 0, horizon) > 0
        return firsts[whole]

    def idle_terms(self, rows: NDArray[np.bool_]) -> list[str]:
        """Returns the names of the events whose features are all 0 in these rows."""
        nonzero = (self.design != 0)[torch.from_numpy(rows)].any(0)
        used = nonzero.split([term.width for term in self._terms])
        pairs = zip(self._terms, used, strict=True)
        return [term.name for term, own in pairs if term.kind == "event" and not own.any()]

    def lagged(self, firsts: Tensor) -> Tensor:
        """Returns the lagged regressors' values for windows whose targets start at these rows."""
        own = slice(self.lookback, None)
        return self.inputs[firsts[:, None] + self._lag_offsets[own], self._lag_columns[own]]

    def standardized(self, firsts: Tensor) -> tuple[Tensor, Tensor]:
        """Returns these windows' lags and targets as (window, step, 1), in the units of `mse`."""
        _, scale, std = self._units[self.owner[firsts.numpy()]].T[..., None, None]
        past = self.inputs[firsts[:, None] + torch.arange(-self.lookback, 0), :1]
        future = self.observed[firsts[:, None] + torch.arange(self.horizon), None]
        return past * scale / std, future * scale / std

    def gather(self, firsts: Tensor) -> ProphetBatch:
        """Returns the windows whose targets start at these rows, as one batch."""
        rows = firsts[:, None] + torch.arange(-self.lookback, self.horizon)
        targets, owner = rows[:, self.lookback :], self.owner[firsts.numpy()]
        return ProphetBatch(
            design=self.design.index_select(0, rows.flatten()).unflatten(0, rows.shape),
            past=self.inputs[rows[:, : self.lookback], 0],
            lagged=self.lagged(firsts),
            series=self.series[firsts],
            zero=self.zero[firsts],
            future=self.observed[targets],
            time=self.time[targets],
            units=self._units[owner],
            rows=targets,
        )


class WindowSet:
    """One split's windows, each given by the row of its first target."""

    scoring_size: ClassVar[int] = 512

    def __init__(self, rows: Rows, firsts: Sequence[int] | NDArray[np.int64]) -> None:
        self.rows, self.firsts, self.size = rows, torch.as_tensor(firsts), len(firsts)

    def take(self, cases: Any) -> ProphetBatch:
        """Returns the windows at these indices as one batch."""
        return self.rows.gather(self.firsts[cases])

    def where(self, kept: Tensor) -> Self:
        """Returns the windows at which this mask is True."""
        return type(self)(self.rows, self.firsts[kept].numpy())

    def thinned(self, most: int) -> Self:
        """Returns at most so many windows, drawn at random so that no season is favoured."""
        order = torch.randperm(self.size, generator=torch.Generator().manual_seed(0))
        return self.where(order < most)

    def split(self) -> Iterator[ProphetBatch]:
        """Yields all windows in order, in batches of `scoring_size`."""
        return map(self.rows.gather, self.firsts.split(self.scoring_size))


def _normalized(name: str, series: Series, metadata: ProphetMetadata) -> tuple[NDArray[Any], ...]:
    """Returns one series' design matrix, target, lagged inputs and times, all normalised."""
    units, filled = metadata.units_of(name), series.filled(metadata.max_fill)
    inputs = {
        column: (filled[:, series.index_of(column)] - shift) / scale
        for column, (shift, scale) in units.regressors.items()
    }
    lagged = [inputs[column] for column in metadata.lagged]
    shift, scale, _ = units.target
    return (
        design(series, inputs, metadata),
        (series.values[:, 0] - shift) / scale,
        np.column_stack([(filled[:, 0] - shift) / scale, *lagged]),
        (days_of(series) - metadata.start) / metadata.span,
    )

"""NeuralProphet's training, validation and test windows."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib.metadata import version
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor

from tsrep.data.constants import varying
from tsrep.data.examples import ExampleData
from tsrep.data.notes import names
from tsrep.data.series import Series
from tsrep.data.splits import PARTS, USUAL_SHARES, split_by_shares
from tsrep.errors import UsageError
from tsrep.tasks.neuralprophet.metadata import ProphetMetadata, Term, Units
from tsrep.tasks.neuralprophet.normalizing import normalization
from tsrep.tasks.neuralprophet.periods import likeliest_period
from tsrep.tasks.neuralprophet.settings import ProphetSettings
from tsrep.tasks.neuralprophet.sources import Panel, load_panel
from tsrep.tasks.neuralprophet.terms import as_days, choose_terms, days_of
from tsrep.tasks.neuralprophet.windows import ProphetBatch, Rows, WindowSet

_COVERS = {
    "calendar": "its calendar week or month",
    "start": "the days from its stamp on",
    "end": "the days up to its stamp",
}


class ProphetData(ExampleData):
    """Serves the windows of all series, split at the same times so that none shows the future."""

    metadata: ProphetMetadata
    train: WindowSet
    val: WindowSet | None
    test: WindowSet | None

    def __init__(
        self,
        settings: ProphetSettings,
        seed: int,
        trained: ProphetMetadata | None = None,
        panel: Panel | None = None,
    ) -> None:
        """A `trained` model's metadata is kept, and a `panel` that is given is not read again."""
        super().__init__(settings.data, seed)
        self._model = settings.model
        self._panel = panel = panel or load_panel(settings.data, settings.model.columns, trained)
        self.notes = list(panel.notes)
        self.provenance = {"data/name": panel.name, "data/sha256": panel.sha256}
        if settings.model.holidays:
            self.provenance["version/holidays"] = version("holidays")
        cuts = self._cuts(panel)
        training = self._training_rows(panel, cuts[0])
        if trained:
            training = {name: training[name] for name in trained.series if name in training}
        self.metadata = trained or self._metadata(panel, training)

        rows = Rows({name: panel.series[name] for name in training}, self.metadata)
        days = as_days(rows.times)
        ends = days[np.minimum(np.arange(len(days)) + rows.horizon, len(days)) - 1]
        parts: dict[str, WindowSet] = {}
        for part, (start, stop) in zip(PARTS, pairwise([-np.inf, *cuts]), strict=True):
            if start < stop:
                firsts = rows.usable(np.flatnonzero((days >= start) & (ends < stop)), scored=True)
                if not len(firsts):
                    cause = (
                        f"The {part} rows hold no whole window of {rows.lookback} + {rows.horizon} "
                        "steps. Shorten data.lookback and data.horizon, or change data.split."
                    )
                    raise UsageError("\n".join([*self.notes, cause]))
                parts[part] = WindowSet(rows, firsts)
        self.train = parts["training"]
        self.val, self.test = parts.get("validation"), parts.get("test")
        if idle := rows.idle_terms(days < cuts[0]):
            self.notes.append(
                f"Never seen in the training rows, so no score has its effect: {names(idle)}."
            )
        self.notes += [
            f"Windows: {', '.join(f'{each.size:,} for {part}' for part, each in parts.items())}.",
            f"Terms: {', '.join(repr(term.name) for term in self.metadata.terms)}.",
        ]

    def whole(self) -> "ProphetData":
        """Returns the same data with every row for training."""
        settings = ProphetSettings(replace(self.settings, split=[1, 0, 0]), self._model)
        return ProphetData(settings, self.seed, panel=self._panel)

    @property
    def batch_size(self) -> int:
        """The batch size that is set, or else one that grows with the number of windows.

        That is twice the original's, since a step costs little more than its overhead.
        """
        usual = 2 ** (2 + int(1.5 * math.log10(self.train.size)))
        return self.settings.batch_size or min(usual, 4096, self.train.size)

    def index(self, split: str) -> pd.DataFrame:
        """A window's `time` is that of its last input step, or without lags of its first target."""
        windows = getattr(self, split)
        rows, firsts = windows.rows, windows.firsts.numpy()
        series = {"series": rows.names[rows.owner[firsts]]} if self.metadata.id_column else {}
        return pd.DataFrame(series | {"time": rows.times[firsts - min(rows.lookback, 1)]})

    def probing(self, split: str) -> dict[str, Any]:
        """A panel's rows lie series after series, so cross-validation needs their dates."""
        if split == "train":
            return super().probing(split)
        places = torch.from_numpy(np.unique(self.train.rows.times, return_inverse=True)[1])
        return super().probing(split) | {"dates": lambda batch: places[batch.rows[:, 0].cpu()]}

    def token_times(
        self, split: str, windows: NDArray[np.int64], moments: NDArray[np.int64]
    ) -> NDArray[Any]:
        return self.train.rows.times.to_numpy()[moments]

    def targets(self, batch: ProphetBatch) -> Tensor:
        return batch.future

    def _cuts(self, panel: Panel) -> list[float]:
        """Returns the times at which the three splits stop, counting only rows with a value."""
        every = [days_of(each)[~np.isnan(each.values[:, 0])] for each in panel.series.values()]
        days = np.unique(np.concatenate(every))
        split = split_by_shares(len(days), self.settings.split or USUAL_SHARES)
        if self.settings.name and not self.settings.split:
            split = panel.series[""].split
        return [days[stop] if stop < len(days) else np.inf for stop in accumulate(split)]

    def _training_rows(self, panel: Panel, stop: float) -> dict[str, Series]:
        """Returns each series' training rows that have a target, unless its target never varies."""
        training = {}
        for name, series in panel.series.items():
            kept = (days_of(series) < stop) & ~np.isnan(series.values[:, 0])
            if kept.any() and varying(series.values[kept, :1])[0]:
                training[name] = series.take(kept)
        if not training:
            raise UsageError(
                "There is nothing to learn: the target never changes in the training rows."
            )
        if left_out := [name for name in panel.series if name not in training]:
            self.notes.append(
                f"Not scored, for lack of training rows whose target changes: {names(left_out)}."
            )
        return training

    def _metadata(self, panel: Panel, training: Mapping[str, Series]) -> ProphetMetadata:
        settings, model, every = self.settings, self._model, list(training.values())
        if model.local and len(every) < 2:
            raise UsageError("model.local needs several series, told apart by data.id_column.")
        days = np.concatenate([days_of(each) for each in every])
        start, span = float(days.min()), float(np.ptp(days))
        lagged = {
            name: each.lags or settings.lookback or 1
            for name, each in model.lagged_regressors.items()
        }
        groups = {name: [each] for name, each in training.items()}
        if settings.pooled:
            groups = {"": every}
        assert every[0].step
        return ProphetMetadata(
            target=every[0].columns[0],
            columns=every[0].columns[1:],
            known_ahead=model.known_ahead,
            id_column=panel.id_column,
            series=list(training),
            pooled=settings.pooled,
            units={name: self._units(group) for name, group in groups.items()},
            step=every[0].step,
            max_fill=settings.max_fill,
            start=start,
            span=span,
            lookback=settings.lookback,
            horizon=(settings.horizon or 1) if settings.lookback or lagged else 1,
            lagged=lagged,
            lagged_penalties=[each.penalty for each in model.lagged_regressors.values()],
            terms=self._with_stamps(choose_terms(model, every, start, span), every),
            above_zero=True,
            calibrated=True,
        )

    def _with_stamps(self, terms: list[Term], training: Sequence[Series]) -> list[Term]:
        """Returns the terms with the days that a row covers, which dated events need."""
        dated = [term for term in terms if term.kind == "event" and term.column is None]
        stamps, step = self.settings.stamps, training[0].step
        if stamps == "auto":
            stamps = likeliest_period(training, dated)
            if dated and step and step.length and step.length >= pd.Timedelta(days=2):
                self.notes.append(
                    f"For events, a row covers {_COVERS[stamps]}: data.stamps={stamps}."
                )
        return [replace(term, stamps=stamps) for term in terms]

    def _units(self, group: Sequence[Series]) -> Units:
        values, columns = np.concatenate([each.values for each in group]), group[0].columns
        target, regressors = values[:, 0], {}
        for name in dict.fromkeys([*self._model.future_regressors, *self._model.lagged_regressors]):
            column = values[:, columns.index(name, 1)]
            if not len(known := column[~np.isnan(column)]):
                raise UsageError(
                    f"{name!r} has no value in the training rows {group[0].name}".strip() + "."
                )
            if not varying(known[:, None])[0]:
                regressors[name] = [0.0, math.inf]  # which makes it 0 throughout
                note = (
                    f"{name!r} never changes in a series' training rows, so it is left out there."
                )
                if note not in self.notes:
                    self.notes.append(note)
            else:
                regressors[name] = normalization(known, self.settings.normalize)
        scale = normalization(target, self.settings.normalize)
        return Units([*scale, float(target.std())], regressors)

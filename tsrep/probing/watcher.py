"""Keeps a model's measurements over one fit, whichever framework runs it."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict
from typing import Any, Self

import pandas as pd
import torch
from torch import Tensor, nn

from tsrep.columns import geometry_scalars, in_current_format
from tsrep.errors import UsageError
from tsrep.folder import Histograms
from tsrep.geometry.caml import DimRule
from tsrep.geometry.histogram import BIN_EDGES
from tsrep.geometry.search import SearchName
from tsrep.probing.calling import Forward
from tsrep.probing.capture import Moments
from tsrep.probing.hooks import Mask
from tsrep.probing.layers import INPUT
from tsrep.probing.measurement import EXTRA_INPUT, Progress, measure_layers
from tsrep.probing.rows import Row, history_table
from tsrep.probing.schedule import FEW_EPOCHS, Budget, forward_work
from tsrep.probing.settings import MeasureSettings, Neighborhood
from tsrep.probing.similarity import similarity
from tsrep.probing.windows import Targets


class Watcher:
    """The arguments and the results that the callbacks for Lightning and transformers share.

    Args:
        layers: Patterns over `named_modules()`, as in `tsrep.measure`. By default the model's
            `probes` attribute, or else its blocks.
        model: The part of the model that `layers` are named in. By default all of it.
        batches: A list or DataLoader to measure on. By default a seeded sample of the training set,
            which must then not be an `IterableDataset`.
        forward: `forward(model, batch)` runs the model. By default it is run as in a training
            step, without logging or optimising.
        moments: `moments(batch, layer)` gives each point's step in its series, as (batch, time)
            integers with separate series numbered apart. By default, or where it gives None, the
            steps are inferred from how the windows overlap.
        mask: `mask(batch, layer)` gives (batch, time), True for real steps and False for padding.
            By default it follows the padding, attention or observed mask that modules are given.
        targets: `targets(batch)` gives what `probe` predicts for each window: a class as a whole
            number, or any shape of floating-point values. Without it there is no `probe`.
        validation: A list or DataLoader to score `probe` on. By default a sample of the validation
            set. If there is none, or `batches` is given, it is cross-validated within the batches.
        every: The number of epochs from one measurement to the next. By default an epoch is
            measured if the fit has at most 10, or if training since the last measurement has done
            about four times a measurement's work.
        with_input: Whether to measure the model's input too, once, as `input_row`.
        points: The number of points in each layer's cloud.
        dim: The dimension of `mapc`'s fit, or "round" or "ceil" to take it from `id`.
        neighborhood: "knn" fits `mapc` to the nearest points, and "svd" to perturbed copies of the
            batch's first tensor, which must be (batch, time, channel).
        estimators: Further estimators of scikit-dimension, such as "MLE", as columns `id_<name>`.
        search: The neighbour search: "faiss", "torch" or "auto". Each finds the same neighbours.
        seed: Seeds the sampling and the estimators.

    Attributes:
        steps: The global step of each measured epoch.
        seconds: The time spent on measuring so far.
        progress: If set, `progress(done, total)` is called as each measurement advances.
    """

    def __init__(
        self,
        layers: Sequence[str] | None = None,
        *,
        model: nn.Module | None = None,
        batches: Iterable[Any] | None = None,
        forward: Forward | None = None,
        moments: Moments | None = None,
        mask: Mask | None = None,
        targets: Targets | None = None,
        validation: Iterable[Any] | None = None,
        every: int | None = None,
        with_input: bool = False,
        points: int = 50_000,
        dim: DimRule = "round",
        neighborhood: Neighborhood = "knn",
        estimators: Sequence[str] = (),
        search: SearchName = "auto",
        seed: int = 0,
    ) -> None:
        if every is not None and every < 1:
            raise UsageError(f"every must be at least 1, not {every}.")
        if isinstance(batches, Iterator) or isinstance(validation, Iterator):
            raise UsageError("The batches are read at every epoch: give a list or a DataLoader.")
        self._settings = MeasureSettings(
            layers=layers,
            moments=moments,
            mask=mask,
            targets=targets,
            points=points,
            dim=dim,
            neighborhood=neighborhood,
            estimators=estimators,
            search=search,
            seed=seed,
        )
        self._model, self._batches, self._forward, self._every = model, batches, forward, every
        self._with_input, self._validation = with_input, validation
        self.progress: Progress | None = None
        self._begin_fit()

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        # neuralforecast trains a deep copy of a model with its callbacks. The user holds this one.
        return self

    @property
    def history(self) -> pd.DataFrame:
        """The table of geometry.csv, with a row per epoch and layer. Epoch 0 is untrained."""
        return history_table(sorted(self._rows.items()))

    @property
    def input_row(self) -> pd.DataFrame:
        """The geometry of the model's input, in the columns of `history`. Needs `with_input`."""
        return history_table([(0, {INPUT: self._input} if self._input else {})])

    @property
    def histograms(self) -> Histograms:
        """The counts of the absolute principal curvatures, for each epoch and layer."""
        counts = {
            (epoch, layer): row["histogram"]
            for epoch, rows in sorted(self._rows.items())
            for layer, row in rows.items()
            if row["histogram"]
        }
        return Histograms(BIN_EDGES, counts)

    @property
    def pictures(self) -> dict[str, Any]:
        """The arrays behind the pictures of the layers, as `RunFolder.read_pictures` describes."""
        return self._pictures

    def _begin_fit(self) -> None:
        """Forgets any earlier fit."""
        self._rows: dict[int, dict[str, Row]] = {}
        self._start: dict[str, Tensor] = {}
        self._pictures: dict[str, Any] = {}
        self._input: Row | None = None
        self._budget = Budget()
        self.steps: dict[int, int] = {}
        self.seconds = 0.0

    def _is_due(self, epoch: int, max_epochs: float | None) -> bool:
        """Returns whether to measure the epoch that has just ended."""
        if self._every:
            return epoch % self._every == 0
        return 0 < (max_epochs or 0) <= FEW_EPOCHS or self._budget.is_due

    def _record(
        self,
        epoch: int,
        step: int,
        model: nn.Module,
        batches: Iterable[Any],
        forward: Callable[[Any], object] | None,
        validation: Callable[[], Iterable[Any]] | None,
        *,
        flat: bool,
    ) -> dict[str, float]:
        """Measures one epoch, or completes its rows, and returns the new numbers to log."""
        started, known = time.perf_counter(), self._rows.get(epoch)
        with forward_work(nn.Module() if self._every else model) as work:
            rows, grams, pictures = measure_layers(
                self._settings,
                model,
                batches,
                forward,
                flat=flat,
                validation=validation,
                start=self._start,
                with_input=self._with_input and self._input is None and known is None,
                known=known,
                progress=self.progress,
            )
        self._input, self._rows[epoch] = rows.pop(EXTRA_INPUT, self._input), rows
        self._budget = Budget.after(sum(work), rows.values())
        self.steps = dict(sorted((self.steps | {epoch: step}).items()))
        if epoch == 0:
            self._start = grams
            for name, gram in grams.items():
                rows[name]["cka_start"] = similarity(gram, gram)
        for name, array in pictures.items():
            self._pictures[name.replace("clouds/", "after/" if epoch else "before/", 1)] = array
        self.seconds += time.perf_counter() - started

        scalars = geometry_scalars(history_table([(epoch, rows)]))
        if known is not None:
            scalars = {key: value for key, value in scalars.items() if "/mapc_flat/" in key}
        # A framework's own `epoch` may be one less, so sharing that key would pair the wrong rows.
        return {"geometry/epoch": epoch} | scalars

    def _state(self) -> dict[str, Any]:
        """Returns what a checkpoint must keep, as plain values and tensors."""
        return {
            "rows": self._rows,
            "input": self._input,
            "start": self._start,
            "before": {
                name: torch.from_numpy(points)
                for name, points in self._pictures.items()
                if name.startswith("before/")
            },
            "steps": self.steps,
            "budget": asdict(self._budget),
            "seconds": self.seconds,
        }

    def _restore(self, state: dict[str, Any]) -> None:
        self._rows = {
            epoch: {layer: in_current_format(row) for layer, row in rows.items()}
            for epoch, rows in state["rows"].items()
        }
        self._input, self._start = state.get("input"), state.get("start", {})
        self._pictures = {name: x.numpy() for name, x in state.get("before", {}).items()}
        self.steps, self._budget = state.get("steps", {}), Budget(**state.get("budget", {}))
        self.seconds = state["seconds"]

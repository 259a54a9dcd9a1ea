"""Measures a model's geometry while Lightning trains it."""

import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pickle import UnpicklingError
from typing import Any

import pandas as pd
import torch
from lightning import Callback, LightningModule, Trainer
from torch import Tensor, nn

from tsrep.columns import geometry_scalars, in_current_format
from tsrep.errors import UsageError
from tsrep.folder import Histograms
from tsrep.geometry.caml import DimRule
from tsrep.geometry.histogram import BIN_EDGES
from tsrep.geometry.search import SearchName
from tsrep.probing.calling import Forward
from tsrep.probing.capture import Moments
from tsrep.probing.dry_run import StepRunner, dry_run
from tsrep.probing.generators import seeded_generators
from tsrep.probing.hooks import Mask
from tsrep.probing.isolation import isolated, seeded
from tsrep.probing.layers import INPUT, select_layers
from tsrep.probing.measurement import EXTRA_INPUT, Progress, measure_layers
from tsrep.probing.rows import Row, history_table
from tsrep.probing.settings import MeasureSettings, Neighborhood
from tsrep.probing.similarity import similarity
from tsrep.probing.training import as_in_training, training_sample, validation_sample
from tsrep.probing.weights import ValidatedWeights, weights_from
from tsrep.probing.windows import Targets


class GeometryCallback(Callback):
    """A Lightning callback that measures each layer's dimension and curvature during training.

    It runs `tsrep.measure` on the untrained model and after every epoch, and logs
    `geometry/<column>/<layer>` to each logger. Modes, hooks and random states are restored
    afterwards, so training is not disturbed.

    The last epoch is always measured, and so is the best checkpoint if it ends an epoch.
    `mapc_flat` is measured for the untrained model and for that checkpoint, or else the last epoch.
    Where weights are averaged, those that are validated are measured.

    Args:
        layers: Patterns over `named_modules()`, as in `tsrep.measure`. By default the model's
            `probes` attribute, or else its blocks.
        model: The part of the LightningModule that `layers` are named in. By default all of it.
        batches: A list or DataLoader to measure on. By default a seeded sample of the training set,
            which must then not be an `IterableDataset`.
        forward: `forward(model, batch)` runs the model. By default `training_step` does, with its
            logging and optimisers silenced.
        moments: `moments(batch, layer)` gives each point's step in its series, as (batch, time)
            integers with separate series numbered apart. By default, or where it gives None, the
            steps are inferred from how the windows overlap.
        mask: `mask(batch, layer)` gives (batch, time), True for real steps and False for padding.
            By default it follows the padding, attention or observed mask that modules are given.
        targets: `targets(batch)` gives what `probe` predicts for each window: a class as a whole
            number, or any shape of floating-point values. Without it there is no `probe`.
        validation: A list or DataLoader to score `probe` on. By default a sample of the validation
            set. If there is none, or `batches` is given, it is cross-validated within the batches.
        every: The number of epochs from one measurement to the next.
        with_input: Whether to measure the model's input too, once, as `input_row`.
        points: The number of points in each layer's cloud.
        dim: The dimension of `mapc`'s fit, or "round" or "ceil" to take it from `id`.
        neighborhood: "knn" fits `mapc` to the nearest points, and "svd" to perturbed copies of the
            batch's first tensor, which must be (batch, time, channel).
        estimators: Further estimators of scikit-dimension, such as "MLE", as columns `id_<name>`.
        search: The neighbour search: "faiss", "torch" or "auto". Each finds the same neighbours.
        seed: Seeds the sampling and the estimators.

    Attributes:
        seconds: The time spent on measuring so far.
        progress: If set, `progress(done, total)` is called as each measurement advances.

    Examples:
        >>> class Model(LightningModule):
        ...     def __init__(self):
        ...         super().__init__()
        ...         self.lift = nn.Linear(2, 8)
        ...
        ...     def training_step(self, batch):
        ...         return self.lift(batch).square().mean()
        ...
        ...     def configure_optimizers(self):
        ...         return torch.optim.SGD(self.parameters(), lr=0.01)
        >>> _ = torch.manual_seed(0)
        >>> loader = torch.utils.data.DataLoader(torch.rand(256, 8, 2), batch_size=128)
        >>> callback = GeometryCallback(["lift"], points=2000)
        >>> trainer = Trainer(accelerator="cpu", max_epochs=1, barebones=True, callbacks=callback)
        >>> trainer.fit(Model(), loader)
        >>> callback.history[["epoch", "layer", "id_distinct"]].round()
           epoch layer  id_distinct
        0      0  lift          2.0
        1      1  lift          2.0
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
        every: int = 1,
        with_input: bool = False,
        points: int = 50_000,
        dim: DimRule = "round",
        neighborhood: Neighborhood = "knn",
        estimators: Sequence[str] = (),
        search: SearchName = "auto",
        seed: int = 0,
    ) -> None:
        if every < 1:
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
        self._start: dict[str, Tensor] = {}
        self._pictures: dict[str, Any] = {}
        self._input: Row | None = None
        self._validated = ValidatedWeights()
        self._fitting = False
        self._step: StepRunner | None = None
        self._rows: dict[int, dict[str, Row]] = {}
        self._epoch_ending_at: dict[int, int] = {}  # by global step
        self.seconds = 0.0
        self.progress: Progress | None = None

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

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        self._fitting = stage == "fit"
        self._step, self._validated = None, ValidatedWeights()

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.global_step == 0:
            self._rows, self._epoch_ending_at, self.seconds = {}, {}, 0.0
            self._input, self._start, self._pictures = None, {}, {}
            self._measure(trainer, epoch=0, step=0, weights=None, flat=True)

    def on_validation_batch_start(
        self,
        trainer: Trainer,
        pl_module: LightningModule,
        batch: Any,
        batch_idx: int,
        dataloader_idx: int = 0,
    ) -> None:
        if batch_idx == 0 and self._fitting and trainer.global_step and trainer.is_global_zero:
            self._validated.note(trainer)

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        epoch = trainer.current_epoch + 1
        self._epoch_ending_at[trainer.global_step] = epoch
        if epoch % self._every == 0:
            weights = self._validated.now(trainer)
            self._measure(trainer, epoch, trainer.global_step, weights, flat=False)

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        last_step = trainer.global_step
        if not trainer.is_global_zero or last_step not in self._epoch_ending_at:
            return
        last = self._epoch_ending_at[last_step]
        best = self._earlier_best_checkpoint(trainer)
        if best is None or last not in self._rows:
            self._measure(trainer, last, last_step, self._validated.now(trainer), flat=best is None)
        if best is not None:
            step = best["global_step"]
            self._measure(trainer, self._epoch_ending_at[step], step, best["state_dict"], flat=True)

    def state_dict(self) -> dict[str, Any]:
        return {
            "rows": self._rows,
            "input": self._input,
            "start": self._start,
            "before": {
                name: torch.from_numpy(points)
                for name, points in self._pictures.items()
                if name.startswith("before/")
            },
            "epochs": self._epoch_ending_at,
            "seconds": self.seconds,
        }

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        # Lightning also restores callbacks to test a checkpoint, which would erase later epochs.
        if self._fitting:
            self._rows = {
                epoch: {layer: in_current_format(row) for layer, row in rows.items()}
                for epoch, rows in state_dict["rows"].items()
            }
            self._input, self._start = state_dict.get("input"), state_dict.get("start", {})
            self._pictures = {name: x.numpy() for name, x in state_dict.get("before", {}).items()}
            self._epoch_ending_at, self.seconds = state_dict["epochs"], state_dict["seconds"]

    def _measure(
        self,
        trainer: Trainer,
        epoch: int,
        step: int,
        weights: Mapping[str, Any] | None,
        *,
        flat: bool,
    ) -> None:
        """Measures and logs one epoch, with `weights` in place of the module's own if given."""
        if not trainer.is_global_zero:
            return
        started = time.perf_counter()
        module, seed = trainer.lightning_module, self._settings.seed
        model = module if self._model is None else self._model
        batches = training_sample(trainer, seed) if self._batches is None else self._batches
        known = self._rows.get(epoch)
        source = trainer.train_dataloader if self._batches is None else self._batches
        validation = self._validation
        if validation is None and self._batches is None and self._settings.targets:
            validation = validation_sample(trainer, seed)
        with weights_from(module, weights), isolated(module, seed), ExitStack() as stack:
            stack.enter_context(seeded_generators([source, validation], seed))
            if self._forward is None:
                stack.enter_context(dry_run(module))
                self._step = self._step or StepRunner(select_layers(model, self._settings.layers))
                forward: Callable[[Any], object] = partial(self._step, module)
            else:
                forward = partial(self._forward, model)
            rows, grams, pictures = measure_layers(
                self._settings,
                model,
                as_in_training(trainer, batches),
                forward,
                flat=flat,
                validation=None
                if validation is None
                else partial(as_in_training, trainer, validation),
                start=self._start,
                with_input=self._with_input and self._input is None and known is None,
                known=known,
                progress=self.progress,
            )
        self._input, self._rows[epoch] = rows.pop(EXTRA_INPUT, self._input), rows
        if epoch == 0:
            self._start = grams
            for name, gram in grams.items():
                rows[name]["cka_start"] = similarity(gram, gram)
        for name, array in pictures.items():
            self._pictures[name.replace("clouds/", "after/" if epoch else "before/", 1)] = array
        with seeded(module, seed):  # a logger may draw random numbers too
            self._log(trainer, epoch, step, only_flat=known is not None)
        self.seconds += time.perf_counter() - started

    def _log(self, trainer: Trainer, epoch: int, step: int, *, only_flat: bool) -> None:
        scalars = geometry_scalars(history_table([(epoch, self._rows[epoch])]))
        if only_flat:
            scalars = {key: value for key, value in scalars.items() if "/mapc_flat/" in key}
        # Lightning's own `epoch` is one less, so sharing that key would pair the wrong rows.
        for logger in trainer.loggers:
            logger.log_metrics({"geometry/epoch": epoch} | scalars, step=step)

    def _earlier_best_checkpoint(self, trainer: Trainer) -> dict[str, Any] | None:
        """Loads the best checkpoint, if it holds the end of an epoch before the last."""
        path = getattr(trainer.checkpoint_callback, "best_model_path", "")
        if not path:
            return None
        try:
            checkpoint = trainer.strategy.checkpoint_io.load_checkpoint(path, weights_only=True)
        except UnpicklingError:
            warnings.warn(
                f"{path} holds more than plain values, so mapc_flat is measured for the last "
                "epoch instead of the best.",
                stacklevel=2,
            )
            return None
        step = checkpoint["global_step"]
        if step not in self._epoch_ending_at:
            warnings.warn(f"{path} is from within an epoch, so it is not measured.", stacklevel=2)
            return None
        return checkpoint if step < trainer.global_step else None

"""Measures a model's geometry while Lightning trains it."""

import warnings
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from functools import partial
from pickle import UnpicklingError
from typing import Any

from lightning import Callback, LightningModule, Trainer
from torch import nn

from tsrep.errors import UsageError
from tsrep.probing.dry_run import StepRunner, dry_run
from tsrep.probing.generators import seeded_generators
from tsrep.probing.isolation import isolated, seeded
from tsrep.probing.layers import select_layers
from tsrep.probing.neuralforecast import distinct_windows, is_neuralforecast, windows_per_step
from tsrep.probing.outputs import first_tensor
from tsrep.probing.training import as_in_training, training_sample, validation_sample
from tsrep.probing.watcher import Watcher
from tsrep.probing.weights import ValidatedWeights, weights_from


class GeometryCallback(Watcher, Callback):
    """A Lightning callback that measures each layer's dimension and curvature during training.

    It runs `tsrep.measure` on the untrained model and at the ends of epochs, and logs
    `geometry/<column>/<layer>` to each logger. Modes, hooks and random states are restored
    afterwards, so training is not disturbed. It also works in neuralforecast's models. `Watcher`
    has its arguments and results.

    The last epoch is always measured, and so is the best checkpoint if it ends an epoch.
    `mapc_flat` is measured for the untrained model and for that checkpoint, or else the last epoch.
    Where weights are averaged, those that are validated are measured.

    Examples:
        >>> import torch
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

    _fitting = False
    _step: StepRunner | None = None

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        self._fitting = stage == "fit"
        self._step, self._validated = None, ValidatedWeights()

    def _begin_fit(self) -> None:
        super()._begin_fit()
        self._epoch_ending_at: dict[int, int] = {}  # by global step

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.global_step == 0:
            self._begin_fit()
            self._measure(trainer, epoch=0, step=0, weights=None, flat=True)

    def on_train_batch_start(
        self, trainer: Trainer, pl_module: LightningModule, batch: Any, batch_idx: int
    ) -> None:
        if is_neuralforecast(pl_module):
            self._budget.add_step(windows_per_step(pl_module))
        else:
            first = first_tensor(batch)
            self._budget.add_step(1 if first is None else first.size(0))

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
        if self._is_due(epoch, trainer.max_epochs):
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
        return self._state() | {"epochs": self._epoch_ending_at}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        # Lightning also restores callbacks to test a checkpoint, which would erase later epochs.
        if self._fitting:
            self._restore(state_dict)
            self._epoch_ending_at = state_dict["epochs"]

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
        module, seed = trainer.lightning_module, self._settings.seed
        model = module if self._model is None else self._model
        source, validation = self._batches, self._validation
        if self._batches is None:
            source = trainer.train_dataloader
            if validation is None and self._settings.targets:
                validation = validation_sample(trainer, seed)
        held_out = None if validation is None else partial(as_in_training, trainer, validation)
        with weights_from(module, weights), isolated(module, seed), ExitStack() as stack:
            stack.enter_context(seeded_generators([source, validation], seed))
            if self._forward is None:
                stack.enter_context(dry_run(module))
            batches, forward = self._passes(trainer, model)
            scalars = self._record(epoch, step, model, batches, forward, held_out, flat=flat)
        with seeded(module, seed):  # a logger may draw random numbers too
            for logger in trainer.loggers:
                logger.log_metrics(scalars, step=step)

    def _passes(
        self, trainer: Trainer, model: nn.Module
    ) -> tuple[Iterable[Any], Callable[[Any], object]]:
        """Returns the batches to measure on, and the function that runs one of them."""
        module, settings = trainer.lightning_module, self._settings
        own = self._batches
        source = training_sample(trainer, settings.seed) if own is None else own
        batches = as_in_training(trainer, source)
        if is_neuralforecast(module) and model not in module.modules():
            raise UsageError("neuralforecast trains a copy of model=. Name its layers in layers=.")
        if self._forward is not None:
            return batches, partial(self._forward, model)
        if is_neuralforecast(module):
            if settings.targets or settings.moments or settings.mask:
                raise UsageError(
                    "neuralforecast cuts its windows itself, so targets=, moments= and mask= need "
                    "your own batches= and forward=."
                )
            return distinct_windows(module, batches), module
        self._step = self._step or StepRunner(select_layers(model, settings.layers))
        return batches, partial(self._step, module)

    def _earlier_best_checkpoint(self, trainer: Trainer) -> dict[str, Any] | None:
        """Loads the best checkpoint, if it holds the end of an epoch before the last."""
        path = getattr(trainer.checkpoint_callback, "best_model_path", "")
        if not path:
            return None
        try:
            checkpoint = trainer.strategy.checkpoint_io.load_checkpoint(path, weights_only=True)
        except UnpicklingError:
            warnings.warn(
                f"{path} holds more than plain values, so it is not loaded. The best epoch has no "
                "mapc_flat, and is measured only if it was due: every=1 measures all.",
                stacklevel=2,
            )
            return None
        step = checkpoint["global_step"]
        if step not in self._epoch_ending_at:
            warnings.warn(f"{path} is from within an epoch, so it is not measured.", stacklevel=2)
            return None
        return checkpoint if step < trainer.global_step else None

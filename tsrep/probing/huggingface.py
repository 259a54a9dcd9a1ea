"""Measures a model's geometry while the Trainer of transformers trains it."""

import math
import warnings
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import torch
import wandb
from torch import nn
from torch.utils.data import DataLoader, IterableDataset
from transformers import TrainerCallback

from tsrep.errors import UsageError
from tsrep.probing.calling import bound, on_device_of
from tsrep.probing.generators import seeded_generators
from tsrep.probing.isolation import isolated, seeded
from tsrep.probing.training import STREAM
from tsrep.probing.watcher import Watcher

_STATE_FILE = "geometry.pt"


class TransformersCallback(Watcher, TrainerCallback):  # type: ignore[misc]
    """A callback for `transformers.Trainer` that measures each layer during training.

    It does what `GeometryCallback` does, and `Watcher` has its arguments and results. The numbers
    go to `trainer.state.log_history`, and to W&B if the Trainer reports there. Each of the
    Trainer's checkpoints gets a `geometry.pt`, from which a resumed fit continues the history.
    `mapc_flat` is measured for the untrained model and the last epoch.

    The Trainer shows its callbacks no validation set at the start, so `targets` need `validation`.
    """

    def on_train_begin(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        if self._settings.targets and self._validation is None and self._batches is None:
            raise UsageError("The model is trained on these targets, so give validation= too.")
        self._begin_fit()
        self._ended = False
        if not state.global_step:
            self._measure(args, state, given, flat=True)
        elif (file := _state_file(args, state)).is_file():
            self._restore(torch.load(file, weights_only=True))
            # A checkpoint by steps is saved before its epoch is said to have ended.
            if state.epoch % 1 == 0 and _epoch(state) not in self.steps:
                self.on_epoch_end(args, state, control, **given)
        else:
            warnings.warn(
                f"There is no {file}, so the history lacks the earlier epochs.", stacklevel=2
            )

    def on_step_end(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        self._budget.add_step(args.train_batch_size * args.gradient_accumulation_steps)

    def on_epoch_end(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        if control.should_training_stop:
            self.on_train_end(args, state, control, **given)
        elif self._is_due(_epoch(state), state.num_train_epochs):
            self._measure(args, state, given, flat=False)

    def on_save(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        # After early stopping, this is the last call before the best weights are loaded back.
        if control.should_training_stop:
            self.on_train_end(args, state, control, **given)
        if state.is_world_process_zero and (file := _state_file(args, state)).parent.is_dir():
            torch.save(self._state(), file)

    def on_train_end(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        if not self._ended:
            self._ended = True
            self._measure(args, state, given, flat=True)

    def _measure(self, args: Any, state: Any, given: dict[str, Any], *, flat: bool) -> None:
        """Measures and logs the weights as they are now."""
        if not state.is_world_process_zero:
            return
        whole, seed = given["model"], self._settings.seed
        model = whole if self._model is None else self._model
        batches, validation = self._batches, self._validation
        if batches is None:
            batches = _training_sample(given["train_dataloader"], args.train_batch_size, seed)
        forward = bound(self._forward, model) or partial(_call, whole)
        held_out = None if validation is None else partial(on_device_of, model, validation)
        epoch, step = _epoch(state), state.global_step
        with isolated(whole, seed), seeded_generators([batches, validation], seed):
            on_device = on_device_of(model, batches)
            scalars = self._record(epoch, step, model, on_device, forward, held_out, flat=flat)
        state.log_history.append(scalars | {"step": step})
        if "wandb" in args.report_to and wandb.run:
            with seeded(whole, seed):
                wandb.log(scalars | {"train/global_step": step})


def _call(model: nn.Module, batch: Any) -> object:
    return model(**batch)


def _epoch(state: Any) -> int:
    """Returns the number of epochs that have been begun."""
    return math.ceil(round(state.epoch or 0, 9))


def _state_file(args: Any, state: Any) -> Path:
    return Path(args.output_dir, f"checkpoint-{state.global_step}", _STATE_FILE)


def _training_sample(loader: Any, batch_size: int, seed: int) -> Iterable[Any]:
    """Returns the training set in a seeded order, from a loader that shares no state with it."""
    if isinstance(loader.dataset, IterableDataset):
        raise UsageError(STREAM)
    order = torch.randperm(len(loader.dataset), generator=torch.Generator().manual_seed(seed))
    return DataLoader(
        loader.dataset, batch_size, sampler=order.tolist(), collate_fn=loader.collate_fn
    )

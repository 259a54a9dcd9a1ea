"""Saves every finished epoch, keeps the best, and slows or stops a run that no longer improves."""

import math
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import lightning
import torch
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import Checkpoint

from tsrep.config.schema import OptimConfig
from tsrep.errors import UsageError
from tsrep.folder import RunFolder, kept_epoch
from tsrep.runs.recorder import Recorder
from tsrep.tasks.base import Task
from tsrep.utils.writing import replacing

_START = "start"


def read_checkpoint(folder: RunFolder, name: str) -> dict[str, Any]:
    """Loads one of a run's checkpoints onto the CPU, without running any code in it."""
    if not (file := folder.checkpoint(name)).is_file():
        raise UsageError(
            f"There is no {file}. Either it has been removed, or the run has not finished an epoch "
            "worth keeping."
        )
    try:
        return torch.load(file, map_location="cpu", weights_only=True)
    except (UnpicklingError, RuntimeError, EOFError, OSError) as error:
        raise UsageError(
            f"{file} is damaged, or holds more than weights and plain values."
        ) from error


def epoch_of(checkpoint: dict[str, Any]) -> int:
    """Returns the number of epochs that a checkpoint has completed. Lightning counts from 0."""
    return checkpoint["epoch"] + 1


class Checkpoints(Checkpoint):
    """Saves a checkpoint after every epoch, keeps the best, and stops training early.

    Every decision follows from the recorded metrics, so a resumed run decides the same. Lightning's
    ModelCheckpoint and EarlyStopping would take a first NaN as the best, forget on resuming that
    training had stopped, and forget the best score of a folder that has moved.
    """

    def __init__(
        self, folder: RunFolder, task: Task, recorder: Recorder, optim: OptimConfig
    ) -> None:
        self._folder, self._recorder, self._optim = folder, recorder, optim
        self._monitor = "" if task.keeps_last else task.monitor
        self.is_zero_shot = False
        """Whether the run has no epochs, so that the weights it starts with are its result."""

    @property
    def best_epoch(self) -> int | None:
        """The epoch with the best monitored score, or the last one while none has a score.

        It is None if training diverged at once, and 0 in a run without training or one whose
        kept start no epoch has beaten.
        """
        if self.is_zero_shot:
            return None if self._recorder.diverged else 0
        losses = self._losses
        if losses and self._folder.checkpoint(_START).exists():
            losses = {0: self._recorder.metrics[0][self._monitor]} | losses
        if finite := {epoch: loss for epoch, loss in losses.items() if math.isfinite(loss)}:
            return min(finite, key=finite.__getitem__)
        return max(filter(self._recorder.is_finite, self._recorder.metrics), default=0) or None

    @property
    def best_model_path(self) -> str:
        """The best checkpoint's path, under Lightning's name, which the GeometryCallback reads."""
        return str(self._folder.checkpoint("best")) if self.best_epoch else ""

    @property
    def should_stop(self) -> bool:
        """Whether training has diverged or has run out of patience."""
        return self._recorder.diverged or self.staleness[-1] >= self._optim.patience

    def check_resumable(self, max_epochs: int | None) -> None:
        """Loads the recorded metrics, and refuses to resume if the checkpoints do not match them.

        Training on would then replace finished work by less, or fail at its end.
        """
        folder, recorder = self._folder, self._recorder
        last, best = folder.checkpoint("last"), folder.checkpoint("best")
        if last.exists():
            recorder.load_state_dict(
                read_checkpoint(folder, "last")["callbacks"][recorder.state_key]
            )
        done, recorded = recorder.last_epoch, folder.recorded_epochs()
        if recorded > done or (best.exists() and not last.exists()):
            state = f"is from epoch {done} of {recorded}" if last.exists() else "is missing"
            raise UsageError(
                f"{last} {state}, so the run cannot be continued. Restore it from a copy, or "
                "start a new run from its best weights with init=."
            )
        if last.exists() and not done and max_epochs != 0:
            raise UsageError(
                f"{folder.path} is a run without training, whose scores would be replaced. Give "
                "another out= to train the model."
            )
        if max_epochs is not None and 0 <= max_epochs < done:  # -1 sets no limit
            raise UsageError(f"trainer.max_epochs is below the {done} epochs already run.")
        # Where the first or the last epoch is the best, resuming copies its checkpoint.
        if self.best_epoch not in (None, 0, done):
            found = epoch_of(read_checkpoint(folder, "best"))
            if found != self.best_epoch:
                raise UsageError(f"{best} is from epoch {found}, not {self.best_epoch}.")

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        save = partial(trainer.save_checkpoint, weights_only=False)
        if trainer.is_global_zero:
            self._folder.write_last_checkpoint(save)
        else:  # every rank must take part, and only the first writes
            save(self._folder.checkpoint("last"))
        self._settle(trainer)

    def save_untrained(self, task: LightningModule, callbacks: Iterable[Callback]) -> None:
        """Saves the one checkpoint of a run without training, with these callbacks' states."""
        states = {callback.state_key: callback.state_dict() for callback in callbacks}
        checkpoint = _weights_checkpoint(task, 0) | {"callbacks": states}
        self._folder.write_last_checkpoint(partial(_write, checkpoint))
        self._folder.keep_as_best("last")

    def keep_start(self, task: LightningModule) -> None:
        """Saves the weights that the run starts with, which are then the best until beaten."""
        save_weights(task, self._folder.checkpoint(_START), 0)

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.ckpt_path:  # the run may have been killed between the two files
            self._settle(trainer)

    def _settle(self, trainer: Trainer) -> None:
        """Copies the last or the first checkpoint if it is the best, and stops training if due."""
        names = {0: _START, self._recorder.last_epoch: "last"}
        if trainer.is_global_zero and self.best_epoch in names:
            self._folder.keep_as_best(names[self.best_epoch])
        trainer.should_stop |= self.should_stop

    @property
    def staleness(self) -> list[int]:
        """The number of validations since an improvement, at the start and after each one."""
        counts, least = [0], math.inf
        for loss in self._losses.values():
            improves = loss < least - self._optim.min_delta
            counts.append(0 if improves else counts[-1] + 1)
            least = loss if improves else least
        return counts

    @property
    def _losses(self) -> dict[int, float]:
        """The monitored score of each validated epoch after 0."""
        return {
            epoch: scores[self._monitor]
            for epoch, scores in self._recorder.metrics.items()
            if epoch > 0 and self._monitor in scores
        }


class HalveRateOnPlateau(Callback):
    """Halves the scheduled learning rate after every `plateau` validations without improvement.

    It keeps no state, but counts from the recorded metrics, so a resumed run gets the same rates.
    Lightning would step a plateau scheduler only after the checkpoint is saved.
    """

    def __init__(self, checkpoints: Checkpoints, plateau: int, min_lr: float) -> None:
        self._checkpoints, self._plateau, self._min_lr = checkpoints, plateau, min_lr

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        halvings = sum(n > 0 and n % self._plateau == 0 for n in self._checkpoints.staleness)
        for schedule in (each.scheduler for each in trainer.lr_scheduler_configs):
            rates = schedule.get_last_lr()
            for group, rate in zip(schedule.optimizer.param_groups, rates, strict=True):
                group["lr"] = max(rate * 0.5**halvings, min(rate, self._min_lr))


class KeepEpochs(Callback):
    """Saves the weights of the untrained model, and of every so-manyth epoch."""

    def __init__(self, folder: RunFolder, every: int) -> None:
        self._folder, self._every = folder, every

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.global_step == 0 and trainer.is_global_zero:
            self._save(pl_module, 0)

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if (trainer.current_epoch + 1) % self._every == 0 and trainer.is_global_zero:
            self._save(pl_module, trainer.current_epoch + 1)

    def _save(self, task: LightningModule, epoch: int) -> None:
        save_weights(task, self._folder.checkpoint(kept_epoch(epoch)), epoch)


def save_weights(task: LightningModule, file: Path, epoch: int) -> None:
    """Writes a checkpoint that can predict and be measured, but cannot be continued."""
    file.parent.mkdir(exist_ok=True)
    with replacing(file) as draft:
        _write(_weights_checkpoint(task, epoch), draft)


def _weights_checkpoint(task: LightningModule, epoch: int) -> dict[str, Any]:
    """Returns a checkpoint that loads, but has no optimiser to continue with."""
    checkpoint = {
        "epoch": epoch - 1,  # as Lightning counts, which has no number for the untrained model
        "pytorch-lightning_version": lightning.__version__,
        "state_dict": task.state_dict(),
        "hyper_parameters": dict(task.hparams),
    }
    task.on_save_checkpoint(checkpoint)
    return checkpoint


def _write(checkpoint: dict[str, Any], file: Path) -> None:
    with file.open("wb") as stream:  # given a name, torch would hide why a write has failed
        torch.save(checkpoint, stream)

"""Builds the Lightning Trainer of a run, with its checkpoints and early stopping."""

from collections.abc import Mapping, Sequence
from inspect import signature
from typing import Any

import torch
from lightning import Callback, LightningModule, Trainer
from lightning.fabric.plugins.environments.lightning import LightningEnvironment
from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.pytorch.callbacks import EarlyStopping, ModelCheckpoint
from torch import Tensor

from tsrep.data.sampling import epoch_seed
from tsrep.errors import UsageError, unknown
from tsrep.folder import RunFolder
from tsrep.runs.schema import RunConfig
from tsrep.tasks.base import Task

# The run sets the first of these itself, and the others would break its record.
_RESERVED = {
    *("callbacks", "logger", "plugins", "default_root_dir", "enable_checkpointing"),
    *("barebones", "fast_dev_run", "overfit_batches", "val_check_interval", "num_nodes"),
}


def build_trainer(
    config: RunConfig, task: Task, folder: RunFolder, callbacks: Sequence[Callback]
) -> Trainer:
    _check_settings(config.trainer)
    validates = config.trainer.get("limit_val_batches") != 0
    own: list[Callback] = [
        ReseedEveryEpoch(config.seed),
        FiniteCheckpoint(folder, "best", task.monitor if validates else None, task.monitor_mode),
        # A monitored checkpoint's `save_last` goes stale once the metric stops improving.
        FiniteCheckpoint(folder, "last"),
    ]
    if validates:
        patience = config.optim.patience
        own.append(EarlyStopping(task.monitor, mode=task.monitor_mode, patience=patience))

    defaults: dict[str, Any] = {
        "accelerator": "cuda" if torch.cuda.is_available() else "cpu",  # Apple's has no float64
        "devices": 1,
        "num_sanity_val_steps": 0,  # the untrained model is validated in full
        "enable_model_summary": False,
    }
    settings: dict[str, Any] = {**defaults, **config.trainer, "enable_progress_bar": False}
    try:
        trainer = Trainer(
            **settings,
            callbacks=[*callbacks, *own],
            logger=False,
            default_root_dir=folder.path,
            plugins=[LightningEnvironment()],  # one process, even inside a Slurm job
        )
    except (MisconfigurationException, TypeError, ValueError) as error:
        raise UsageError(f"Bad trainer setting: {error}") from error
    if trainer.num_devices > 1:
        raise UsageError("A run uses one device. Choose it with trainer.devices=[INDEX].")
    return trainer


class ReseedEveryEpoch(Callback):
    """Makes an epoch's dropout depend on the seed and the epoch alone."""

    def __init__(self, seed: int) -> None:
        self.seed = seed

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        torch.manual_seed(epoch_seed(self.seed, trainer.current_epoch))


class FiniteCheckpoint(ModelCheckpoint):
    """One file under a fixed name. Lightning would take a first score of NaN as the best."""

    def __init__(
        self, folder: RunFolder, name: str, monitor: str | None = None, mode: str = "min"
    ) -> None:
        self.name = name
        super().__init__(
            folder.checkpoint(name).parent,
            name,
            monitor=monitor,
            mode=mode,
            enable_version_counter=False,
            save_on_train_epoch_end=None if monitor else True,
        )

    @property
    def state_key(self) -> str:
        return f"checkpoint/{self.name}"

    def check_monitor_top_k(self, trainer: Trainer, current: Tensor | None = None) -> bool:
        finite = current is not None and bool(current.isfinite())
        return finite and super().check_monitor_top_k(trainer, current)


def _check_settings(settings: Mapping[str, Any]) -> None:
    allowed = sorted(signature(Trainer).parameters.keys() - _RESERVED)
    for key in settings:
        if key in _RESERVED:
            raise UsageError(f"trainer.{key} cannot be set in a run.")
        if key not in allowed:
            raise unknown("key", f"trainer.{key}", (f"trainer.{name}" for name in allowed))
    for key in ("max_epochs", "max_steps", "limit_train_batches", "limit_test_batches"):
        if settings.get(key) == 0:
            raise UsageError(f"trainer.{key} must not be 0.")
    for key in ("max_epochs", "max_steps"):
        if not isinstance(settings.get(key), int | None):
            raise UsageError(f"trainer.{key} must be a whole number, not {settings[key]!r}.")

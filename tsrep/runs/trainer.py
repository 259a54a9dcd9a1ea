"""Builds the Lightning Trainer of a run."""

import logging
import signal
import threading
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from inspect import signature
from typing import Any

from lightning import Callback, LightningModule, Trainer
from lightning.fabric.utilities.exceptions import MisconfigurationException

from tsrep.config.schema import RunConfig
from tsrep.data.sampling import epoch_seed, seed_all
from tsrep.errors import UsageError, check_choice
from tsrep.folder import RunFolder
from tsrep.runs.ddp import OwnProcesses
from tsrep.runs.devices import default_accelerator

# The run sets the first of these itself, and the others would break its record.
_RESERVED = {
    *("callbacks", "logger", "plugins", "default_root_dir", "enable_checkpointing"),
    *("barebones", "fast_dev_run", "overfit_batches", "val_check_interval", "num_nodes"),
    *("strategy", "use_distributed_sampler"),
}


def build_trainer(
    config: RunConfig,
    folder: RunFolder,
    callbacks: Sequence[Callback],
    rank: int,
    *,
    validates: bool,
) -> Trainer:
    """Checks `trainer.*`, and returns a Trainer with these callbacks for one rank of the run."""
    _check_settings(config.trainer)
    settings: dict[str, Any] = {
        "devices": 1,
        "num_sanity_val_steps": 0,  # the untrained model is validated in full
        "enable_model_summary": False,
    }
    settings |= config.trainer | {"enable_progress_bar": False}  # the run draws its own bar
    if settings.get("accelerator") in (None, "auto"):
        settings["accelerator"] = default_accelerator()
    if not validates:
        settings["limit_val_batches"] = 0
    try:
        return Trainer(
            **settings,
            callbacks=[KeepSigtermHandler(), *callbacks, ReseedEveryEpoch(config.seed)],
            logger=False,
            default_root_dir=folder.path,
            plugins=[OwnProcesses(rank)],
            use_distributed_sampler=False,  # which would score some windows twice
        )
    except (MisconfigurationException, TypeError, ValueError) as error:
        raise UsageError(f"Bad trainer setting: {error}") from error


class KeepSigtermHandler(Callback):
    """Puts back the SIGTERM handler that Lightning replaces.

    Lightning's own broadcasts to the other ranks, which deadlocks in the middle of a step.
    """

    def __init__(self) -> None:
        self._handler = signal.getsignal(signal.SIGTERM)

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, self._handler)

    on_validation_start = on_test_start = on_train_start


class ReseedEveryEpoch(Callback):
    """Makes an epoch's dropout depend on the seed, the epoch and the rank alone."""

    def __init__(self, seed: int) -> None:
        self.seed = seed

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        seed_all((epoch_seed(self.seed, trainer.current_epoch) + trainer.global_rank) % 2**32)


@contextmanager
def quiet_lightning() -> Iterator[None]:
    """Hides Lightning's banners, and those of its warnings that do not apply to a run."""
    logger = logging.getLogger("lightning.pytorch")
    level = logger.level
    logger.setLevel(logging.WARNING)
    try:
        with warnings.catch_warnings():
            for message in (
                ".*does not have many workers",  # batches are gathered from one tensor
                ".*`srun` command is available",  # a run is one task, even in a Slurm job
                ".*LeafSpec",  # a deprecation inside Lightning
                ".*returned `None`",  # a baseline has no optimiser and no loss to follow
                ".*in eval mode at the start",  # a frozen encoder
                ".*have no `validation_step`",  # a task may be judged by its training loss
            ):
                warnings.filterwarnings("ignore", message)
            yield
    finally:
        logger.setLevel(level)


def _check_settings(settings: Mapping[str, Any]) -> None:
    allowed = [f"trainer.{key}" for key in sorted(signature(Trainer).parameters.keys() - _RESERVED)]
    for key in settings:
        if key in _RESERVED:
            raise UsageError(f"trainer.{key} cannot be set in a run.")
        check_choice("key", f"trainer.{key}", allowed)
    for key in ("max_steps", "limit_train_batches", "limit_test_batches"):
        if settings.get(key) == 0:
            raise UsageError(f"trainer.{key} must not be 0.")
    for key in ("max_epochs", "max_steps"):
        if not isinstance(settings.get(key), int | None):
            raise UsageError(f"trainer.{key} must be a whole number, not {settings[key]!r}.")

"""Fits a task from its start or from its last checkpoint, and tests the best."""

from dataclasses import replace
from typing import Any

from lightning import Callback
from rich.console import Console

from tsrep.columns import PROFILES
from tsrep.config.schema import RunConfig
from tsrep.data.base import TaskData
from tsrep.errors import UsageError
from tsrep.folder import RunFolder
from tsrep.probing.callback import GeometryCallback
from tsrep.registry import PRETRAINED
from tsrep.runs.build import geometry_arguments
from tsrep.runs.checkpoints import Checkpoints, HalveRateOnPlateau, KeepEpochs, read_checkpoint
from tsrep.runs.progress import ProgressBar, RunProgress
from tsrep.runs.recorder import Recorder
from tsrep.runs.tracking import Tracker
from tsrep.runs.trainer import build_trainer
from tsrep.tasks.base import Task


class Training:
    """Holds a run's Trainer and callbacks. Building one checks the settings and writes nothing."""

    def __init__(
        self,
        config: RunConfig,
        task: Task,
        data: TaskData,
        folder: RunFolder,
        console: Console,
        rank: int = 0,
    ) -> None:
        self.task, self.data, self._folder = task, data, folder
        self._bar = ProgressBar(console, enabled=config.trainer.get("enable_progress_bar", True))
        is_pretrained = bool(config.init) or config.model["name"] in PRETRAINED
        self._keeps_start = task.may_keep_start(is_pretrained) and not task.keeps_last
        self._geometry = None
        if config.geometry.enabled and rank == 0:
            arguments = geometry_arguments(config, task, data)
            self._geometry = GeometryCallback(
                **arguments, every=config.geometry.every, with_input=True
            )
            self._geometry.progress = self._bar.measuring
        self.recorder = Recorder(folder, self._geometry)
        self.checkpoints = Checkpoints(folder, task, self.recorder, config.optim)
        # Lightning calls them in this order, and each needs the work of those before it:
        # 1. GeometryCallback measures the epoch.
        # 2. Recorder collects the epoch's scores, and publishes them with those measurements.
        # 3. RunProgress prints the recorded scores.
        # 4. Checkpoints judges the epoch by them, and saves the states of 1 and 2 with the weights.
        # HalveRateOnPlateau may stand anywhere, since it reads only the scores of earlier epochs.
        callbacks: list[Callback] = [self._geometry] if self._geometry else []
        if config.keep_epochs:  # before Checkpoints, or a kill could leave an epoch without it
            callbacks.append(KeepEpochs(folder, config.geometry.every))
        callbacks += [self.recorder, RunProgress(self._bar, self.recorder), self.checkpoints]
        if plateau := config.optim.plateau:
            callbacks.append(HalveRateOnPlateau(self.checkpoints, plateau, config.optim.min_lr))
        config = replace(config, trainer=task.trainer_defaults | config.trainer)
        self.trainer = build_trainer(config, folder, callbacks, rank, validates=data.validates)
        self.checkpoints.is_zero_shot = self.trainer.max_epochs == 0
        if self.trainer.num_devices > 1 and not list(task.parameters()):
            raise UsageError(f"{config.model_label} has no weights to train on several devices.")
        data.share_among(self.trainer.num_devices, rank)
        self.device = self.trainer.strategy.root_device

    def fit(self, tracker: Tracker | None) -> dict[str, Any]:
        """Trains from the start or the last checkpoint, and returns entries for summary.json."""
        recorder = self.recorder
        recorder.tracker = tracker
        recorder.start_clock()
        with self._bar:
            if self.checkpoints.is_zero_shot:
                self._measure_untrained()
            else:
                self._train()

        measuring = self._geometry.seconds if self._geometry else 0.0
        summary = {
            "status": "diverged" if recorder.diverged else "finished",
            "epochs": recorder.last_epoch,
            "seconds/train": recorder.seconds - measuring,
            "seconds/geometry": measuring,
        }
        if (best := self.checkpoints.best_epoch) is not None:
            scores = recorder.metrics[best].items()
            summary |= {"best_epoch": best} | {key: x for key, x in scores if "val/" in key}
            if self._geometry:  # W&B's own summary would hold the last epoch's
                last_layer = self._geometry.history.query(f"epoch == {best}").iloc[-1]
                summary |= {f"last_layer/{name}": float(last_layer[name]) for name in PROFILES}
        return summary

    def _train(self) -> None:
        trainer, data, last = self.trainer, self.data, self._folder.checkpoint("last")
        if data.validates and not last.exists():
            trainer.validate(self.task, datamodule=data, verbose=False)
            if self._keeps_start and trainer.is_global_zero:
                self.checkpoints.keep_start(self.task)
            trainer.strategy.barrier()  # every rank looks for that file
        start = last if last.exists() else None
        trainer.fit(self.task, datamodule=data, ckpt_path=start, weights_only=True)
        if not self.recorder.ended:  # with no epoch left to run, Lightning skips these
            self.task.to(self.device)
            for callback in filter(None, [self._geometry, self.recorder]):
                callback.on_train_end(trainer, self.task)

    def _measure_untrained(self) -> None:
        """Validates, measures and saves the weights that the run starts with."""
        trainer = self.trainer
        if self._folder.checkpoint("last").exists():  # it was stopped in its test
            self.task.load_state_dict(read_checkpoint(self._folder, "last")["state_dict"])
        if self.data.validates:
            trainer.validate(self.task, datamodule=self.data, verbose=False)
        trainer.fit(self.task, datamodule=self.data)  # which only sets the Trainer up
        self.task.to(self.device)
        if self._geometry:
            self._geometry.on_train_start(trainer, self.task)
        if trainer.is_global_zero:
            self.checkpoints.save_untrained(
                self.task, filter(None, [self._geometry, self.recorder])
            )
        self.recorder.on_train_end(trainer, self.task)

    def test(self) -> dict[str, float]:
        """Loads the best weights into the task, and returns their test scores.

        There are none if the data has no test split, or if the run diverged at once.
        """
        if self.checkpoints.best_epoch is None:
            return {}
        self.trainer.strategy.barrier()  # the first rank writes the checkpoint
        self.task.load_state_dict(read_checkpoint(self._folder, "best")["state_dict"])
        if not self.data.tests:
            return {}
        with self._bar:
            [scores] = self.trainer.test(self.task, datamodule=self.data, verbose=False)
        return dict(scores)

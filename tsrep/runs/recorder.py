"""Writes each epoch's results to the run folder, and then to W&B."""

import math
import time
from typing import TYPE_CHECKING, Any

import pandas as pd
from lightning import Callback, LightningModule, Trainer

from tsrep.columns import geometry_table
from tsrep.folder import RunFolder
from tsrep.probing.callback import GeometryCallback

if TYPE_CHECKING:  # importing W&B would slow every command that only reads a checkpoint
    from tsrep.runs.tracking import Tracker


class Recorder(Callback):
    """Collects each epoch's scores, and writes them and the geometry to the folder and W&B.

    Its `epoch` counts completed epochs. An epoch is published only once its checkpoint is saved, so
    that none is published twice.
    """

    def __init__(self, folder: RunFolder, geometry: GeometryCallback | None) -> None:
        self.folder, self.geometry = folder, geometry
        self.tracker: Tracker | None = None
        self.metrics: dict[int, dict[str, float]] = {0: {}}
        self.ended = False
        self._published = 0
        self._no_geometry = geometry_table([])
        self._started = time.perf_counter()
        self.earlier_seconds = 0.0
        """The time that the run had spent before this process resumed it."""

    @property
    def last_epoch(self) -> int:
        """The latest epoch that has been recorded, or 0 before training."""
        return max(self.metrics)

    @property
    def diverged(self) -> bool:
        """Whether the latest epoch has a loss or a score that is not finite."""
        return not self.is_finite(self.last_epoch)

    def is_finite(self, epoch: int) -> bool:
        """Returns whether all of an epoch's recorded values are finite."""
        return all(map(math.isfinite, self.metrics[epoch].values()))

    @property
    def seconds(self) -> float:
        """The time spent fitting so far, including that before the run was resumed."""
        return self.earlier_seconds + time.perf_counter() - self._started

    def start_clock(self) -> None:
        """Starts counting this process's time from now."""
        self._started = time.perf_counter()

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if not trainer.sanity_checking:
            self._collect(trainer, trainer.current_epoch + 1 if trainer.global_step else 0, "val/")

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.is_global_zero:
            self._publish(since=self._published)

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._collect(trainer, trainer.current_epoch + 1, "train/")

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.is_global_zero:
            self._publish(since=0)  # the best and last epochs have just been completed
        self.ended = True

    def state_dict(self) -> dict[str, Any]:
        return {"metrics": self.metrics, "seconds": self.seconds}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.metrics, self.earlier_seconds = state_dict["metrics"], state_dict["seconds"]

    def _collect(self, trainer: Trainer, epoch: int, prefix: str) -> None:
        logged = trainer.callback_metrics.items()
        self.metrics.setdefault(epoch, {}).update(
            {name: float(value) for name, value in logged if name.startswith(prefix)}
        )

    def _publish(self, since: int) -> None:
        """Rewrites the folder's tables in full, and sends W&B the epochs from `since` on."""
        table = pd.DataFrame([{"epoch": epoch} | row for epoch, row in self.metrics.items()])
        columns = sorted(table.columns, key=lambda name: name.split("/")[0])
        self.folder.write_table("metrics", table[columns])
        geometry = inputs = self._no_geometry
        if self.geometry:
            geometry, inputs = self.geometry.history, self.geometry.input_row
            self.folder.write_geometry(geometry, self.geometry.histograms)
            self.folder.write_input(inputs)
            if since == 0:  # they change only at the start and the end
                self.folder.write_pictures(self.geometry.pictures)
        self._published = self.last_epoch + 1
        if self.tracker:
            recent = {epoch: row for epoch, row in self.metrics.items() if epoch >= since}
            self.tracker.log_epochs(recent, geometry, inputs)

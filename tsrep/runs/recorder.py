"""Writes each epoch's results to the run folder, and then to W&B."""

import math

import pandas as pd
from lightning import Callback, LightningModule, Trainer

from tsrep.folder import RunFolder, geometry_scalars
from tsrep.probing.callback import GeometryCallback
from tsrep.runs.tracking import Tracker


class Recorder(Callback):
    """Must follow the GeometryCallback. Its `epoch` counts completed epochs."""

    def __init__(self, folder: RunFolder, geometry: GeometryCallback | None) -> None:
        self.folder, self.geometry = folder, geometry
        self.tracker: Tracker | None = None
        self.metrics: dict[int, dict[str, float]] = {}

    @property
    def last_epoch(self) -> int:
        return max(self.metrics)

    @property
    def diverged(self) -> bool:
        return not all(map(math.isfinite, self.metrics[self.last_epoch].values()))

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if not trainer.sanity_checking:
            self._collect(trainer, trainer.current_epoch + 1 if trainer.global_step else 0, "val/")

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.metrics.setdefault(0, {})
        self._publish([0])

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._collect(trainer, trainer.current_epoch + 1, "train/")
        self._publish([self.last_epoch])

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._publish(sorted(self.metrics))  # the best and last epochs have just been completed

    def _collect(self, trainer: Trainer, epoch: int, prefix: str) -> None:
        logged = trainer.callback_metrics.items()
        self.metrics.setdefault(epoch, {}).update(
            {name: float(value) for name, value in logged if name.startswith(prefix)}
        )

    def _publish(self, epochs: list[int]) -> None:
        table = pd.DataFrame([{"epoch": epoch} | row for epoch, row in self.metrics.items()])
        self.folder.write_metrics(table[sorted(table.columns, key=lambda name: name.split("/")[0])])
        scalars = {epoch: dict(self.metrics[epoch]) for epoch in epochs}
        measured = None
        if self.geometry:
            history = self.geometry.history
            self.folder.write_geometry(history, self.geometry.histograms)
            for epoch in set(epochs) & set(history["epoch"]):
                scalars[epoch] |= geometry_scalars(history[history["epoch"] == epoch])
                measured = history
        if self.tracker:
            for epoch in epochs:
                self.tracker.log(epoch, scalars[epoch])
            if measured is not None:
                self.tracker.log_profiles(measured)

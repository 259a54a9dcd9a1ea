"""One progress bar for training, validating, measuring and testing."""

from typing import Any

from lightning import Callback, LightningModule, Trainer
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from tsrep.runs.recorder import Recorder


class RunProgress(Callback):
    """The bar shows only on a terminal; each epoch also leaves a line. Must follow the Recorder."""

    def __init__(self, console: Console, recorder: Recorder, *, bar: bool) -> None:
        self._console, self._recorder = console, recorder
        self.bar = Progress(
            TextColumn("{task.description}"),
            BarColumn(),
            MofNCompleteColumn(),
            TimeRemainingColumn(),
            console=console,
            transient=True,
            disable=not (bar and console.is_terminal),
        )
        self._task = self.bar.add_task("starting")

    def measuring(self, done: int, total: int) -> None:
        if done == 0:
            self._begin("measuring geometry", total)
        self.bar.update(self._task, completed=done, total=total)

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._begin(f"training epoch {trainer.current_epoch + 1}", trainer.num_training_batches)

    def on_validation_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._begin("validating", sum(trainer.num_val_batches))

    def on_test_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._begin("testing", sum(trainer.num_test_batches))

    def _advance(self, *_arguments: Any, **_options: Any) -> None:
        self.bar.advance(self._task)

    on_train_batch_end = on_validation_batch_end = on_test_batch_end = _advance

    def _print_epoch(self, trainer: Trainer, pl_module: LightningModule) -> None:
        epoch = self._recorder.last_epoch
        scores = [f"{name} {value:.4f}" for name, value in self._recorder.metrics[epoch].items()]
        self._console.print("  ".join([f"epoch {epoch}", *scores]))

    on_train_start = on_train_epoch_end = _print_epoch

    def _begin(self, description: str, total: float) -> None:
        self.bar.reset(self._task, description=description, total=total)

"""One progress bar for training, validating, measuring and testing."""

import time
from importlib import import_module
from typing import Any

from lightning import Callback, LightningModule, Trainer
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from tsrep.runs.recorder import Recorder

_NOTEBOOK_SECONDS = 0.25


class ProgressBar(Progress):
    """A bar that shows on a terminal, or as a line of text in a notebook, and then disappears."""

    def __init__(self, console: Console, *, enabled: bool = True) -> None:
        super().__init__(
            TextColumn("{task.description}"),
            BarColumn(),
            MofNCompleteColumn(),
            TimeRemainingColumn(),
            console=console,
            transient=True,
            disable=not (enabled and console.is_terminal) or Console().is_jupyter,
        )
        self._in_notebook = enabled and not console.quiet and Console().is_jupyter
        self._line: Any = None
        self._shown_at = 0.0
        self._task = self.add_task("starting")

    def stop(self) -> None:
        super().stop()
        if self._line:
            self._line.update({"text/plain": ""}, raw=True)
            self._line = None

    def begin(self, description: str, total: float) -> None:
        """Restarts the bar for a new phase of `total` steps."""
        self.reset(self._task, description=description, total=total)
        self._show_in_notebook()

    def step(self) -> None:
        """Advances the bar by one step."""
        self.advance(self._task)
        self._show_in_notebook()

    def measuring(self, done: int, total: int) -> None:
        """Shows how far a measurement of geometry has come."""
        if done == 0:
            self.begin("measuring geometry", total)
        self.update(self._task, completed=done, total=total)
        self._show_in_notebook()

    def _show_in_notebook(self) -> None:
        """Updates a line of text in a notebook, where rich's own bar would need ipywidgets."""
        if not self._in_notebook or time.monotonic() - self._shown_at < _NOTEBOOK_SECONDS:
            return
        [task], self._shown_at = self.tasks, time.monotonic()
        text = {"text/plain": f"{task.description}: {task.completed:,.0f} of {task.total:,.0f}"}
        if not self._line:
            self._line = import_module("IPython.display").display(text, raw=True, display_id=True)
        self._line.update(text, raw=True)


class RunProgress(Callback):
    """Drives the bar, and prints each epoch's scores, or every tenth if they are many and short."""

    def __init__(self, bar: ProgressBar, recorder: Recorder) -> None:
        self._bar, self._recorder = bar, recorder

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._bar.begin(f"training epoch {trainer.current_epoch + 1}", trainer.num_training_batches)

    def on_validation_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._bar.begin("validating", sum(trainer.num_val_batches))

    def on_test_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._bar.begin("testing", sum(trainer.num_test_batches))

    def _advance(self, *_arguments: Any, **_options: Any) -> None:
        self._bar.step()

    on_train_batch_end = on_validation_batch_end = on_test_batch_end = _advance

    def _print_epoch(self, trainer: Trainer, pl_module: LightningModule) -> None:
        epoch = self._recorder.last_epoch
        many_and_short = (trainer.max_epochs or 0) > 30 and trainer.num_training_batches < 50
        if many_and_short and epoch % 10:
            return
        scores = [f"{name} {value:.4f}" for name, value in self._recorder.metrics[epoch].items()]
        if scores:
            self._bar.console.print("  ".join([f"epoch {epoch}", *scores]))

    on_train_start = on_train_epoch_end = _print_epoch

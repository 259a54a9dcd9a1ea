"""Gets windows from neuralforecast, whose batches are whole series that each step cuts up."""

from collections.abc import Iterable, Iterator
from itertools import tee
from typing import Any

import torch
from lightning import LightningModule
from torch import Tensor, nn

# Few from each step, so that a large panel's windows come from many of its series.
_MOST_WINDOWS = 256
_USUAL_WINDOWS = 1024


class _Cut(BaseException):
    """Stops a step once it has cut its windows. No handler of the step's catches it."""


def is_neuralforecast(module: nn.Module) -> bool:
    """Returns whether the module is one of neuralforecast's models, or derives from one."""
    return any(base.__module__.startswith("neuralforecast.") for base in type(module).__mro__)


def windows_per_step(module: Any) -> int:
    """Returns how many windows a training step takes."""
    return module.windows_batch_size or _USUAL_WINDOWS


def distinct_windows(module: LightningModule, series: Iterable[Any]) -> Iterator[dict[str, Any]]:
    """Yields batches for the model's `forward`, scaled and drawn as in training.

    A step draws with replacement, so repeats are left out. The batches of `series` are gone
    through again until they give nothing new.
    """
    seen: set[int] = set()
    while True:
        before = len(seen)
        this_round, series = tee(series)
        for batch in this_round:
            windows = _cut(module, batch)
            new: list[int] = []
            for row, values in enumerate(windows["insample_y"].float().numpy(force=True)):
                if len(new) < _MOST_WINDOWS and (key := hash(values.tobytes())) not in seen:
                    seen.add(key)
                    new.append(row)
            if new:
                yield _rows_of(windows, torch.tensor(new), bool(module.MULTIVARIATE))
        if len(seen) == before:
            return


def _cut(module: LightningModule, batch: Any) -> dict[str, Any]:
    """Returns what a training step on these series would give the model."""

    def stop(_module: nn.Module, arguments: tuple[Any, ...]) -> None:
        raise _Cut(arguments[0])

    try:
        with module.register_forward_pre_hook(stop, prepend=True):
            module.training_step(batch, 0)
    except _Cut as cut:
        return cut.args[0]
    raise RuntimeError("training_step did not call the model. Give batches= and forward=.")


def _rows_of(windows: dict[str, Any], rows: Tensor, is_multivariate: bool) -> dict[str, Any]:
    # A multivariate model's static features have a row for each series, and not each window.
    shared = ["stat_exog"] if is_multivariate else []
    return {
        name: value[rows] if isinstance(value, Tensor) and name not in shared else value
        for name, value in windows.items()
    }

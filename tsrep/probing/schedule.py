"""Spaces a fit's measurements by the work that lies between them.

Work is counted from shapes, in multiply-adds, and never timed. A repeated fit is therefore
measured at the same steps, on any machine.
"""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from torch import nn

from tsrep.probing.layers import hookable
from tsrep.probing.outputs import first_tensor
from tsrep.probing.rows import Row

FEW_EPOCHS = 10
"""A fit that is limited to this many epochs has each of them measured."""

_TRAINING_PER_MEASUREMENT = 4
_PASSES_PER_STEP = 3  # the backward pass costs twice the forward
# What is not a product of matrices, as the multiply-adds that a CPU does in the same time.
_PER_STEP = 5e7
_PER_OUTPUT_VALUE = 50
_PER_LAYER = 1e10
_PER_CLOUD_VALUE = 3000


@dataclass
class Budget:
    """Says when training has done enough work to pay for another measurement."""

    measurement: float = 0.0
    """The work of one measurement."""
    window: float = 0.0
    """The work of one window's forward pass."""
    trained: float = 0.0
    """The work of training since the last measurement."""

    @property
    def is_due(self) -> bool:
        """Whether another measurement would stay within its share."""
        return self.trained >= _TRAINING_PER_MEASUREMENT * self.measurement

    def add_step(self, windows: int) -> None:
        """Counts a training step on this many windows."""
        self.trained += _PER_STEP + _PASSES_PER_STEP * windows * self.window

    @classmethod
    def after(cls, forward: float, rows: Iterable[Row]) -> "Budget":
        """Returns the budget that follows a measurement with this `forward_work` and these rows."""
        read = [row for row in rows if row["points"]]
        estimates = sum(_PER_LAYER + _PER_CLOUD_VALUE * r["points"] * r["width"] for r in read)
        return cls(forward + estimates, forward / max((r["windows"] for r in read), default=1))


@contextmanager
def forward_work(model: nn.Module) -> Iterator[list[float]]:
    """Yields a list that gets the work of each of the model's modules as it runs."""
    work: list[float] = []

    def count(module: nn.Module, _inputs: Any, output: Any) -> None:
        matrices = [each for each in module.parameters(recurse=False) if each.ndim > 1]
        if (tensor := first_tensor(output)) is not None and (matrices or not module._modules):
            fan_in = sum(matrix.shape[1:].numel() for matrix in matrices)
            work.append(tensor.numel() * (_PER_OUTPUT_VALUE + fan_in))

    with ExitStack() as hooks:
        for module in hookable(model):
            hooks.enter_context(module.register_forward_hook(count))
        yield work

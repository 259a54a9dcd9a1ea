"""Finds whose rows are whose, in a layer that has several rows on its batch axis for each window.

Folding channels into the batch usually keeps a window's rows together. Joining two views of a batch
stacks whole copies of it. Their shapes are the same, but moving the windows tells them apart.
"""

from dataclasses import replace
from typing import Any

import torch
from lightning_utilities.core.apply_func import apply_to_collection
from torch import Tensor

from tsrep.probing.outputs import Output, unstacked

_CLEARLY_NEARER = 0.8


def rolled(batch: Any, windows: int, axis: int) -> Any:
    """Returns the batch with each window moved on by one place along this axis."""

    def roll(tensor: Tensor) -> Tensor:
        # Beside a time-first input, lengths and masks still have their windows first.
        fitting = [each for each in (axis, 0) if tensor.shape[each : each + 1] == (windows,)]
        return tensor.roll(1, fitting[0]) if fitting else tensor

    return apply_to_collection(batch, Tensor, roll, allow_frozen=True)


def is_stacked(output: Output, moved: Output | str | None, windows: int) -> bool | None:
    """Returns whether the rows are stacked copies of the batch, or None if no order fits.

    `moved` is the output for the `rolled` batch. If that shows nothing, the usual order holds.
    """
    if not isinstance(moved, Output) or moved.values.shape != output.values.shape:
        return False
    before, after = (each.values.float().nan_to_num() for each in (output, moved))
    if torch.allclose(before, after):
        return False

    def misfit(copies: int) -> float:
        first, second = (unstacked(each, copies).reshape(windows, -1) for each in (before, after))
        return float((first.roll(1, 0) - second).norm())

    together, stacked = misfit(1), misfit(len(before) // windows)
    if min(together, stacked) > _CLEARLY_NEARER * max(together, stacked):
        return None
    return stacked < together


def in_window_order(output: Output, windows: int, stacked: bool | None) -> Output:
    """Returns the output with each window's rows together."""
    if not stacked:
        return replace(output, follows_windows=stacked is not None)
    copies, real = len(output.values) // windows, output.real
    if real is not None:
        real = unstacked(real.view(len(output.values), -1), copies).flatten()
    return replace(output, values=unstacked(output.values, copies), real=real, stacked=copies)

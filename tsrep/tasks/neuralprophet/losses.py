"""The loss of a forecast with quantiles, for each target."""

from collections.abc import Callable, Sequence
from functools import partial
from inspect import signature
from typing import Any, TypeAlias

import torch
import torch.nn.functional as F
from torch import Tensor

from tsrep.errors import UsageError, unknown
from tsrep.tasks.metrics import pinball_losses
from tsrep.utils.importing import import_code

# (prediction, target) -> a loss for each element.
Loss: TypeAlias = Callable[[Tensor, Tensor], Tensor]

SQUARED = partial(F.mse_loss, reduction="none")
HUBER = partial(F.smooth_l1_loss, beta=0.3, reduction="none")
_LOSSES: dict[str, Loss] = {
    "huber": HUBER,
    "mae": partial(F.l1_loss, reduction="none"),
    "mse": SQUARED,
}


def loss_named(name: str) -> Loss:
    """Returns a built-in loss, or the user's function or class: `FILE.py:name` or `module:name`."""
    if name in _LOSSES:
        return _LOSSES[name]
    where, _, attribute = name.rpartition(":")
    loss: Any = getattr(import_code(where, "model.loss"), attribute, None) if where else None
    if not callable(loss):
        raise unknown("model.loss", name, [*_LOSSES, "FILE.py:function", "module:Class"])
    if isinstance(loss, type):
        loss = loss(reduction="none") if "reduction" in signature(loss).parameters else loss()
    if getattr(loss(torch.zeros(2, 3), torch.ones(2, 3)), "shape", None) != (2, 3):
        raise UsageError(f"{name}(prediction, target) must return a loss for each element.")
    return loss


def forecast_loss(base: Loss, forecast: Tensor, target: Tensor, levels: Sequence[float]) -> Tensor:
    """Returns `base` for the median, which comes first, plus each other level's pinball loss."""
    loss = base(forecast[..., 0], target)
    if len(levels) > 1:
        loss = loss + pinball_losses(forecast[..., 1:], target, levels[1:]).sum(-1)
    return loss


def recency_weights(time: Tensor, ratio: float) -> Tensor:
    """Returns weights that rise along half a cosine, from 1 / ratio at time 0 to 1 at time 1."""
    return (1 + (ratio - 1) * (1 - (torch.pi * time.clamp(0, 1)).cos()) / 2) / ratio

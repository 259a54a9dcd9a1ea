"""Spreads a mask of observed input values over a layer's tokens."""

import torch
import torch.nn.functional as F
from torch import Tensor


def real_tokens(observed: Tensor, steps: torch.Size) -> Tensor | None:
    """Marks which of a layer's `steps` show data, from a (batch, time[, channel]) mask.

    A window's unobserved start and end are padding, and what is unobserved between them is missing.
    A patch is left out if it touches padding, or is mostly missing.
    """
    observed = (observed[..., None] if observed.ndim == 2 else observed).mT > 0
    size, channels, length = observed.shape
    if len(steps) == 1 or steps[0] % size or observed.all():
        return None
    shape = tuple(n for n in (steps[0] // size, *steps[1:]) if n > 1)
    if shape == (length,):
        return observed.any(1).reshape(steps)
    if shape == (channels,):
        return observed.any(2).reshape(steps)

    inside = (observed.cumsum(2) > 0) & (observed.flip(2).cumsum(2) > 0).flip(2)
    if len(shape) == 2 and channels in shape:
        tokens = shape[1] if shape[0] == channels else shape[0]
        real = _patches(observed, inside, tokens)
        return (real if shape[0] == channels else real.mT).reshape(steps)
    if len(steps) == 3 and channels == 1 and len(shape) == 1:
        return _patches(observed, inside, shape[0]).reshape(steps)
    # These tokens may be patches or a forecast. Either way, a window without padding is real.
    whole = inside.any(1).all(1)
    return whole.repeat_interleave(steps.numel() // size).view(steps)


def _patches(observed: Tensor, inside: Tensor, count: int) -> Tensor:
    """Marks the real ones among `count` patches, which are taken to divide the window evenly."""
    is_padded = F.adaptive_max_pool1d((~inside).float(), count) > 0
    return ~is_padded & (F.adaptive_avg_pool1d(observed.float(), count) > 0.5)

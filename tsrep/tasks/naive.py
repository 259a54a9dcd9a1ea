"""Interpolates separate series, and says how far such a naive guess tends to be off."""

import torch
from torch import Tensor


def interpolation(values: Tensor, shown: Tensor) -> Tensor:
    """Fills (batch, steps, channels) linearly between the values that are `shown`.

    Beyond a channel's first and last such value it stays level. A channel without any is 0.
    """
    count = values.shape[1]
    steps = torch.arange(count, device=values.device)[:, None]
    before = steps.where(shown, -1).cummax(1).values
    after = steps.where(shown, count).flip(1).cummin(1).values.flip(1)
    before, after = before.where(before >= 0, after), after.where(after < count, before)
    left, right = (values.gather(1, each.clamp(0, count - 1)) for each in (before, after))
    shares = ((steps - before) / (after - before).clamp(min=1)).to(values.dtype)
    return (left + shares * (right - left)).where(shown.any(1, keepdim=True), 0)


def step_size(values: Tensor, real: Tensor) -> Tensor:
    """Returns the root mean square change from one step to the next, as (batch, channels)."""
    pairs = real[:, 1:, None]
    return ((values.diff(dim=1).square() * pairs).sum(1) / pairs.sum(1).clamp(min=1)).sqrt()

"""Reduces padded series to a row each."""

import torch
from torch import Tensor


def last_step(values: Tensor, real: Tensor) -> Tensor:
    """Returns each series' last `real` step of (batch, steps, features)."""
    return values[torch.arange(len(real), device=real.device), real.sum(1) - 1]


def pooled(encoded: Tensor, real: Tensor) -> Tensor:
    """Returns the mean and the maximum of (…, steps, features) over the `real` steps."""
    real = real[..., None]
    mean = encoded.where(real, 0).sum(-2) / real.sum(-2)
    return torch.cat([mean, encoded.where(real, -torch.inf).amax(-2)], dim=-1)

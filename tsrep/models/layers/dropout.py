"""Dropout that does not take a quarter of a training step on the CPU."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

_LEAST_DENSE_RATE = 0.1
_LEVELS = 2**16


class Dropout(nn.Dropout):
    """Dropout that draws far fewer random bits than torch's, which takes 64 for each element."""

    def forward(self, input: Tensor) -> Tensor:
        if not (self.training and input.is_cpu and 0 < self.p < 1):
            return super().forward(input)
        if self.p >= _LEAST_DENSE_RATE:
            return input * _scaled_mask(input, self.p)
        places = dropped_places(input.numel(), self.p)
        return _Drop.apply(input.contiguous(), places, 1 / (1 - self.p), self.inplace)


def _scaled_mask(like: Tensor, rate: float) -> Tensor:
    """Draws 0 or 1 / (1 − rate) for each element, from 16 bits that torch's generator seeds."""
    bits = np.random.SFC64(int(torch.randint(2**62, ()))).random_raw(like.numel() // 4 + 1)
    is_kept = bits.view(np.int16)[: like.numel()] >= int(rate * _LEVELS) - _LEVELS // 2
    # torch converts bytes several times faster than booleans.
    mask = torch.from_numpy(is_kept.view(np.uint8)).view(like.shape).to(like.dtype)
    return mask.div_(1 - rate)


def dropped_places(size: int, rate: float) -> Tensor:
    """Draws the indices to drop. The gaps between them are geometric, by inverse sampling."""
    enough = int(size * rate + 8 * math.sqrt(size * rate) + 16)
    uniform = torch.rand(enough, dtype=torch.float32)
    steps = uniform.neg_().log1p_().div_(math.log1p(-rate)).clamp_(max=size).long()
    places = steps.add_(1).cumsum_(0).sub_(1)
    return places[: torch.searchsorted(places, size)]


class _Drop(torch.autograd.Function):
    """Zeroes the given indices and scales the rest.

    It is its own adjoint, which saves autograd a pass over the gradient.
    """

    @staticmethod
    def forward(context: Any, x: Tensor, places: Tensor, scale: float, in_place: bool) -> Tensor:
        context.arguments = places, scale
        if in_place:
            context.mark_dirty(x)
        scaled = x.mul_(scale) if in_place else x * scale
        scaled.view(-1).index_fill_(0, places, 0)
        return scaled

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        return _Drop.apply(gradient.contiguous(), *context.arguments, False), None, None, None

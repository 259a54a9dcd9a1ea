"""Dropout that does not take a quarter of a training step on the CPU."""

import math
from typing import Any

import torch
from torch import Tensor, nn

_MAX_SPARSE_RATE = 0.6


class Dropout(nn.Dropout):
    """Dropout that draws a random number per dropped element, not per element as torch does."""

    def forward(self, input: Tensor) -> Tensor:
        if not (self.training and input.device.type == "cpu" and 0 < self.p <= _MAX_SPARSE_RATE):
            return super().forward(input)
        places = _dropped_places(input.numel(), self.p)
        return _Drop.apply(input.contiguous(), places, 1 / (1 - self.p), self.inplace)


def _dropped_places(size: int, rate: float) -> Tensor:
    """Draws the indices to drop. The gaps between them are geometric, by inverse sampling."""
    enough = int(size * rate + 8 * math.sqrt(size * rate) + 16)
    steps = torch.rand(enough).neg_().log1p_().div_(math.log1p(-rate)).clamp_(max=size).long()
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

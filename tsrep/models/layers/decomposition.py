"""Splits a sequence into season and trend."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tsrep.models.layers.over_time import MAX_MATRIX_LENGTH, constant
from tsrep.utils.products import along_time


class Decomposition(nn.Module):
    """Splits a sequence into (season, trend).

    The trend is a moving average, padded by repeating the first and last step.
    """

    def __init__(self, window: int) -> None:
        super().__init__()
        self.window = window

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        length = x.shape[1]
        if length <= MAX_MATRIX_LENGTH:
            trend = along_time(_averaging_matrix(length, self.window, x.dtype, x.device), x)
        else:
            trend = _running_average(x, self.window)
        return x - trend, trend


class SeasonNorm(nn.LayerNorm):
    """Layer normalisation that then subtracts the mean over time."""

    def forward(self, input: Tensor) -> Tensor:
        normalised = super().forward(input)
        return normalised - normalised.mean(1, keepdim=True)


@constant
def _averaging_matrix(length: int, window: int, dtype: torch.dtype, device: torch.device) -> Tensor:
    sources = torch.arange(length)[:, None] + torch.arange(window) - window // 2
    counts = F.one_hot(sources.clamp(0, length - 1), length).sum(1)
    return (counts.double() / window).to(device, dtype)


def _running_average(x: Tensor, window: int) -> Tensor:
    # Each step adds the value that enters the window and drops the one that leaves it. The sums
    # stay as small as the average itself, which keeps their rounding small too.
    steps, last = torch.arange(x.shape[1], device=x.device), x.shape[1] - 1
    entering = (steps + (window - 1) // 2).clamp(max=last)
    leaving = (steps - window // 2 - 1).clamp(min=0)
    before_start = (torch.arange(window, device=x.device) - window // 2 - 1).clamp(0, last)
    changes = x.index_select(1, entering) - x.index_select(1, leaving)
    return (x.index_select(1, before_start).sum(1, keepdim=True) + changes.cumsum(1)) / window

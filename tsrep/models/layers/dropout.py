"""Dropout that does not take a quarter of a training step on the CPU."""

import torch
from torch import Tensor, nn

_LEVELS = 2**16


class Dropout(nn.Dropout):
    """torch's CPU generator makes a number per element. This cuts each into four 16-bit ones."""

    def forward(self, input: Tensor) -> Tensor:
        dropped_levels = round(self.p * _LEVELS)
        if not self.training or input.device.type != "cpu" or dropped_levels in (0, _LEVELS):
            return super().forward(input)
        words = torch.empty(-(-input.numel() // 4), dtype=torch.int64).random_(-(2**63), None)
        levels = words.view(torch.int16)[: input.numel()].view(input.shape)
        factors = torch.ge(levels, dropped_levels - _LEVELS // 2, out=input.new_empty(input.shape))
        return input * factors.mul_(_LEVELS / (_LEVELS - dropped_levels))

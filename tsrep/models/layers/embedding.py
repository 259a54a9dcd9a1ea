"""Maps values and calendar features to the model's width."""

import math

import torch
from torch import Tensor, nn

from tsrep.models.layers.dropout import Dropout
from tsrep.models.layers.linear import Linear
from tsrep.utils.products import linear


class CircularConvolution(Linear):
    """A convolution over three steps that wraps around, on (batch, time, features)."""

    def __init__(self, inputs: int, outputs: int, *, bias: bool = False) -> None:
        super().__init__(3 * inputs, outputs, bias=bias)

    def forward(self, input: Tensor) -> Tensor:
        if 3 * self.out_features > input.shape[2] or self.bias is not None:
            return super().forward(torch.cat([input.roll(1, 1), input, input.roll(-1, 1)], dim=2))
        # Where the output is the narrower side, shift that.
        taps = linear(input, self.weight.view(-1, input.shape[2])).unflatten(2, (-1, 3))
        return taps[..., 0].roll(1, 1) + taps[..., 1] + taps[..., 2].roll(-1, 1)


class StepEmbedding(nn.Module):
    """Embeds each step's values and calendar features, and optionally its position."""

    def __init__(
        self,
        channels: int,
        calendar_features: int,
        d_model: int,
        dropout: float,
        *,
        positions: bool = False,
    ) -> None:
        super().__init__()
        self.positions = positions
        self.values = CircularConvolution(channels, d_model)
        nn.init.normal_(self.values.weight, std=math.sqrt(2 / (3 * channels)))
        self.calendar = (
            Linear(calendar_features, d_model, bias=False) if calendar_features else None
        )
        self.dropout = Dropout(dropout)

    def forward(self, values: Tensor, calendar: Tensor) -> Tensor:
        x = self.values(values)
        if self.calendar is not None:
            x = x + self.calendar(calendar)
        return self.dropout(x + sinusoids(x) if self.positions else x)


def sinusoids(like: Tensor) -> Tensor:
    """Returns the (time, width) positional encoding for a (batch, time, width) tensor.

    Features 2i and 2i + 1 are the sine and cosine of t / 10000^(2i / width).
    """
    _, length, width = like.shape
    features = torch.arange(width, device=like.device)
    rates = 10_000.0 ** ((features % 2 - features) / width)
    angles = torch.arange(length, device=like.device)[:, None] * rates
    return torch.where(features % 2 == 0, angles.sin(), angles.cos()).to(like.dtype)

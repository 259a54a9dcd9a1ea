"""Maps values and calendar features to the model's width."""

import math

import torch
from torch import Tensor, nn


class CircularConvolution(nn.Linear):
    """A bias-free convolution over three steps that wraps around, on (batch, time, features)."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(3 * inputs, outputs, bias=False)

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(torch.cat([input.roll(1, 1), input, input.roll(-1, 1)], dim=2))


class StepEmbedding(nn.Module):
    def __init__(self, channels: int, calendar_features: int, d_model: int, dropout: float) -> None:
        super().__init__()
        self.values = CircularConvolution(channels, d_model)
        nn.init.normal_(self.values.weight, std=math.sqrt(2 / (3 * channels)))
        self.calendar = nn.Linear(calendar_features, d_model, bias=False)
        self.dropout = nn.Dropout(dropout)

    def forward(self, values: Tensor, calendar: Tensor) -> Tensor:
        return self.dropout(self.values(values) + self.calendar(calendar))

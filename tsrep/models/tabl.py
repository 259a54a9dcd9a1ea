"""TABL (Tran et al. 2019): bilinear layers over features and time, one of them with attention."""

import math

import torch
from torch import Tensor, nn

from tsrep.models.forecaster import require_positive
from tsrep.models.layers.dropout import Dropout

_MAX_NORM, _MAX_ATTENTION_NORM = 3, 5


class TABL(nn.Module):
    """Three bilinear layers, the last of them with attention over time.

    Args:
        d_model: The width of the last layer, and so of the features.
        dropout: The dropout rate after each layer.
        as_published: Leaves attention out of these layers. As published it is in the output layer,
            where it covers one step and so does nothing.
    """

    probes = ("layers.*",)
    stepwise = ()

    def __init__(
        self,
        steps: int,
        channels: int,
        *,
        d_model: int = 60,
        dropout: float = 0.1,
        as_published: bool = False,
    ) -> None:
        super().__init__()
        require_positive(d_model=d_model)
        last = Bilinear if as_published else AttendingBilinear
        first, second = Bilinear((steps, channels), (10, 60)), Bilinear((10, 60), (5, 120))
        self.layers = nn.ModuleList([first, second, last((5, 120), (1, d_model))])
        self.dropout = Dropout(dropout)

    def forward(self, values: Tensor) -> Tensor:
        for layer in self.layers:
            values = self.dropout(layer(values))
        return values[:, 0]


class Bilinear(nn.Module):
    """Computes ReLU(W₁XW₂ + B) on (batch, step, feature), which is the paper's X transposed."""

    def __init__(self, inputs: tuple[int, int], outputs: tuple[int, int]) -> None:
        super().__init__()
        self.over_steps, self.over_features = map(_weights, outputs, inputs)
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, x: Tensor) -> Tensor:
        return (self.over_steps @ self.attend(x @ self.over_features.T) + self.bias).relu()

    def attend(self, u: Tensor) -> Tensor:
        """Returns its input unchanged. A subclass applies attention over time here."""
        return u

    @torch.no_grad()
    def constrain(self) -> None:
        """Caps the norm of each row of weights. Tasks call this after each update."""
        for weights in (self.over_steps, self.over_features):
            weights.renorm_(2, 0, _MAX_NORM)


class AttendingBilinear(Bilinear):
    """A bilinear layer that blends in attention over time, by a learned share."""

    def __init__(self, inputs: tuple[int, int], outputs: tuple[int, int]) -> None:
        super().__init__(inputs, outputs)
        steps = inputs[0]
        self.attention = nn.Parameter(torch.full((steps, steps), 1 / steps))
        self.share = nn.Parameter(torch.tensor(0.5))

    def attend(self, u: Tensor) -> Tensor:
        return u.lerp(u * (self.attention.T @ u).softmax(1).to(u.dtype), self.share.to(u.dtype))

    @torch.no_grad()
    def constrain(self) -> None:
        super().constrain()
        self.share.clamp_(0, 1)
        diagonal = 1 / len(self.attention)
        self.attention.fill_diagonal_(0)
        self.attention.renorm_(2, 0, math.sqrt(_MAX_ATTENTION_NORM**2 - diagonal**2))
        self.attention.fill_diagonal_(diagonal)


def _weights(outputs: int, inputs: int) -> nn.Parameter:
    bound = math.sqrt(6 / inputs)
    return nn.Parameter(torch.empty(outputs, inputs).uniform_(-bound, bound))

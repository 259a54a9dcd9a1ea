"""The convolutional classifier of Leporowski and Iosifidis (2021), scanning time."""

import math
from itertools import pairwise

import torch.nn.functional as F
from torch import Tensor, nn

from tsrep.models.forecaster import require_positive


class CNN(nn.Module):
    """Three causal convolutions over time, followed by max pooling and a dense layer.

    Args:
        d_model: The width of the dense layer, and so of the features.
        kernel: The steps that each convolution spans.
    """

    probes = ("convolutions.*", "features")
    stepwise = ("convolutions.",)

    def __init__(self, steps: int, channels: int, *, d_model: int = 60, kernel: int = 3) -> None:
        super().__init__()
        require_positive(d_model=d_model, kernel=kernel)
        self.convolutions = nn.Sequential(
            *(
                nn.Sequential(nn.ZeroPad1d((kernel - 1, 0)), nn.Conv1d(*sizes, kernel), nn.ReLU())
                for sizes in pairwise([channels, 8, 16, 32])
            )
        )
        self.features = nn.Sequential(nn.Linear(32 * math.ceil(steps / 2), d_model), nn.ReLU())

    def forward(self, values: Tensor, real: Tensor) -> Tensor:
        scanned = self.convolutions(values.mT) * real[:, None]  # (batch, filter, step)
        return self.features(F.max_pool1d(scanned, 2, ceil_mode=True).flatten(1))

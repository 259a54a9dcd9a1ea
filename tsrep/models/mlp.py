"""The dense classifier of Leporowski and Iosifidis (2021)."""

from itertools import pairwise

from torch import Tensor, nn

from tsrep.models.forecaster import require_positive
from tsrep.models.layers.dropout import Dropout
from tsrep.models.layers.linear import Linear


class MLP(nn.Module):
    """Four dense layers that read an order book's last step, as published, or a whole series.

    Args:
        d_model: The width of the last layer, and so of the features.
        dropout: The dropout rate after each layer.
    """

    probes = ("layers.*",)
    stepwise = ()

    def __init__(
        self, steps: int, channels: int, is_book: bool, *, d_model: int = 60, dropout: float = 0.1
    ) -> None:
        super().__init__()
        require_positive(d_model=d_model)
        self.steps = 1 if is_book else steps
        self.layers = nn.Sequential(
            *(
                nn.Sequential(Linear(*sizes), nn.ReLU(), Dropout(dropout))
                for sizes in pairwise([self.steps * channels, 400, 800, 500, d_model])
            )
        )

    def forward(self, values: Tensor) -> Tensor:
        return self.layers(values[:, -self.steps :].flatten(1))

"""The recurrent classifier of Leporowski and Iosifidis (2021), scanning time."""

from torch import Tensor, nn

from tsrep.models.forecaster import require_positive
from tsrep.models.layers.dropout import Dropout
from tsrep.models.layers.pooling import last_step


class LSTM(nn.Module):
    """Two stacked LSTMs, whose features are the state at a series' last real step.

    Args:
        d_model: The width of the second LSTM, and so of the features.
        d_ff: The width of the first LSTM.
        dropout: The dropout rate on each LSTM's input.
    """

    probes = ("layers.*", "features")
    stepwise = ("layers.",)

    def __init__(
        self, channels: int, *, d_model: int = 60, d_ff: int = 128, dropout: float = 0.1
    ) -> None:
        super().__init__()
        require_positive(d_model=d_model, d_ff=d_ff)
        self.layers = nn.ModuleList(
            nn.LSTM(*sizes, batch_first=True) for sizes in ((channels, d_ff), (d_ff, d_model))
        )
        self.dropout = Dropout(dropout)
        self.features = nn.Identity()

    def forward(self, values: Tensor, real: Tensor) -> Tensor:
        for layer in self.layers:
            values, _ = layer(self.dropout(values))
        return self.features(last_step(values, real))

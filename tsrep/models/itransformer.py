"""iTransformer (Liu et al. 2024): each channel's whole lookback is one token."""

import torch
from torch import Tensor, nn

from tsrep.models.forecaster import Forecaster, Shape, require_heads, require_positive
from tsrep.models.layers.attention import Attention
from tsrep.models.layers.dropout import Dropout
from tsrep.models.layers.linear import Linear
from tsrep.models.layers.normalization import instance_normalize
from tsrep.models.layers.sublayers import OverTime
from tsrep.models.layers.transformer import EncoderLayer


class ITransformer(Forecaster):
    """A Transformer encoder that attends across channels, with a linear head for the forecast.

    Args:
        d_model: The width of each channel's token.
        d_ff: The hidden width of the feed-forward blocks.
        heads: The number of attention heads. It must divide `d_model`.
        encoder_layers: The number of encoder layers.
        dropout: The dropout rate.
    """

    # `channels.N` is `encoder.N` less its calendar tokens, which would form clusters of their own.
    probes = ("channels.*", "head")

    def __init__(
        self,
        shape: Shape,
        *,
        d_model: int = 256,
        d_ff: int = 256,
        heads: int = 8,
        encoder_layers: int = 2,
        dropout: float = 0.1,
    ) -> None:
        super().__init__(shape)
        require_heads(heads, d_model)
        require_positive(d_ff=d_ff, encoder_layers=encoder_layers)
        self.embedding = nn.Sequential(Linear(shape.lookback, d_model), Dropout(dropout))
        self.encoder = nn.ModuleList(
            EncoderLayer(Attention(heads, dropout), d_model, d_ff, dropout)
            for _ in range(encoder_layers)
        )
        self.channels = nn.ModuleList(nn.Identity() for _ in range(encoder_layers))
        self.norm = nn.LayerNorm(d_model)
        self.head = OverTime(d_model, shape.horizon)
        self.forecast = nn.Identity()

    def forward(self, past: Tensor, calendar: Tensor) -> Tensor:
        normalized, mean, scale = instance_normalize(past)
        x = self.embedding(torch.cat([normalized, calendar[:, : self.shape.lookback]], dim=2).mT)
        for layer, probe in zip(self.encoder, self.channels, strict=True):
            x = layer(x)  # (batch, channels + calendar features, d_model)
            channels = probe(x[:, : self.shape.channels])
        return self.forecast(self.head(self.norm(channels).mT) * scale + mean)

    def moments(self, layer: str, starts: Tensor) -> Tensor | None:
        if layer in ("head", "forecast"):
            return self.future_moments(starts)
        tokens = self.shape.channels
        if layer.startswith(("embedding", "encoder")):
            tokens += self.shape.calendar_features
        return starts[:, None].expand(-1, tokens)

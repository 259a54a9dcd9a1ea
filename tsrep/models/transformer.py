"""The Transformer (Vaswani et al. 2017), as the forecasting benchmarks build it."""

import torch.nn.functional as F
from torch import Tensor, nn

from tsrep.models.forecaster import Forecaster, Shape, require_heads, require_positive, steps
from tsrep.models.layers.attention import Attention
from tsrep.models.layers.distilling import Distilling
from tsrep.models.layers.embedding import StepEmbedding
from tsrep.models.layers.linear import Linear
from tsrep.models.layers.transformer import DecoderLayer, EncoderLayer


class Transformer(Forecaster):
    """An encoder-decoder Transformer that forecasts the whole horizon in one pass.

    Args:
        d_model: The width of each step's representation.
        d_ff: The hidden width of the feed-forward blocks.
        heads: The number of attention heads. It must divide `d_model`.
        encoder_layers: The number of encoder layers.
        decoder_layers: The number of decoder layers.
        dropout: The dropout rate.
        label_length: The observed steps that the decoder starts from. By default half the lookback.
    """

    probes = ("encoder.*", "decoder.*", "projection")
    distils = False
    """Whether the sequence's length is halved between encoder layers."""

    def __init__(
        self,
        shape: Shape,
        *,
        d_model: int = 512,
        d_ff: int = 2048,
        heads: int = 8,
        encoder_layers: int = 2,
        decoder_layers: int = 1,
        dropout: float = 0.05,
        label_length: int | None = None,
    ) -> None:
        super().__init__(shape)
        require_heads(heads, d_model)
        require_positive(d_ff=d_ff, encoder_layers=encoder_layers, decoder_layers=decoder_layers)
        self.heads, self.dropout_rate = heads, dropout
        self.label_length = shape.label_length(label_length)
        self.strides = [2**depth if self.distils else 1 for depth in range(encoder_layers)]
        sizes = (d_model, d_ff, dropout)

        def embedding() -> StepEmbedding:
            features = shape.calendar_features
            return StepEmbedding(shape.channels, features, d_model, dropout, positions=True)

        lengths = [len(range(0, shape.lookback, stride)) for stride in self.strides]
        self.encoder_embedding = embedding()
        self.encoder = nn.ModuleList(
            EncoderLayer(self.self_attention(length, causal=False), *sizes) for length in lengths
        )
        self.distilling = nn.ModuleList(Distilling(d_model) for _ in lengths[1:] if self.distils)
        self.encoder_norm = nn.LayerNorm(d_model)
        self.decoder_embedding = embedding()
        decoded = self.label_length + shape.horizon
        self.decoder = nn.ModuleList(
            DecoderLayer(
                self.self_attention(decoded, causal=True), Attention(heads, dropout), *sizes
            )
            for _ in range(decoder_layers)
        )
        self.decoder_norm = nn.LayerNorm(d_model)
        self.projection = Linear(d_model, shape.channels)
        self.forecast = nn.Identity()

    def self_attention(self, length: int, *, causal: bool) -> nn.Module:
        """Builds one layer's self-attention, for a sequence of this length."""
        return Attention(self.heads, self.dropout_rate, causal=causal)

    def forward(self, past: Tensor, calendar: Tensor) -> Tensor:
        lookback, horizon = self.shape.lookback, self.shape.horizon
        encoded = self.encoder_embedding(past, calendar[:, :lookback])
        for depth, layer in enumerate(self.encoder):
            encoded = layer(encoded)
            if depth < len(self.distilling):
                encoded = self.distilling[depth](encoded)
        encoded = self.encoder_norm(encoded)

        first = lookback - self.label_length
        x = self.decoder_embedding(F.pad(past[:, first:], (0, 0, 0, horizon)), calendar[:, first:])
        for layer in self.decoder:
            x = layer(x, encoded)
        return self.forecast(self.projection(self.decoder_norm(x))[:, -horizon:])

    def moments(self, layer: str, starts: Tensor) -> Tensor | None:
        lookback, end = self.shape.lookback, self.shape.lookback + self.shape.horizon
        match layer.split("."):
            case ["forecast"]:
                return self.future_moments(starts)
            case ["encoder_embedding", *_]:
                stride = 1
            case ["encoder", depth, *_] | ["distilling", depth, _]:
                stride = self.strides[int(depth)]
            case ["distilling", depth]:
                stride = self.strides[int(depth) + 1]
            case ["encoder_norm"] | ["decoder", _, "cross_mixer", "key" | "value"]:
                stride = self.strides[-1]
            case _:
                return steps(starts, lookback - self.label_length, end)
        return steps(starts, 0, lookback, stride)

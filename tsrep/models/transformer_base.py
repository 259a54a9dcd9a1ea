"""The encoder and decoder that Transformer and Informer share."""

from collections.abc import Callable

import torch.nn.functional as F
from torch import Tensor, nn

from tsrep.models.forecaster import Forecaster, Shape, require_heads, require_positive, steps
from tsrep.models.layers.attention import Attention
from tsrep.models.layers.distilling import Distilling
from tsrep.models.layers.embedding import StepEmbedding
from tsrep.models.layers.transformer import DecoderLayer, EncoderLayer


class AttendingForecaster(Forecaster):
    """`attention(length, causal)` makes the self-attention for a sequence of that length."""

    probes = ("encoder.*", "decoder.*", "projection")

    def __init__(
        self,
        shape: Shape,
        *,
        attention: Callable[[int, bool], nn.Module],
        distil: bool,
        d_model: int,
        d_ff: int,
        heads: int,
        encoder_layers: int,
        decoder_layers: int,
        dropout: float,
        label_length: int | None,
    ) -> None:
        super().__init__(shape)
        require_heads(heads, d_model)
        require_positive(d_ff=d_ff, encoder_layers=encoder_layers, decoder_layers=decoder_layers)
        self.label_length = shape.label_length(label_length)
        self.strides = [2**depth if distil else 1 for depth in range(encoder_layers)]
        sizes = (d_model, d_ff, dropout)

        def embedding() -> StepEmbedding:
            features = shape.calendar_features
            return StepEmbedding(shape.channels, features, d_model, dropout, positions=True)

        lengths = [len(range(0, shape.lookback, stride)) for stride in self.strides]
        self.encoder_embedding = embedding()
        self.encoder = nn.ModuleList(
            EncoderLayer(attention(length, False), *sizes) for length in lengths
        )
        self.distilling = nn.ModuleList(Distilling(d_model) for _ in lengths[1:] if distil)
        self.encoder_norm = nn.LayerNorm(d_model)
        self.decoder_embedding = embedding()
        decoded = self.label_length + shape.horizon
        self.decoder = nn.ModuleList(
            DecoderLayer(attention(decoded, True), Attention(heads, dropout), *sizes)
            for _ in range(decoder_layers)
        )
        self.decoder_norm = nn.LayerNorm(d_model)
        self.projection = nn.Linear(d_model, shape.channels)
        self.forecast = nn.Identity()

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

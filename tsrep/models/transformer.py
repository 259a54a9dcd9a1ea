"""The Transformer (Vaswani et al. 2017), as the forecasting benchmarks build it."""

from tsrep.models.forecaster import Shape
from tsrep.models.layers.attention import Attention
from tsrep.models.transformer_base import AttendingForecaster


class Transformer(AttendingForecaster):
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
        super().__init__(
            shape,
            attention=lambda length, causal: Attention(heads, dropout, causal=causal),
            distil=False,
            d_model=d_model,
            d_ff=d_ff,
            heads=heads,
            encoder_layers=encoder_layers,
            decoder_layers=decoder_layers,
            dropout=dropout,
            label_length=label_length,
        )

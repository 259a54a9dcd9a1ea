"""Informer (Zhou et al. 2021)."""

from tsrep.models.forecaster import Shape, require_positive
from tsrep.models.layers.attention import ProbSparseAttention
from tsrep.models.transformer_base import AttendingForecaster


class Informer(AttendingForecaster):
    def __init__(
        self,
        shape: Shape,
        *,
        d_model: int = 512,
        d_ff: int = 2048,
        heads: int = 8,
        encoder_layers: int = 2,
        decoder_layers: int = 1,
        factor: int = 3,
        dropout: float = 0.05,
        label_length: int | None = None,
    ) -> None:
        require_positive(factor=factor)
        super().__init__(
            shape,
            attention=lambda length, causal: ProbSparseAttention(
                length, heads, factor, causal=causal
            ),
            distil=True,
            d_model=d_model,
            d_ff=d_ff,
            heads=heads,
            encoder_layers=encoder_layers,
            decoder_layers=decoder_layers,
            dropout=dropout,
            label_length=label_length,
        )

"""Informer (Zhou et al. 2021)."""

from torch import nn

from tsrep.models.forecaster import Shape, require_positive
from tsrep.models.layers.attention import ProbSparseAttention
from tsrep.models.transformer import Transformer


class Informer(Transformer):
    """A Transformer with sparse self-attention, which halves the length between encoder layers.

    Args:
        factor: Sparse attention keeps `factor` × ⌈ln(length)⌉ queries, and samples as many keys.
    """

    distils = True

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
        self.factor = factor  # set first, because the base class builds the attention layers
        super().__init__(
            shape,
            d_model=d_model,
            d_ff=d_ff,
            heads=heads,
            encoder_layers=encoder_layers,
            decoder_layers=decoder_layers,
            dropout=dropout,
            label_length=label_length,
        )

    def self_attention(self, length: int, *, causal: bool) -> nn.Module:
        return ProbSparseAttention(length, self.heads, self.factor, causal=causal)

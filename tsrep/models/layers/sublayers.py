"""The small learned blocks that layers are made of."""

from torch import Tensor, nn

from tsrep.models.layers.dropout import Dropout
from tsrep.models.layers.linear import Linear


class Mixer(nn.Module):
    """Wraps a block that mixes time steps, such as attention, in its input and output maps.

    `inner` gets the first `maps` of queries, keys and values.
    """

    def __init__(self, inner: nn.Module, d_model: int, dropout: float, *, maps: int = 3) -> None:
        super().__init__()
        self.query = Linear(d_model, d_model)
        self.key = Linear(d_model, d_model) if maps > 1 else None
        self.value = Linear(d_model, d_model) if maps > 2 else None
        self.inner = inner
        self.output = Linear(d_model, d_model)
        self.dropout = Dropout(dropout)

    def forward(self, x: Tensor, context: Tensor, **options: Tensor | None) -> Tensor:
        from_context = (linear(context) for linear in (self.key, self.value) if linear is not None)
        return self.dropout(self.output(self.inner(self.query(x), *from_context, **options)))


class FeedForward(nn.Sequential):
    """A Transformer's feed-forward block: two linear maps with a GELU between them."""

    def __init__(self, d_model: int, d_ff: int, dropout: float, *, bias: bool = True) -> None:
        super().__init__(
            Linear(d_model, d_ff, bias=bias),
            nn.GELU(),
            Dropout(dropout, inplace=True),
            Linear(d_ff, d_model, bias=bias),
            Dropout(dropout),
        )


class OverTime(Linear):
    """One linear map along the middle axis of (batch, inputs, channel), shared by the channels."""

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.mT).mT

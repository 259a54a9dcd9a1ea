"""The two sublayers of a Transformer-like layer."""

from torch import Tensor, nn


class Mixer(nn.Module):
    """Mixes time steps: projects to queries, keys and values for `inner`, and projects back."""

    def __init__(self, inner: nn.Module, d_model: int, dropout: float) -> None:
        super().__init__()
        self.query = nn.Linear(d_model, d_model)
        self.key = nn.Linear(d_model, d_model)
        self.value = nn.Linear(d_model, d_model)
        self.inner = inner
        self.output = nn.Linear(d_model, d_model)
        self.dropout = nn.Dropout(dropout)

    def forward(self, x: Tensor, context: Tensor) -> Tensor:
        mixed = self.inner(self.query(x), self.key(context), self.value(context))
        return self.dropout(self.output(mixed))


class FeedForward(nn.Sequential):
    def __init__(self, d_model: int, d_ff: int, dropout: float, *, bias: bool = True) -> None:
        super().__init__(
            nn.Linear(d_model, d_ff, bias=bias),
            nn.GELU(),
            nn.Dropout(dropout),
            nn.Linear(d_ff, d_model, bias=bias),
            nn.Dropout(dropout),
        )

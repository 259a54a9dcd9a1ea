"""Transformer layers that normalise after each residual sum."""

from torch import Tensor, nn

from tsrep.models.layers.sublayers import FeedForward, Mixer


class EncoderLayer(nn.Module):
    """Self-attention and a feed-forward block, each with a residual sum and a layer norm."""

    def __init__(self, attention: nn.Module, d_model: int, d_ff: int, dropout: float) -> None:
        super().__init__()
        self.mixer = Mixer(attention, d_model, dropout)
        self.mixer_norm = nn.LayerNorm(d_model)
        self.feed_forward = FeedForward(d_model, d_ff, dropout)
        self.feed_forward_norm = nn.LayerNorm(d_model)

    def forward(self, x: Tensor) -> Tensor:
        x = self.mixer_norm(x + self.mixer(x, x))
        return self.feed_forward_norm(x + self.feed_forward(x))


class DecoderLayer(nn.Module):
    """An encoder layer's two blocks, with attention to the encoder's output between them."""

    def __init__(
        self, attention: nn.Module, cross: nn.Module, d_model: int, d_ff: int, dropout: float
    ) -> None:
        super().__init__()
        self.mixer = Mixer(attention, d_model, dropout)
        self.mixer_norm = nn.LayerNorm(d_model)
        self.cross_mixer = Mixer(cross, d_model, dropout)
        self.cross_norm = nn.LayerNorm(d_model)
        self.feed_forward = FeedForward(d_model, d_ff, dropout)
        self.feed_forward_norm = nn.LayerNorm(d_model)

    def forward(self, x: Tensor, encoded: Tensor) -> Tensor:
        x = self.mixer_norm(x + self.mixer(x, x))
        x = self.cross_norm(x + self.cross_mixer(x, encoded))
        return self.feed_forward_norm(x + self.feed_forward(x))

"""TST (Zerveas et al. 2021): a Transformer encoder with batch norm, over single steps."""

import math
from collections.abc import Mapping

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tsrep.models.forecaster import require_heads, require_positive
from tsrep.models.layers.attention import Attention
from tsrep.models.layers.dropout import Dropout
from tsrep.models.layers.linear import Linear
from tsrep.models.layers.normalization import FeatureBatchNorm
from tsrep.models.layers.sublayers import FeedForward, Mixer


class TST(nn.Module):
    """A Transformer encoder with batch norm, which gives a representation of each step.

    It maps (batch, steps, channels) to (batch, steps, d_model), with 0 where a step is not `real`.

    Args:
        d_model: The width of each step's representation.
        d_ff: The hidden width of the feed-forward blocks.
        heads: The number of attention heads. It must divide `d_model`.
        encoder_layers: The number of encoder layers.
        dropout: The dropout rate.
    """

    probes = ("layers.*",)
    stepwise: tuple[str, ...] = ("",)
    stride = 1
    """The number of steps from one token to the next."""

    def __init__(
        self,
        steps: int,
        channels: int,
        *,
        d_model: int = 64,
        d_ff: int = 256,
        heads: int = 8,
        encoder_layers: int = 3,
        dropout: float = 0.1,
    ) -> None:
        super().__init__()
        require_heads(heads, d_model)
        require_positive(d_ff=d_ff, encoder_layers=encoder_layers)
        self.d_model, self.heads = d_model, heads
        # In this order one seed gives every data set the same start, as source selection needs.
        self.layers = nn.ModuleList(
            BatchNormLayer(d_model, d_ff, heads, dropout) for _ in range(encoder_layers)
        )
        generator = torch.Generator().manual_seed(int(torch.randint(2**62, ())))
        positions = torch.empty(math.ceil(steps / self.stride), d_model)
        self.positions = nn.Parameter(positions.uniform_(-0.02, 0.02, generator=generator))
        self.to_steps = self.new_output_map()
        self.projection = self.new_input_map(channels)
        self.input_scale = math.sqrt(d_model)
        self.dropout = Dropout(dropout)

    def new_input_map(self, channels: int) -> nn.Linear:
        """Returns a layer that maps (batch, steps, channels) to (batch, tokens, d_model)."""
        return Linear(channels, self.d_model)

    def new_output_map(self) -> nn.Module:
        """Returns a layer that maps (batch, tokens, d_model) to (batch, steps, d_model)."""
        return nn.Identity()

    def forward(self, values: Tensor, real: Tensor) -> Tensor:
        return self.encode(self.projection(values), real)[0]

    def encode(self, projected: Tensor, real: Tensor) -> tuple[Tensor, list[Tensor]]:
        """Returns each step's representation, and each layer's output for each token."""
        positions = self.positions[: projected.shape[1]]
        x, outputs = self.dropout(self.input_scale * projected + positions), []
        mask = None if real.all() else real[:, :: self.stride]
        for layer in self.layers:
            x = layer(x, mask)
            outputs.append(x)
        steps = self.to_steps(x)[:, : real.shape[1]]
        if mask is not None and self.stride > 1:  # a series may end within a token
            steps = steps * real[..., None]
        return self.dropout(F.gelu(steps)), outputs

    def steps_per_point(self, layer: str) -> int:
        """Returns the number of steps from one of the layer's points to the next."""
        return 1 if layer == "to_steps" else self.stride

    def head_weights(self) -> Tensor:
        """Returns the first layer's query, key and value weights, as (head, 3·d_model²/heads)."""
        mixer = self.get_submodule("layers.0.mixer")
        matrices = [mixer.get_parameter(f"{name}.weight") for name in ("query", "key", "value")]
        return torch.cat([each.detach().view(self.heads, -1) for each in matrices], dim=1)

    def adapted(self, weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Adapts the weights of a TST for other data to this one's length and channels.

        Positions are cut, or completed with this model's own. A projection of another shape is
        dropped.
        """
        fitting = dict(weights)
        known = weights["positions"]
        if len(known) >= len(self.positions):
            fitting["positions"] = known[: len(self.positions)]
        else:
            fitting["positions"] = torch.cat([known, self.positions.detach()[len(known) :]])
        if weights["projection.weight"].shape != self.projection.weight.shape:
            del fitting["projection.weight"], fitting["projection.bias"]
        return fitting


class BatchNormLayer(nn.Module):
    """An encoder layer with batch norm. Unlike the published one, its statistics omit padding."""

    def __init__(self, d_model: int, d_ff: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.mixer = Mixer(Attention(heads, dropout), d_model, dropout)
        self.mixer_norm = FeatureBatchNorm(d_model)
        self.feed_forward = FeedForward(d_model, d_ff, dropout)
        self.feed_forward_norm = FeatureBatchNorm(d_model)

    def forward(self, x: Tensor, real: Tensor | None) -> Tensor:
        """Transforms (batch, steps, d_model). `real` is False for padding, or None without any."""
        x = self.mixer_norm(x + self.mixer(x, x, real=real), real)
        return self.feed_forward_norm(x + self.feed_forward(x), real)

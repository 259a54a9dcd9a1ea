"""PatchTST (Nie et al. 2023): each channel on its own, in patches."""

import math
from typing import TypeAlias

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from tsrep.errors import UsageError
from tsrep.models.forecaster import Forecaster, Shape, require_heads, require_positive, steps
from tsrep.models.layers.attention import join_heads, split_heads
from tsrep.models.layers.dropout import Dropout
from tsrep.models.layers.linear import Linear
from tsrep.models.layers.normalization import FeatureBatchNorm, instance_normalize
from tsrep.models.layers.softmax import softmax
from tsrep.models.layers.sublayers import FeedForward, OverTime

QueriesAndKeys: TypeAlias = tuple[Tensor, Tensor]

_MAX_KEPT_PATCHES = 200_000
_LEAST_FUSED_PATCHES = 64


class PatchTST(Forecaster):
    """A Transformer encoder over patches of each channel, with a linear head for the forecast.

    Args:
        d_model: The width of each patch's token.
        d_ff: The hidden width of the feed-forward blocks.
        heads: The number of attention heads. It must divide `d_model`.
        encoder_layers: The number of encoder layers.
        patch_length: The steps in each patch.
        stride: The steps from the start of one patch to the next.
        dropout: The dropout rate.
    """

    probes = ("encoder.*", "head")

    def __init__(
        self,
        shape: Shape,
        *,
        d_model: int = 16,
        d_ff: int = 128,
        heads: int = 4,
        encoder_layers: int = 3,
        patch_length: int = 16,
        stride: int = 8,
        dropout: float = 0.3,
    ) -> None:
        super().__init__(shape)
        require_heads(heads, d_model)
        require_positive(d_ff=d_ff, encoder_layers=encoder_layers)
        require_positive(patch_length=patch_length, stride=stride)
        if patch_length > shape.lookback + stride:
            raise UsageError(
                f"model.patch_length={patch_length} does not fit data.lookback={shape.lookback}."
            )
        self.patch_length, self.stride = patch_length, stride
        self.patches = (shape.lookback - patch_length) // stride + 2
        self.embedding = Linear(patch_length, d_model)
        self.positions = nn.Parameter(torch.empty(self.patches, d_model).uniform_(-0.02, 0.02))
        self.dropout = Dropout(dropout)
        self.encoder = nn.ModuleList(
            PatchLayer(d_model, d_ff, heads, dropout) for _ in range(encoder_layers)
        )
        self.head = OverTime(self.patches * d_model, shape.horizon)
        self.forecast = nn.Identity()

    def forward(self, past: Tensor, calendar: Tensor) -> Tensor:
        normalized, mean, scale = instance_normalize(past)
        padded = F.pad(normalized.mT, (0, self.stride), mode="replicate")
        patches = padded.unfold(2, self.patch_length, self.stride)
        x = self.dropout(self.embedding(patches) + self.positions)  # (batch, channel, patch, d)
        earlier = None
        for layer in self.encoder:
            x, earlier = layer(x, earlier)
        return self.forecast(self.head(x.flatten(2).mT) * scale + mean)

    def moments(self, layer: str, starts: Tensor) -> Tensor | None:
        if layer in ("head", "forecast"):
            return self.future_moments(starts)
        first_steps = steps(starts, 0, self.patches * self.stride, self.stride)
        # The channels of one moment are one moment, since they may repeat one another.
        return first_steps[:, None].expand(-1, self.shape.channels, -1)


class PatchLayer(nn.Module):
    """An encoder layer with batch norm, whose attention adds the scores of the layer before."""

    def __init__(self, d_model: int, d_ff: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.heads = heads
        self.query_key_value = Linear(d_model, 3 * d_model)
        self.output = Linear(d_model, d_model)
        # As published, the attention's output is dropped out twice; this is the same in one draw.
        self.dropout = Dropout(1 - (1 - dropout) ** 2)
        self.mixer_norm = FeatureBatchNorm(d_model)
        self.feed_forward = FeedForward(d_model, d_ff, dropout)
        self.feed_forward_norm = FeatureBatchNorm(d_model)

    def forward(self, x: Tensor, earlier: QueriesAndKeys | None) -> tuple[Tensor, QueriesAndKeys]:
        """Returns the output, and the queries and keys of all layers so far, side by side.

        Their product is the sum of the layers' scores, which thus need never be held whole.
        """
        q, k, v = (split_heads(part, self.heads) for part in self.query_key_value(x).chunk(3, -1))
        q = q / math.sqrt(q.shape[-1])
        if earlier is not None:
            q, k = torch.cat([earlier[0], q], dim=-1), torch.cat([earlier[1], k], dim=-1)
        x = self.mixer_norm(x + self.dropout(self.output(join_heads(_attend(q, k, v)))))
        # Hundreds of channels make gigabytes of hidden activations, which are cheap to redo.
        redo = self.training and x.shape[:-1].numel() > _MAX_KEPT_PATCHES
        change = (
            checkpoint(self.feed_forward, x, use_reentrant=False) if redo else self.feed_forward(x)
        )
        return self.feed_forward_norm(x + change), (q, k)


def _attend(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    """Computes softmax(q kᵀ) v for (batch, channel, head, patch, feature)."""
    if q.shape[-2] < _LEAST_FUSED_PATCHES:
        return softmax(q @ k.mT) @ v
    # The fused kernel takes only four axes, and values that are as wide as the keys.
    padded = F.pad(v, (0, k.shape[-1] - v.shape[-1])).flatten(0, 1)
    mixed = F.scaled_dot_product_attention(q.flatten(0, 1), k.flatten(0, 1), padded, scale=1)
    return mixed.reshape(q.shape)[..., : v.shape[-1]]

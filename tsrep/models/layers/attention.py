"""Softmax attention, in full and in Informer's sparse form."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tsrep.models.layers.dropout import Dropout


def split_heads(x: Tensor, heads: int) -> Tensor:
    """Reshapes (…, time, width) to (…, head, time, width / heads)."""
    return x.unflatten(-1, (heads, -1)).transpose(-2, -3)


def join_heads(x: Tensor) -> Tensor:
    """Reshapes (…, head, time, width / heads) back to (…, time, width)."""
    return x.transpose(-2, -3).flatten(-2)


class Attention(nn.Module):
    """Multi-head scaled dot-product attention, without the linear maps around it."""

    def __init__(self, heads: int, dropout: float, *, causal: bool = False) -> None:
        super().__init__()
        self.heads, self.dropout, self.causal = heads, Dropout(dropout), causal

    def forward(
        self, queries: Tensor, keys: Tensor, values: Tensor, real: Tensor | None = None
    ) -> Tensor:
        """Attends to the keys, apart from those where `real`, (batch, keys), is False."""
        q, k, v = (split_heads(x, self.heads) for x in (queries, keys, values))
        mask = None if real is None else real[:, None, None]
        dropout = self.dropout.p if self.training else 0.0
        if dropout == 0 or q.device.type != "cpu":
            return join_heads(F.scaled_dot_product_attention(q, k, v, mask, dropout, self.causal))
        # The CPU has no fused kernel with dropout, and torch's stand-in is slower than this.
        scores = q / math.sqrt(q.shape[-1]) @ k.mT
        if self.causal:
            scores += scores.new_full(scores.shape[-2:], -math.inf).triu(1)
        if mask is not None:
            scores += torch.where(mask, 0, -math.inf)
        return join_heads(self.dropout(scores.softmax(-1)) @ v)


class ProbSparseAttention(nn.Module):
    """Self-attention for only those queries that a sample of keys shows to be the most selective.

    The others give the values' mean or, as published, their running sum when causal.
    """

    samples: Tensor

    def __init__(self, length: int, heads: int, factor: int, *, causal: bool = False) -> None:
        super().__init__()
        self.heads, self.causal = heads, causal
        self.count = min(length, max(1, factor * math.ceil(math.log(length))))
        # The released code also resamples in evaluation, which would read as extra dimensions.
        self.register_buffer("samples", torch.randint(length, (self.count, length)))

    def forward(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        q, k, v = (split_heads(x, self.heads) for x in (queries, keys, values))
        chosen = self._selectivity(queries, keys).topk(self.count).indices[..., None]
        mask = chosen >= torch.arange(q.shape[2], device=q.device) if self.causal else None
        rows = chosen.expand(-1, -1, -1, q.shape[3])  # (batch, head, chosen, feature)
        attended = F.scaled_dot_product_attention(q.gather(2, rows), k, v, mask)
        others = v.cumsum(2) if self.causal else v.mean(2, keepdim=True).expand_as(v)
        return join_heads(others.to(attended.dtype).scatter(2, rows, attended))

    @torch.no_grad()
    def _selectivity(self, queries: Tensor, keys: Tensor) -> Tensor:
        """Scores how selective each query is, as (batch, head, time).

        It takes one sample of keys at a time, so that memory stays linear in the length.
        """
        length = queries.shape[1]
        samples = torch.randint_like(self.samples, length) if self.training else self.samples
        products = (queries * keys.index_select(1, sample) for sample in samples)
        scores = torch.stack([split_heads(each, self.heads).sum(-1) for each in products])
        return scores.amax(0) - scores.sum(0) / length

"""Softmax attention, in full and in Informer's sparse form."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tsrep.models.layers.dropped_attention import dropped_attention
from tsrep.models.layers.over_time import MAX_MATRIX_LENGTH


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
        self.heads, self.dropout, self.causal = heads, nn.Dropout(dropout), causal

    def forward(
        self, queries: Tensor, keys: Tensor, values: Tensor, real: Tensor | None = None
    ) -> Tensor:
        """Attends to the keys, apart from those where `real`, (batch, keys), is False."""
        q, k, v = (split_heads(x, self.heads) for x in (queries, keys, values))
        rate = self.dropout.p if self.training else 0.0
        if 0 < rate < 1 and q.is_cpu:
            return join_heads(dropped_attention(q, k, v, real, rate, self.causal))
        mask = None if real is None else real[:, None, None]
        return join_heads(F.scaled_dot_product_attention(q, k, v, mask, rate, self.causal))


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
        chosen = self._selectivity(q, k).topk(self.count).indices[..., None]
        rows = chosen.expand(-1, -1, -1, q.shape[3])  # (batch, head, chosen, feature)
        # For so few queries, this is faster than the fused kernel.
        scores = q.gather(2, rows) / math.sqrt(q.shape[3]) @ k.mT
        if self.causal:
            scores.masked_fill_(chosen < torch.arange(q.shape[2], device=q.device), -math.inf)
        attended = scores.softmax(-1) @ v
        others = v.cumsum(2) if self.causal else v.mean(2, keepdim=True).expand_as(v)
        return join_heads(others.to(attended.dtype).scatter(2, rows, attended))

    @torch.no_grad()
    def _selectivity(self, q: Tensor, k: Tensor) -> Tensor:
        """Scores how selective each query is, as (batch, head, time)."""
        length = q.shape[2]
        samples = torch.randint_like(self.samples, length) if self.training else self.samples
        if length <= MAX_MATRIX_LENGTH:  # where it is quicker to score every key
            scores = (k @ q.mT).gather(2, samples.expand(*q.shape[:2], -1, -1))
        else:
            scores = torch.stack([(q * k.index_select(2, each)).sum(3) for each in samples], dim=2)
        return scores.amax(2) - scores.sum(2) / length

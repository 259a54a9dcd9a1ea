"""Attention with dropout on a CPU, where torch has no fused kernel for it."""

import math
from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from tsrep.models.layers.dropout import dropped_places
from tsrep.models.layers.softmax import softmax

# Above this many attention weights, they are worked out again for the gradient.
_MOST_KEPT_WEIGHTS = 2**25
_PIECE_WEIGHTS = 2**20


def dropped_attention(
    q: Tensor, k: Tensor, v: Tensor, real: Tensor | None, rate: float, causal: bool
) -> Tensor:
    """Attends with dropout on the weights, in memory that is linear in the length.

    Args:
        q: (batch, head, queries, feature)
        k: (batch, head, keys, feature)
        v: Shaped like `k`.
        real: (batch, keys), False for the keys to leave out.
        rate: The share of the weights to drop.
        causal: Whether a query sees only the keys up to its own place.
    """
    batch, heads, _, width = q.shape
    q, k, v = (x.flatten(0, 1) for x in (q / math.sqrt(width), k, v))
    real = None if real is None else real.repeat_interleave(heads, dim=0)
    return _Attend.apply(q, k, v, real, rate, causal).unflatten(0, (batch, heads))


class _Piece(NamedTuple):
    """The attention weights of some queries in some heads, before they are scaled up."""

    heads: slice
    queries: slice
    weights: Tensor
    """(head, query, key), with 0 where one is dropped."""
    places: Tensor
    """The flat indices of the dropped weights."""
    dropped: Tensor
    """What those weights were."""


def _pieces(
    q: Tensor, k: Tensor, real: Tensor | None, rate: float, causal: bool, most: int
) -> Iterator[_Piece]:
    """Draws the dropout, and yields the weights in pieces of about `most`."""
    rows = min(q.shape[1], max(1, most // k.shape[1]))
    count = max(1, most // (rows * k.shape[1]))
    for head, query in product(range(0, len(q), count), range(0, q.shape[1], rows)):
        heads, queries = slice(head, head + count), slice(query, query + rows)
        scores = q[heads, queries] @ k[heads].mT
        if real is not None:
            scores += torch.where(real[heads, None], 0, -math.inf)
        if causal:
            scores += scores.new_full(scores.shape[1:], -math.inf).triu_(query + 1)
        weights = softmax(scores).contiguous()
        places = dropped_places(weights.numel(), rate)
        dropped = weights.view(-1).index_select(0, places)
        weights.view(-1).index_fill_(0, places, 0)
        yield _Piece(heads, queries, weights, places, dropped)


class _Attend(torch.autograd.Function):
    """Computes dropout(softmax(q kᵀ)) v for (head, time, feature).

    Products with the weights are written transposed, which is twice as fast for a narrow head.
    """

    @staticmethod
    def forward(
        context: Any,
        q: Tensor,
        k: Tensor,
        v: Tensor,
        real: Tensor | None,
        rate: float,
        causal: bool,
    ) -> Tensor:
        context.settings, context.state = (
            (real, rate, causal, _PIECE_WEIGHTS),
            torch.get_rng_state(),
        )
        context.kept, output = [], torch.empty_like(q)
        keeps = q.shape[:2].numel() * k.shape[1] <= _MOST_KEPT_WEIGHTS
        for piece in _pieces(q, k, *context.settings):
            output[piece.heads, piece.queries] = (v[piece.heads].mT @ piece.weights.mT).mT
            if keeps:
                context.kept.append(piece)
        context.save_for_backward(q, k, v, output.div_(1 - rate))
        return output

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        if torch.is_grad_enabled():
            raise RuntimeError("On a CPU, attention with dropout has no second derivative.")
        q, k, v, output = context.saved_tensors
        of_q, of_k, of_v = map(torch.zeros_like, (q, k, v))
        # A score's gradient is its weight before dropout, times that weight's own gradient less
        # their weighted mean over the row. A dropped weight has no gradient of its own.
        offsets = -(gradient * output).sum(2, keepdim=True)
        gradient = gradient / (1 - context.settings[1])
        # With these further features, one product gives each weight's gradient less that mean.
        left, right = torch.cat([gradient, offsets], 2), F.pad(v, (0, 1), value=1)
        kept, context.kept = context.kept, []
        with torch.random.fork_rng([]):
            torch.set_rng_state(context.state)
            for heads, queries, weights, places, dropped in kept or _pieces(
                q, k, *context.settings
            ):
                scores = (left[heads, queries] @ right[heads].mT).mul_(weights)
                own = offsets[heads, queries].flatten().index_select(0, places // k.shape[1])
                scores.view(-1).index_copy_(0, places, dropped * own)
                of_q[heads, queries] = (k[heads].mT @ scores.mT).mT
                of_k[heads] += (q[heads, queries].mT @ scores).mT
                of_v[heads] += (gradient[heads, queries].mT @ weights).mT
        return of_q, of_k, of_v, None, None, None

"""Brute-force searches in torch. They propose candidates, which `neighbors` ranks and verifies."""

import math

import numpy as np
import torch
from torch import Tensor

from tsrep.geometry.tensors import chunks
from tsrep.utils.products import linear

_GROUP = 32
_LEAST_FOR_NUMPY = 8
_LEAST_COUNTED_ROWS = 50_000  # so that the scores of a smaller base stay in the cache


def torch_search(queries: Tensor, base: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Finds each query's `count` least squared distances and their rows, by matrix products."""
    size, width = base.shape
    # One product gives |x|² − 2 q·x. Fillers round the base up to whole groups.
    rows = base.new_zeros(math.ceil(size / _GROUP) * _GROUP, width + 1)
    rows[:size, :-1] = base
    rows[:size, -1] = torch.linalg.vector_norm(base, dim=1).square()
    rows[size:, -1] = torch.finfo(base.dtype).max
    asked = torch.cat([-2 * queries, queries.new_ones(len(queries), 1)], dim=1)
    scores, indices = _empty_result(asked, count)
    # Each product reads the whole base, so it should serve many queries.
    row_bytes = max(len(rows), _LEAST_COUNTED_ROWS) * rows.itemsize
    for part in chunks(len(asked), row_bytes, rows.device, caches=7):
        scores[part], indices[part] = _least_by_groups(linear(rows, asked[part]), count)
    # A filler can only win where the scores overflowed, and then nothing is proved.
    return scores + queries.square().sum(1, keepdim=True), indices.clamp(max=size - 1)


def direct_search(queries: Tensor, base: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Searches like `torch_search`, but by differences: slowly, and free of cancellation."""
    nearest, indices = _empty_result(queries, count)
    for part in chunks(len(queries), len(base) * base.itemsize, base.device):
        distances = torch.cdist(queries[part], base, compute_mode="donot_use_mm_for_euclid_dist")
        nearest[part], indices[part] = distances.topk(count, largest=False)
    return nearest.square(), indices


def least(scores: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Returns each row's `count` least values and their indices, in any order."""
    if not scores.is_cpu or count < _LEAST_FOR_NUMPY:
        return scores.topk(count, largest=False, sorted=False)
    # For this many, NumPy's vectorised selection on one core beats torch's on several.
    places = torch.from_numpy(np.argpartition(scores.numpy(), count - 1)[:, :count])
    return scores.gather(1, places), places


def _least_by_groups(scores: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Works like `least` on `scores.T`, but searches only the groups with the least minima."""
    groups = len(scores) // _GROUP
    if groups <= 2 * count:
        return least(scores.T.contiguous(), count)
    grouped = scores.view(_GROUP, groups, -1)
    _, best = least(grouped.amin(0).T.contiguous(), count)
    members = grouped.gather(1, best.T.expand(_GROUP, -1, -1))
    values, places = least(members.flatten(0, 1).T.contiguous(), count)
    return values, places // count * groups + best.gather(1, places % count)


def _empty_result(queries: Tensor, count: int) -> tuple[Tensor, Tensor]:
    shape = (len(queries), count)
    return queries.new_empty(shape), queries.new_empty(shape, dtype=torch.long)

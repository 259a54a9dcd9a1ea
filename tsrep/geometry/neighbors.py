"""Exact nearest neighbours.

A fast search proposes candidates, which are then ranked by float64 differences. A query is done
once no rounding in that search could have hidden a closer point. The others are searched again,
in float64 and at last by differences alone.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from tsrep.geometry.search import Search, SearchName, choose_search, direct_search, torch_search
from tsrep.geometry.tensors import Points, as_points, chunks, full_precision

# Squared distances this close count as tied, so that a lattice can be proved too.
_TIE = 1e-9
# The cloud is searched in blocks of at most this many rows and values.
_BLOCK_ROWS = 2**16
_BLOCK_VALUES = 2**24


def nearest_neighbors(
    points: Points,
    k: int,
    queries: Points | Sequence[int] | None = None,
    search: SearchName = "auto",
) -> tuple[Tensor, Tensor]:
    """The ascending float64 Euclidean distances to each query's k nearest points, and their rows.

    `queries` are row indices, by default all. A query is never its own neighbour, but its
    duplicates are, at distance zero.
    """
    cloud = as_points(points)
    if not 1 <= k < len(cloud):
        raise ValueError(f"k must be at least 1 and below the {len(cloud)} points, not {k}.")
    low, high = (float(bound) for bound in cloud.aminmax())
    if not math.isfinite(low) or not math.isfinite(high):
        raise ValueError("points holds non-finite values: drop those rows first.")
    fast_search = choose_search(search, cloud.device)
    rows = _query_rows(queries, cloud)

    # Centring shortens the vectors, and with them the rounding. A power of two scales exactly.
    centre = cloud.mean(0)
    scale = 2.0 ** -math.frexp(high - low)[1]
    count = min(len(cloud), k + 1 + max(8, k // 4))

    distances = cloud.new_empty(len(rows), k, dtype=torch.float64)
    indices = rows.new_empty(len(rows), k)
    pending = torch.arange(len(rows), device=cloud.device)
    with full_precision():
        for method, dtype in ((fast_search, torch.float32), (torch_search, torch.float64)):
            asked = rows[pending]
            bound, candidates = _candidates(cloud, asked, count, method, dtype, centre, scale)
            distances[pending], indices[pending] = _rank(cloud, asked, candidates, k)
            lengths = (cloud[asked].double() - centre).norm(dim=1) * scale
            proved = _proved(distances[pending, -1] * scale, bound, lengths, cloud.shape[1])
            pending = pending[~proved]
            if len(pending) == 0 or count == len(cloud):
                break
        else:
            asked, origin = rows[pending], torch.zeros_like(centre)
            _, candidates = _candidates(cloud, asked, count, direct_search, dtype, origin, 1.0)
            distances[pending], indices[pending] = _rank(cloud, asked, candidates, k)
    return distances, indices


def _query_rows(queries: Points | Sequence[int] | None, cloud: Tensor) -> Tensor:
    if queries is None:
        return torch.arange(len(cloud), device=cloud.device)
    rows = torch.as_tensor(queries, device=cloud.device)
    integers = not rows.is_floating_point() and rows.dtype != torch.bool
    if rows.ndim != 1 or not integers or ((rows < 0) | (rows >= len(cloud))).any():
        raise ValueError(f"queries must be a list of row indices from 0 to {len(cloud) - 1}.")
    return rows.long()


def _candidates(
    cloud: Tensor,
    rows: Tensor,
    count: int,
    search: Search,
    dtype: torch.dtype,
    centre: Tensor,
    scale: float,
) -> tuple[Tensor, Tensor]:
    """A squared distance that the search saw no other point beat, and `count` rows per query."""

    def prepared(points: Tensor) -> Tensor:
        wide = points.to(torch.promote_types(points.dtype, dtype))
        return (wide - centre).mul_(scale).to(dtype).contiguous()

    queries = prepared(cloud[rows])
    squared, found = queries.new_empty(len(rows), 0), rows.new_empty(len(rows), 0)
    step = max(count, min(_BLOCK_ROWS, _BLOCK_VALUES // cloud.shape[1]))
    for start in range(0, len(cloud), step):
        block = prepared(cloud[start : start + step])
        block_squared, block_found = search(queries, block, min(count, len(block)))
        squared, best = torch.cat([squared, block_squared], dim=1).topk(count, largest=False)
        found = torch.cat([found, block_found + start], dim=1).gather(1, best)
    return squared[:, -1], found


def _rank(cloud: Tensor, rows: Tensor, candidates: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """The k candidates that are truly nearest; of equally near ones, the lower row first."""
    candidates = candidates.sort(dim=1).values
    distances = cloud.new_empty(candidates.shape, dtype=torch.float64)
    for part in chunks(len(rows), 8 * candidates.shape[1] * cloud.shape[1], cloud.device):
        differences = cloud[candidates[part]].double().sub_(cloud[rows[part], None])
        distances[part] = torch.linalg.vector_norm(differences, dim=2)
    distances.masked_fill_(candidates == rows[:, None], math.inf)
    distances, order = distances.sort(dim=1, stable=True)
    return distances[:, :k], candidates.gather(1, order[:, :k])


def _proved(kth: Tensor, bound: Tensor, lengths: Tensor, width: int) -> Tensor:
    """Whether any point nearer than `kth` must have scored below `bound`, and so was a candidate.

    Such a point x has |x| ≤ |q| + kth. Its score is a sum of about `width` rounded products,
    which errs by at most that many unit roundoffs times (|q| + |x|)².
    """
    precision = torch.finfo(bound.dtype)
    error = (width + 8) * precision.eps * (2 * lengths + kth).square() + width * precision.tiny
    return (kth == 0) | (kth.square() * (1 - _TIE) + error < bound) & bound.isfinite()

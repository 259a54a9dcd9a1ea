"""Exact nearest neighbours.

A fast search proposes candidates, which are then ranked by float64 differences. A query is done
once nothing that the search left out, by pruning or by rounding, could be a closer point. The
others go on to ever slower searches, and at last to differences alone.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from tsrep.geometry.brute_force import direct_search, least, torch_search
from tsrep.geometry.cells import Cells, Floats, Rows
from tsrep.geometry.pruning import Projection, project
from tsrep.geometry.search import Search, SearchName, choose_search
from tsrep.geometry.tensors import Points, as_points, chunks, full_precision
from tsrep.utils.threads import own_cache

# Squared distances this close count as tied, so that a lattice can be proved too.
_TIE = 1e-9
# The cloud is searched in blocks of at most this many rows and values.
_BLOCK_ROWS = 2**17
_BLOCK_VALUES = 2**24
# Each further try in the projection takes three times the candidates.
_TRIES_IN_PROJECTION = 4
# Cells pay for their making only with many queries and points, and they hold a copy of the points.
_LEAST_CELL_QUERIES, _LEAST_CELL_ROWS = 1024, 4096
_MOST_CELL_QUERIES = 8192  # at a time
_CELL_K, _CELL_VALUES = 8, 2**26


def nearest_neighbors(
    points: Points,
    k: int,
    queries: Points | Sequence[int] | None = None,
    search: SearchName = "auto",
) -> tuple[Tensor, Tensor]:
    """Finds the k nearest points to each query, exactly, by Euclidean distance.

    The distance is ‖a − b‖ in float64. A query is never its own neighbour, but its duplicates are,
    at distance zero: unlike the estimators, this does not clean the points.

    Args:
        points: An (N, D) tensor or NumPy array. The search runs on its device.
        k: The number of neighbours, from 1 to N − 1.
        queries: The Q row indices to search from. By default all rows.
        search: What proposes the candidates: "faiss", "torch", or "auto" for FAISS on a GPU that
            has it and torch elsewhere. Each gives the same neighbours.

    Returns:
        The (Q, k) distances in ascending order, and the neighbours' (Q, k) row indices.

    Raises:
        ValueError: If a point is not finite, or if `k` or a query is out of range.

    Examples:
        >>> points = torch.tensor([[0.0], [1.0], [3.0], [7.0]])
        >>> distances, rows = nearest_neighbors(points, 2, queries=[0, 3])
        >>> distances.tolist(), rows.tolist()
        ([[1.0, 3.0], [4.0, 6.0]], [[1, 2], [2, 1]])
    """
    cloud = as_points(points)
    if not 1 <= k < len(cloud):
        raise ValueError(f"k must be at least 1 and below the {len(cloud)} points, not {k}.")
    rows = _query_rows(queries, cloud)
    return NeighborIndex(cloud).nearest(k, rows, search)


class _Attempt(NamedTuple):
    search: Search | None
    """None for the search by cells."""
    dtype: torch.dtype
    candidates: int
    projection: Projection | None = None


class NeighborIndex:
    """A cloud that is prepared once for several exact searches."""

    def __init__(self, cloud: Tensor) -> None:
        low, high = (float(bound) for bound in cloud.aminmax())
        if not math.isfinite(low) or not math.isfinite(high):
            raise ValueError("points holds non-finite values: drop those rows first.")
        self._cloud = cloud
        # Centring shortens the vectors, and with them the rounding. A power of two scales exactly.
        self._centre = cloud[:: 1 + len(cloud) // 4096].mean(0)
        self._scale = 2.0 ** -math.frexp(high - low)[1]
        with full_precision():
            self._projection = project(cloud, self._centre, self._scale)

    def nearest(self, k: int, rows: Tensor, search: SearchName) -> tuple[Tensor, Tensor]:
        """Returns the sorted distances from each of `rows` to its k neighbours, and their rows."""
        cloud = self._cloud
        distances = cloud.new_empty(len(rows), k, dtype=torch.float64)
        indices = rows.new_empty(len(rows), k)
        pending = torch.arange(len(rows), device=cloud.device)
        fast = choose_search(search, cloud.device)
        with full_precision():
            for attempt in self._attempts(k, len(rows), fast):
                asked = rows[pending]
                if attempt.search is None:
                    parts = asked.split(_MOST_CELL_QUERIES)
                    found = (self._candidates_in_cells(part, k, attempt) for part in parts)
                    bound, candidates = map(torch.cat, zip(*found, strict=True))
                else:
                    bound, candidates = self._candidates(asked, attempt.search, attempt)
                distances[pending], indices[pending] = _rank(cloud, asked, candidates, k)
                kth = distances[pending, -1]
                is_proved = (self._needed_bound(asked, kth, attempt) < bound) & bound.isfinite()
                pending = pending[~(is_proved | (kth == 0))]
                if len(pending) == 0 or attempt.candidates == len(cloud):
                    break
        return distances, indices

    def _attempts(self, k: int, queries: int, fast: Search) -> Iterator[_Attempt]:
        """Yields the searches to try, from the fastest to the most precise."""
        size, first_count = len(self._cloud), k + 1 + max(4, k // 3)
        space = self._projection.points if self._projection else self._cloud
        cells_pay = queries >= _LEAST_CELL_QUERIES and size >= _LEAST_CELL_ROWS and k <= _CELL_K
        if fast is torch_search and space.is_cpu and cells_pay and space.numel() <= _CELL_VALUES:
            yield _Attempt(None, torch.float32, first_count, self._projection)
        for tried in range(_TRIES_IN_PROJECTION):
            count = 3**tried * first_count
            if self._projection and count < size // 16:
                yield _Attempt(fast, torch.float32, count, self._projection)
        count = min(size, k + 1 + max(8, k // 8))
        yield _Attempt(fast, torch.float32, count)
        yield _Attempt(torch_search, torch.float64, count)
        yield _Attempt(direct_search, torch.float64, count)

    @property
    @own_cache
    def _cells(self) -> Cells:
        return Cells(self._cell_points(slice(None)))

    def _cell_points(self, rows: Tensor | slice) -> Floats:
        if self._projection:
            return self._projection.points[rows].numpy()
        return (self._cloud[rows] - self._centre).mul_(self._scale).float().numpy()

    def _candidates_in_cells(
        self, rows: Tensor, k: int, attempt: _Attempt
    ) -> tuple[Tensor, Tensor]:
        """Works like `_candidates`. A query's own cell shows how far it must look in the others."""

        def filled(found: Rows) -> Tensor:  # with the query itself, which is never ranked
            return torch.from_numpy(np.where(found < 0, rows.numpy()[:, None], found))

        queries = self._cell_points(rows)
        near = filled(self._cells.in_own_cell(queries, k + 1))
        kth = _rank(self._cloud, rows, near, k)[0][:, -1]
        reach = (1.001 * self._needed_bound(rows, kth, attempt)).float()
        bound, found = self._cells.within(queries, attempt.candidates, reach.numpy())
        return torch.from_numpy(bound), filled(found)

    def _candidates(self, rows: Tensor, search: Search, attempt: _Attempt) -> tuple[Tensor, Tensor]:
        """Returns a bound on each query's squared distance, and the candidates within it.

        The search scored no other point below that bound.
        """
        _, dtype, count, projection = attempt
        space = projection.points if projection else self._cloud

        def prepared(points: Tensor) -> Tensor:
            if projection or search is direct_search:  # already centred, or with no need to be
                return points.to(dtype)
            wide = points.to(torch.promote_types(points.dtype, dtype))
            return (wide - self._centre).mul_(self._scale).to(dtype).contiguous()

        queries = prepared(space[rows])
        squared, found = queries.new_empty(len(rows), 0), rows.new_empty(len(rows), 0)
        step = max(count, min(_BLOCK_ROWS, _BLOCK_VALUES // space.shape[1]))
        for start in range(0, len(space), step):
            block = prepared(space[start : start + step])
            block_squared, block_found = search(queries, block, min(count, len(block)))
            squared, best = least(torch.cat([squared, block_squared], dim=1), count)
            found = torch.cat([found, block_found + start], dim=1).gather(1, best)
        return squared.amax(1), found

    def _needed_bound(self, rows: Tensor, kth: Tensor, attempt: _Attempt) -> Tensor:
        """Returns the most that the attempt can score a point that is nearer than `kth`.

        Such a point x has |x| ≤ |q| + kth. Its score is a sum of about `width` rounded products,
        which errs by at most that many unit roundoffs times (|q| + |x|)².
        """
        width, seen = self._cloud.shape[1], kth * self._scale
        lengths = (self._cloud[rows].double() - self._centre).norm(dim=1) * self._scale
        span = 2 * lengths + seen
        if attempt.projection:
            width = attempt.projection.points.shape[1]
            seen = seen + attempt.projection.rounding * span
        precision = torch.finfo(attempt.dtype)
        error = (width + 8) * precision.eps * span.square() + width * precision.tiny
        return seen.square() * (1 - _TIE) + error


def _query_rows(queries: Points | Sequence[int] | None, cloud: Tensor) -> Tensor:
    if queries is None:
        return torch.arange(len(cloud), device=cloud.device)
    rows = torch.as_tensor(queries, device=cloud.device)
    integers = not rows.is_floating_point() and rows.dtype != torch.bool
    if rows.ndim != 1 or not integers or ((rows < 0) | (rows >= len(cloud))).any():
        raise ValueError(f"queries must be a list of row indices from 0 to {len(cloud) - 1}.")
    return rows.long()


def _rank(cloud: Tensor, rows: Tensor, candidates: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """Picks the k candidates that are truly nearest. Of equally near ones, the lower row wins."""
    candidates = candidates.sort(dim=1).values
    distances = cloud.new_empty(candidates.shape, dtype=torch.float64)
    for part in chunks(len(rows), 12 * candidates.shape[1] * cloud.shape[1], cloud.device, 2):
        distances[part] = differences(cloud, rows[part], candidates[part]).norm(dim=2)
    distances.masked_fill_(candidates == rows[:, None], math.inf)
    distances, order = distances.sort(dim=1, stable=True)
    return distances[:, :k], candidates.gather(1, order[:, :k])


def differences(cloud: Tensor, rows: Tensor, neighbors: Tensor) -> Tensor:
    """Returns the float64 vectors from queries to neighbours, as (queries, neighbours, width)."""
    gathered = cloud.index_select(0, neighbors.flatten()).view(*neighbors.shape, -1)
    return gathered.double().sub_(cloud[rows, None].double())

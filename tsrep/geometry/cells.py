"""Finds a few neighbours on a CPU, by cutting the cloud into cells and skipping the far ones.

A cell holds the points that are nearest to its centre. They all lie beyond the plane halfway to any
other centre, so a query's distance from that plane bounds its distance from them.
"""

import math
from collections.abc import Iterator
from typing import TypeAlias

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from tsrep.utils.products import linear

Floats: TypeAlias = NDArray[np.float32]
Rows: TypeAlias = NDArray[np.intp]

_SAMPLE_PER_CELL = 40
_LLOYD_STEPS = 2
_MOST_SCORES = 2**21
# `linear` takes half a millisecond to compile for each cell's shape, which only wide points repay.
_WIDE = 128


class Cells:
    """The cells of centred float32 points, about √N / 4 of them."""

    def __init__(self, points: Floats) -> None:
        self._centres = _k_means(points, math.isqrt(len(points)) // 4)
        cells = _nearest_centres(points, self._centres)
        self._rows = np.argsort(cells.astype(np.int16), kind="stable")
        self._ends = np.bincount(cells, minlength=len(self._centres)).cumsum()
        self._points = _with_squares(points[self._rows])
        # Rounding may have put a point in the wrong cell, and errs in a query's scores too.
        longest = float(self._points[:, -1].max())
        self._rounding = 16 * (points.shape[1] + 8) * float(np.finfo(np.float32).eps) * longest

    def in_own_cell(self, queries: Floats, count: int) -> Rows:
        """Returns each query's `count` nearest rows in its own cell, and −1 where it has fewer."""
        own = _nearest_centres(queries, self._centres)
        visits = own == np.arange(len(self._centres))[:, None]
        return self._scan(queries, count, visits, np.full(len(queries), np.inf, np.float32))[1]

    def within(self, queries: Floats, count: int, reach: Floats) -> tuple[Floats, Rows]:
        """Finds each query's `count` nearest rows, of those within its squared distance `reach`.

        Returns:
            A bound for each query, below which no other point's squared distance was scored or
            can lie. And the rows, of which some may be further off than `reach`, or be −1.
        """
        scores = _products(_asking(queries), _with_squares(self._centres))
        beyond = scores - scores.min(1, keepdims=True) - self._rounding
        between = cdist(self._centres, self._centres)[scores.argmin(1)]
        is_far = beyond > 2 * between * np.sqrt(reach.clip(max=np.finfo(np.float32).max))[:, None]
        squares, rows = self._scan(queries, count, ~is_far.T, reach)
        return np.minimum(squares.max(1), reach), rows

    def _scan(
        self, queries: Floats, count: int, visits: NDArray[np.bool_], reach: Floats
    ) -> tuple[Floats, Rows]:
        """Scores each cell's points for the queries that visit it, and keeps the least."""
        asked, lengths = _asking(queries), np.square(queries).sum(1)
        limits, found = reach - lengths, []
        for visitors, start, end in zip(visits, (0, *self._ends[:-1]), self._ends, strict=True):
            visiting, step = np.flatnonzero(visitors), 1 + _MOST_SCORES // (1 + end - start)
            for first in range(0, len(visiting) if end > start else 0, step):
                own = visiting[first : first + step]
                scores = _products(asked[own], self._points[start:end])
                for places, columns, least in _least_below(scores, limits[own], count):
                    found.append((own[places], self._rows[start + columns], least))

        owners, rows, scores = (np.concatenate(field) for field in zip(*found, strict=True))
        order = np.lexsort((scores, owners))
        ranks = np.arange(len(order)) - np.searchsorted(owners[order], owners[order])
        kept, ranks = order[ranks < count], ranks[ranks < count]
        best = np.full((len(queries), count), np.inf, np.float32)
        best_rows = np.full(best.shape, -1)
        best[owners[kept], ranks], best_rows[owners[kept], ranks] = scores[kept], rows[kept]
        return best + lengths[:, None], best_rows


def _least_below(scores: Floats, limits: Floats, count: int) -> Iterator[tuple[Rows, Rows, Floats]]:
    """Yields each row's least scores below its limit, as (rows, columns, scores), and uses them up.

    It takes one from each row at a time, since NumPy finds a minimum 30 times as fast as it
    partitions, and most rows have none.
    """
    rows = np.arange(len(scores))
    for _ in range(count):
        columns = scores.argmin(1)
        least = scores[np.arange(len(rows)), columns]
        is_below = least < limits[rows]
        if not is_below.all():
            rows, columns, least, scores = (x[is_below] for x in (rows, columns, least, scores))
        yield rows, columns, least
        if len(rows) == 0:
            return
        scores[np.arange(len(rows)), columns] = np.inf


def _products(first: Floats, second: Floats) -> Floats:
    """Multiplies rows with rows in torch, as NumPy's threads would compete with torch's."""
    multiply = linear if first.shape[1] > _WIDE else F.linear
    return multiply(torch.from_numpy(first), torch.from_numpy(second)).numpy()


def _k_means(points: Floats, count: int) -> Floats:
    """Returns rough centres. Any would keep the search exact."""
    sample = points[:: max(1, len(points) // (count * _SAMPLE_PER_CELL))]
    centres = sample[:: len(sample) // count][:count]
    for _ in range(_LLOYD_STEPS):
        members = _nearest_centres(sample, centres) == np.arange(count)[:, None]
        shares = members / members.sum(1, keepdims=True).clip(1)
        centres = _products(shares.astype(np.float32), sample.T)
    return centres


def _nearest_centres(points: Floats, centres: Floats) -> Rows:
    lengths, step = np.square(centres).sum(1), 1 + _MOST_SCORES // len(centres)
    parts = np.split(points, range(step, len(points), step))
    return np.concatenate([(_products(part, -2 * centres) + lengths).argmin(1) for part in parts])


def _with_squares(points: Floats) -> Floats:
    """Appends |x|², so that one product with `_asking` gives |x|² − 2 q·x."""
    return np.concatenate([points, np.einsum("ij,ij->i", points, points)[:, None]], axis=1)


def _asking(queries: Floats) -> Floats:
    return np.concatenate([-2 * queries, np.ones_like(queries[:, :1])], axis=1)

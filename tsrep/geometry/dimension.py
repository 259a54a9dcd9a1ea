"""Intrinsic dimension that is free of near-copies, of overlap and of neighbours in time."""

import math

import torch
from torch import Tensor

from tsrep.geometry.cloud import MIN_POINTS, Cloud
from tsrep.geometry.copies import PILOT_QUERIES, distinct_neighbors
from tsrep.geometry.moments import Moments, Times
from tsrep.geometry.search import SearchName
from tsrep.geometry.tensors import Points
from tsrep.geometry.thinning import Neighbors, Parts
from tsrep.geometry.twonn import QUERIES, IntrinsicDimension, from_distances, obstacle, slope

_MAX_ADJACENT_SHARE = 0.2
_LEAST_PART = 64
_BLOCKS = 20


def intrinsic_dimension(
    points: Points | Cloud,
    times: Times | None = None,
    *,
    queries: int = QUERIES,
    seed: int = 0,
    search: SearchName = "auto",
) -> IntrinsicDimension:
    """The dimension of a cloud of (N, D) points, by TwoNN on up to `queries` seeded ones.

    Near-copies of a point count as that point. `times` gives each point's step in its series.
    Each moment then counts once, and the moments are thinned until a point's nearest neighbours
    are no longer the steps beside it.
    """
    if queries < MIN_POINTS:
        raise ValueError(f"queries must be at least {MIN_POINTS}, not {queries}.")
    cloud = Cloud.of(points)
    moments = None if times is None else Moments(cloud, times, seed)
    if cloud.reason:
        return _missing(len(cloud), cloud.reason)
    if moments is None:
        found = distinct_neighbors(Parts(cloud, None, 1, seed, search), queries)
        return from_distances(found.distances, len(cloud), seed)
    if len(moments) < MIN_POINTS:
        return _missing(len(moments), f"fewer than {MIN_POINTS} distinct moments")

    stride = 1
    while stride == 1 or len(moments) // stride >= _LEAST_PART:
        parts = Parts(cloud, moments, stride, seed, search)
        if _is_thin_enough(parts.nearest(2, PILOT_QUERIES), parts.size):
            found = distinct_neighbors(parts, queries)
            return _from_thinned(found, parts.size, len(moments), stride)
        stride *= 2
    return _missing(len(moments), "the series is too short for how slowly it moves")


def _missing(used: int, reason: str) -> IntrinsicDimension:
    return IntrinsicDimension(math.nan, math.nan, used, reason)


def _adjacent(found: Neighbors) -> Tensor:
    """The queries where two of the three points follow one another in their part."""
    return found.places.sort(dim=1).values.diff(dim=1).amin(1) <= 1


def _is_thin_enough(found: Neighbors, size: int) -> bool:
    by_chance = 3 * 2 / size  # three pairs, in either order
    return float(_adjacent(found).double().mean()) <= _MAX_ADJACENT_SHARE + by_chance


def _from_thinned(found: Neighbors, size: int, used: int, stride: int) -> IntrinsicDimension:
    """The error is a jackknife over stretches of time, since queries within one are alike."""
    apart = ~_adjacent(found)
    distances, places = found.distances[apart], found.places[apart, 0]
    if reason := obstacle(distances):
        return _missing(used, reason)
    log_ratios, order = (distances[:, 1] / distances[:, 0]).log().sort()
    blocks = (places[order] * _BLOCKS // (size + 1)).long()
    without = torch.stack([slope(log_ratios[blocks != block]) for block in blocks.unique()])
    stderr = math.sqrt((len(without) - 1) * float(without.var(correction=0)))
    return IntrinsicDimension(float(slope(log_ratios)), stderr, used, stride=stride)

"""Estimates intrinsic dimension without the bias from near-copies, overlap and adjacent steps."""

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
    """Estimates a cloud's intrinsic dimension by TwoNN (Facco et al. 2017).

    Each query gives the ratio μ = r₂/r₁ of the distances to its two nearest neighbours. With the n
    ratios sorted, the dimension is the slope through the origin of −ln(1 − i/n) against ln μᵢ, over
    the smallest 90%. It reads low in high dimensions: about 36 for a 50-dimensional Gaussian.

    Near-copies of a point count as that point. With `times`, each moment (step of the series)
    counts once, and the moments are thinned until a point's nearest neighbours are no longer the
    steps beside it. The value is then the column `id_distinct`.

    Args:
        points: An (N, D) tensor or NumPy array, or a `Cloud`.
        times: Each point's step in its series, as (N,) numbers or dates. Only their order counts.
            By default the points are taken to be independent.
        queries: The most points to take ratios at. Their neighbours may be any other points.
        seed: Seeds the choice of queries, and of one point for each moment.
        search: The neighbour search, as in `nearest_neighbors`.

    Returns:
        The estimate. If none can be made, its `value` is NaN and its `reason` says why.

    Examples:
        >>> generator = torch.Generator().manual_seed(0)
        >>> cube = torch.rand(2000, 3, generator=generator)
        >>> points = cube @ torch.randn(3, 16, generator=generator)
        >>> estimate = intrinsic_dimension(points)
        >>> round(estimate.value), estimate.used
        (3, 2000)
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
        adjacent_share = float(_adjacent(parts.nearest(2, PILOT_QUERIES)).double().mean())
        by_chance = 3 * 2 / parts.size  # three pairs, in either order
        if adjacent_share <= _MAX_ADJACENT_SHARE + by_chance:
            found = distinct_neighbors(parts, queries)
            return _from_thinned(found, parts.size, len(moments), stride)
        stride *= 2
    return _missing(len(moments), "the series is too short for how slowly it moves")


def _missing(used: int, reason: str) -> IntrinsicDimension:
    return IntrinsicDimension(math.nan, math.nan, used, reason)


def _adjacent(found: Neighbors) -> Tensor:
    """Marks the queries where two of the three points follow one another in their part."""
    return found.places.sort(dim=1).values.diff(dim=1).amin(1) <= 1


def _from_thinned(found: Neighbors, size: int, used: int, stride: int) -> IntrinsicDimension:
    """Computes TwoNN from the queries whose neighbours are not adjacent in time.

    The error is a jackknife over stretches of time, since the queries within one are alike.
    """
    apart = ~_adjacent(found)
    distances, places = found.distances[apart], found.places[apart, 0]
    if reason := obstacle(distances):
        return _missing(used, reason)
    log_ratios, order = (distances[:, 1] / distances[:, 0]).log().sort()
    blocks = (places[order] * _BLOCKS // (size + 1)).long()
    without = torch.stack([slope(log_ratios[blocks != block]) for block in blocks.unique()])
    stderr = math.sqrt((len(without) - 1) * float(without.var(correction=0)))
    return IntrinsicDimension(float(slope(log_ratios)), stderr, used, stride=stride)

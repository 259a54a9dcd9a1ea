"""Dimension and curvature around single points, to see where in a cloud they are high."""

from typing import NamedTuple

import torch
from torch import Tensor

from tsrep.errors import UsageError
from tsrep.geometry.cloud import Cloud
from tsrep.geometry.crossfit import patch_curvatures
from tsrep.geometry.dimension import intrinsic_dimension
from tsrep.geometry.moments import Moments, Times
from tsrep.geometry.tensors import Points
from tsrep.geometry.thinning import Parts


class LocalValues(NamedTuple):
    """An estimate for each query point."""

    rows: Tensor
    """The queries' rows among the points that were given, in ascending order."""
    values: Tensor


def local_dimension(
    points: Points | Cloud,
    times: Times | None = None,
    *,
    neighbors: int = 20,
    queries: int = 4096,
    seed: int = 0,
) -> LocalValues:
    """Estimates the intrinsic dimension around each of some seeded query points.

    With r₁ … r_k the distances to a query's nearest points, it is (k − 2) / Σ ln(r_k / rᵢ), the
    unbiased form of Levina and Bickel's estimate. Its relative error is 1 / √(k − 3).

    Args:
        points: An (N, D) tensor or array.
        times: Each point's step in its series. The series is then thinned as for
            `intrinsic_dimension`.
        neighbors: The k above.
        queries: The most points to estimate it at.
        seed: Chooses them.

    Raises:
        UsageError: If the cloud's dimension cannot be estimated.

    Examples:
        >>> _ = torch.manual_seed(0)
        >>> line, ball = torch.randn(1000, 1) * torch.eye(1, 4), torch.randn(1000, 4) + 50
        >>> rows, values = local_dimension(torch.cat([line, ball]))
        >>> [round(float(values[part].median())) for part in (rows < 1000, rows >= 1000)]
        [1, 4]
    """
    cloud = Cloud.of(points)
    if reason := (whole := intrinsic_dimension(cloud, times, seed=seed)).reason:
        raise UsageError(f"The dimension cannot be estimated: {reason}.")
    moments = None if times is None else Moments(cloud, times, seed)
    parts = Parts(cloud, moments, whole.stride or 1, seed, "auto")
    if not 3 < neighbors < parts.size:
        raise UsageError(f"neighbors must be from 4 to {parts.size - 1:,}, not {neighbors}.")
    found = parts.nearest(neighbors, queries)
    logs = (found.distances[:, -1:] / found.distances[:, :-1]).log().sum(1)
    return _by_row(cloud, found.rows[:, 0], (neighbors - 2) / logs)


def local_curvature(
    points: Points | Cloud, times: Times | None = None, *, queries: int = 512, seed: int = 0
) -> LocalValues:
    """Estimates the curvature of the patch around each of some seeded query points.

    It is the `norm` of `curvature`, √(Σ‖H‖²/d), before the patches are averaged. One patch's value
    is noisy, and is negative where its two fits disagree. A query whose patch cannot be fitted is
    left out.

    Args:
        points: An (N, D) tensor or array.
        times: Each point's step in its series, if they come from one.
        queries: The most points to estimate it at.
        seed: Chooses them.

    Raises:
        UsageError: If the cloud is too small for patches.

    Examples:
        >>> _ = torch.manual_seed(0)
        >>> sphere = 2 * torch.nn.functional.normalize(torch.randn(3000, 3))
        >>> round(float(local_curvature(sphere).values.median()), 1)
        0.5
    """
    cloud = Cloud.of(points)
    moments = None if times is None else Moments(cloud, times, seed)
    return _by_row(cloud, *patch_curvatures(cloud, moments, queries, seed))


def _by_row(cloud: Cloud, rows: Tensor, values: Tensor) -> LocalValues:
    order = torch.argsort(cloud.rows[rows])
    return LocalValues(cloud.rows[rows][order], values[order])

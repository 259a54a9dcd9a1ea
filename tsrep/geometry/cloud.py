"""A point cloud, cleaned once for every estimator."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from tsrep.geometry.tensors import Points, as_points, chunks, float64_chunks

MIN_POINTS = 10
MAX_NONFINITE_SHARE = 0.01

# Rows are one when closer than both of these: a forward pass's rounding, and a speck of the cloud.
_SAME_BY_LENGTH = 16 * 2**-23
_SAME_BY_RADIUS = 1e-4
_DIRECTIONS = 4
_MAX_LAG = 32


@dataclass(frozen=True)
class Cloud:
    """Finite, distinct points. Give one to several estimators to clean only once."""

    points: Tensor
    radius: float
    """Root-mean-square distance from the mean."""
    duplicates: int
    nonfinite: int
    reason: str | None
    """Why nothing can be estimated from this cloud, if so."""

    @classmethod
    def of(cls, points: "Points | Cloud") -> "Cloud":
        if isinstance(points, Cloud):
            return points
        given = as_points(points)
        finite = _without(given, ~given.amax(1).isfinite() | ~given.amin(1).isfinite())
        nonfinite = len(given) - len(finite)
        mean, radius = mean_and_radius(finite)
        distinct = _without(finite, _repeated_rows(finite, radius))
        if len(distinct) < len(finite):
            mean, radius = mean_and_radius(distinct)

        reason = None
        if nonfinite > MAX_NONFINITE_SHARE * len(given):
            reason = f"{nonfinite} of {len(given)} points are not finite"
        elif len(distinct) < MIN_POINTS:
            reason = f"fewer than {MIN_POINTS} distinct points"
        elif radius <= 16 * torch.finfo(given.dtype).eps * float(mean.norm()):
            reason = "the points differ only by rounding"
        return cls(distinct, radius, len(finite) - len(distinct), nonfinite, reason)

    def __len__(self) -> int:
        return len(self.points)

    @property
    def width(self) -> int:
        return self.points.shape[1]


def mean_and_radius(points: Tensor) -> tuple[Tensor, float]:
    mean = points.new_zeros(points.shape[1], dtype=torch.float64)
    if len(points) == 0:
        return mean, math.nan
    for chunk in float64_chunks(points):
        mean += chunk.sum(0)
    mean /= len(points)
    squares = sum(torch.linalg.vector_norm(chunk - mean) ** 2 for chunk in float64_chunks(points))
    return mean, math.sqrt(squares / len(points))


def covariance(points: Tensor) -> Tensor:
    mean, _ = mean_and_radius(points)
    total = mean.new_zeros(len(mean), len(mean))
    for chunk in float64_chunks(points):
        centred = chunk - mean
        total.addmm_(centred.T, centred)
    return total / len(points)


def _without(points: Tensor, dropped: Tensor) -> Tensor:
    return points[~dropped] if dropped.any() else points


def _repeated_rows(points: Tensor, radius: float) -> Tensor:
    """Mark all but one of each set of rows that count as the same point.

    Such rows are as close along any direction, so they nearly adjoin when sorted along one.
    """
    repeated = points.new_zeros(len(points), dtype=torch.bool)
    if len(points) < 2:
        return repeated
    generator = torch.Generator().manual_seed(0)
    directions = torch.randn(
        points.shape[1], _DIRECTIONS, generator=generator, dtype=torch.float64, device="cpu"
    )
    directions = (directions / directions.norm(dim=0)).to(points.device)
    # Measured from a point of the cloud, a constant layer casts exactly equal shadows.
    shadows = torch.cat([(chunk - points[0]) @ directions for chunk in float64_chunks(points)])
    lengths = torch.cat([chunk.norm(dim=1) for chunk in float64_chunks(points)])
    tolerance = (_SAME_BY_LENGTH * lengths).clamp(max=_SAME_BY_RADIUS * radius)

    for shadow in shadows.T:
        alive = (~repeated).nonzero()[:, 0]
        line, order = shadow[alive].sort(stable=True)
        order = alive[order]
        reach = tolerance[order]
        for lag in range(1, _MAX_LAG + 1):
            near = (line[lag:] - line[:-lag] <= reach[lag:]) & ~repeated[order[lag:]]
            if not near.any():  # nor will any greater lag be near: the scan is complete
                return repeated
            earlier, later = order[:-lag][near], order[lag:][near]
            near = (shadows[earlier] - shadows[later]).abs().amax(1) <= tolerance[later]
            earlier, later = earlier[near], later[near]
            for part in chunks(len(later), 8 * points.shape[1], points.device):
                gaps = (points[earlier[part]].double() - points[later[part]]).norm(dim=1)
                repeated[later[part]] = gaps <= tolerance[later[part]]
    return repeated

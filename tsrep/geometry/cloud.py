"""A point cloud, cleaned once for every estimator."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from tsrep.geometry.neighbors import NeighborIndex
from tsrep.geometry.tensors import Points, as_points, chunks
from tsrep.utils.threads import own_cache

MIN_POINTS = 10
MAX_NONFINITE_SHARE = 0.01

# Rows are one when closer than both of these: a forward pass's rounding, and a speck of the cloud.
_SAME_BY_LENGTH = 16 * 2**-23
_SAME_BY_RADIUS = 1e-4
_DIRECTIONS = 4
_MAX_LAG = 32


@dataclass(frozen=True)
class Cloud:
    """A point cloud whose points are finite and distinct.

    Every estimator cleans its points in this way. To clean only once, build a cloud with `Cloud.of`
    and give it to several. Non-finite rows are dropped, and rows a and b are merged when ‖a − b‖ ≤
    min(16·2⁻²³·‖a‖, 10⁻⁴·radius).

    Examples:
        >>> points = torch.eye(12)
        >>> cloud = Cloud.of(torch.cat([points, points[:2], torch.full((1, 12), torch.nan)]))
        >>> len(cloud), cloud.duplicates, cloud.nonfinite
        (12, 2, 1)
        >>> cloud.reason
        '1 of 15 points are not finite'
    """

    points: Tensor
    """The points that are left, as (N, D) in float32 or float64."""
    rows: Tensor
    """Each point's row among those that were given, as (N,)."""
    mean: Tensor
    """The mean point, as (D,) in float64."""
    radius: float
    """The root-mean-square distance from the mean."""
    duplicates: int
    """The number of rows that were merged into another."""
    nonfinite: int
    """The number of rows that were dropped for holding NaN or infinity."""
    reason: str | None
    """Why nothing can be estimated from this cloud, or None if it is usable."""

    @classmethod
    def of(cls, points: "Points | Cloud") -> "Cloud":
        """Cleans points into a cloud.

        Args:
            points: An (N, D) tensor or NumPy array. A `Cloud` is returned as it is.

        Returns:
            The cloud. It has a `reason` if over 1% of the rows are not finite, if under 10 are
            distinct, or if they differ only by rounding.
        """
        if isinstance(points, Cloud):
            return points
        given = as_points(points)
        rows = torch.arange(len(given), device=given.device)
        finite, survey = given, _survey(given)
        if not survey.lengths.isfinite().all():
            rows = rows[given.amax(1).isfinite() & given.amin(1).isfinite()]
            finite = given[rows]
            survey = _survey(finite)
        nonfinite, distinct = len(given) - len(finite), finite
        if (repeated := _repeated_rows(finite, survey)).any():
            distinct, rows = finite[~repeated], rows[~repeated]
            survey = _survey(distinct)
        mean, radius = survey.mean, survey.radius

        reason = None
        if nonfinite > MAX_NONFINITE_SHARE * len(given):
            reason = f"{nonfinite} of {len(given)} points are not finite"
        elif len(distinct) < MIN_POINTS:
            reason = f"fewer than {MIN_POINTS} distinct points"
        elif radius <= 16 * torch.finfo(given.dtype).eps * float(mean.norm()):
            reason = "the points differ only by rounding"
        return cls(distinct, rows, mean, radius, len(finite) - len(distinct), nonfinite, reason)

    def __len__(self) -> int:
        return len(self.points)

    @property
    def width(self) -> int:
        """The number of features per point, D."""
        return self.points.shape[1]

    @property
    @own_cache
    def index(self) -> NeighborIndex:
        """The cloud's nearest-neighbour index, which is built on first use."""
        return NeighborIndex(self.points)

    def covariance(self) -> Tensor:
        """Returns the (D, D) covariance matrix in float64, normalised by N."""
        total = self.mean.new_zeros(self.width, self.width)
        for rows in chunks(len(self), 8 * self.width, self.points.device, caches=2):
            centred = self.points[rows].double() - self.mean
            total.addmm_(centred.T, centred)
        return total / len(self)


class _Survey(NamedTuple):
    mean: Tensor
    radius: float
    lengths: Tensor
    projections: Tensor
    """Each point's coordinates along a few fixed, random directions."""


def _survey(points: Tensor) -> _Survey:
    """Computes the statistics that cleaning needs, in one pass over the points."""
    generator = torch.Generator().manual_seed(0)
    directions = torch.randn(
        points.shape[1], _DIRECTIONS, generator=generator, dtype=torch.float64, device="cpu"
    )
    directions = (directions / directions.norm(dim=0)).to(points.device)
    # Measured from a point of the cloud, nothing cancels, and a constant layer gives exact zeros.
    origin = points[:1].double().sum(0)
    lengths, projections = origin.new_empty(len(points)), origin.new_empty(len(points), _DIRECTIONS)
    total, squares = torch.zeros_like(origin), origin.new_zeros(())
    for rows in chunks(len(points), 16 * points.shape[1], points.device):
        chunk = points[rows].to(torch.float64, memory_format=torch.contiguous_format, copy=True)
        lengths[rows] = torch.linalg.vector_norm(chunk, dim=1)
        chunk -= origin
        projections[rows] = chunk @ directions
        total += chunk.sum(0)
        squares += chunk.view(-1) @ chunk.view(-1)
    shift = total / len(points)
    radius = (squares / len(points) - shift @ shift).clamp(min=0).sqrt()
    return _Survey(origin + shift, float(radius), lengths, projections)


def _repeated_rows(points: Tensor, survey: _Survey) -> Tensor:
    """Marks all but one of each set of rows that count as the same point.

    Such rows are as close along any direction, so they nearly adjoin when sorted along one.
    """
    repeated = points.new_zeros(len(points), dtype=torch.bool)
    projections = survey.projections
    tolerance = (_SAME_BY_LENGTH * survey.lengths).clamp(max=_SAME_BY_RADIUS * survey.radius)

    for projection in projections.T:
        alive = (~repeated).nonzero()[:, 0]
        line, order = projection[alive].sort(stable=True)
        order = alive[order]
        reach = tolerance[order]
        for lag in range(1, _MAX_LAG + 1):
            near = (line[lag:] - line[:-lag] <= reach[lag:]) & ~repeated[order[lag:]]
            if not near.any():  # nor will any greater lag be near: the scan is complete
                return repeated
            earlier, later = order[:-lag][near], order[lag:][near]
            near = (projections[earlier] - projections[later]).abs().amax(1) <= tolerance[later]
            earlier, later = earlier[near], later[near]
            for part in chunks(len(later), 8 * points.shape[1], points.device):
                gaps = (points[earlier[part]].double() - points[later[part]]).norm(dim=1)
                repeated[later[part]] = gaps <= tolerance[later[part]]
    return repeated

"""Mean absolute principal curvature (MAPC) by CAML, and the same for a cloud with no bend."""

import math
from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias

import torch
from torch import Tensor

from tsrep.errors import UsageError
from tsrep.geometry.cloud import Cloud, mean_and_radius
from tsrep.geometry.histogram import histogram
from tsrep.geometry.neighbors import nearest_neighbors
from tsrep.geometry.quadric import fit_quadrics, unknowns
from tsrep.geometry.search import SearchName
from tsrep.geometry.tensors import Points, chunks, float64_chunks, random_subset
from tsrep.geometry.twonn import IntrinsicDimension, intrinsic_dimension

DimRule: TypeAlias = int | Literal["round", "ceil"]

MAX_DIM = 20
_MIN_POINTS_PER_NEIGHBOR = 8


@dataclass(frozen=True, kw_only=True)
class Curvature:
    mapc: float = math.nan
    stderr: float = math.nan
    """Standard error of `mapc` over the queries."""
    norm: float = math.nan
    """Mean of √(Σ‖H‖² / dim): 1/r for a sphere, however many normals it has."""
    dim: int | None = None
    neighbors: int | None = None
    used: int
    """Points left after merging duplicates and dropping non-finite rows."""
    skipped: int | None = None
    """Queries whose neighbourhood was too thin to fit."""
    reason: str | None = None
    """Why the values are NaN, if they are."""
    histogram: tuple[int, ...] | None = field(default=None, repr=False)
    """Counts of the absolute principal curvatures, over `histogram.BIN_EDGES`."""


def curvature(
    points: Points | Cloud,
    dim: DimRule | None = None,
    *,
    estimate: IntrinsicDimension | None = None,
    neighbors: int = 64,
    queries: int = 512,
    seed: int = 0,
    search: SearchName = "auto",
) -> Curvature:
    """Curvature at up to `queries` seeded points, each fitted to its nearest neighbours.

    `dim` is the manifold's dimension, or how to get it from the intrinsic dimension: "round"
    (the default) or "ceil". Pass the cloud's `estimate` if you have it already. `neighbors` is
    raised where the fit needs more.
    """
    rule = "round" if dim is None else dim
    check_dim_rule(rule)
    if queries < 2:
        raise ValueError(f"queries must be at least 2, not {queries}.")
    cloud = Cloud.of(points)
    if cloud.reason:
        return Curvature(used=len(cloud), reason=cloud.reason)
    rows = random_subset(len(cloud), queries, seed, cloud.points.device)
    if not isinstance(rule, str):
        return _curvature_at(cloud, rows, int(rule), neighbors, search)

    estimate = estimate or intrinsic_dimension(cloud, seed=seed, search=search)
    if estimate.reason:
        return Curvature(used=len(cloud), reason=estimate.reason)
    highest = max(1, round(estimate.value) if rule == "round" else math.ceil(estimate.value))
    for candidate in range(highest, 0, -1):
        result = _curvature_at(cloud, rows, candidate, neighbors, search)
        if not _mostly_skipped(result.skipped or 0, len(rows)):
            break
    return result


def flat_curvature(
    points: Points | Cloud,
    dim: int,
    *,
    neighbors: int = 64,
    queries: int = 512,
    seed: int = 0,
    search: SearchName = "auto",
) -> Curvature:
    """`curvature` of a Gaussian cloud of equal size and covariance: what thickness alone reads."""
    cloud = Cloud.of(points)
    twin = cloud if cloud.reason else _gaussian_twin(cloud.points, seed)
    return curvature(twin, dim, neighbors=neighbors, queries=queries, seed=seed, search=search)


def check_dim_rule(rule: DimRule) -> None:
    if rule not in ("round", "ceil") and (isinstance(rule, str) or rule < 1 or rule % 1):
        raise UsageError(f"dim must be 'round', 'ceil' or a positive integer, not {rule!r}.")


def _curvature_at(
    cloud: Cloud, rows: Tensor, dim: int, neighbors: int, search: SearchName
) -> Curvature:
    k = max(neighbors, math.ceil(1.5 * unknowns(dim)))
    blank = Curvature(dim=dim, neighbors=k, used=len(cloud))
    if dim > MAX_DIM:
        return replace(blank, reason=f"dimension {dim} is above the limit of {MAX_DIM}")
    if dim >= cloud.width:
        return replace(blank, reason=f"dimension {dim} leaves no normal at width {cloud.width}")
    if len(cloud) < (needed := _MIN_POINTS_PER_NEIGHBOR * k):
        return replace(blank, reason=f"{k} neighbours need {needed} distinct points")

    points = cloud.points
    _, nearest = nearest_neighbors(points, k, rows, search)
    means, norms, counts = [], [], []
    for part in chunks(len(rows), 8 * k * (cloud.width + 2 * k), points.device):
        differences = points[nearest[part]].double().sub_(points[rows[part], None])
        principal = fit_quadrics(differences, dim).curvatures  # (fitted, normals, dim)
        means.append(principal.abs().mean((1, 2)))
        norms.append((principal.square().sum((1, 2)) / dim).sqrt())
        counts.append(histogram(principal))
    per_query = torch.cat(means)

    skipped = len(rows) - len(per_query)
    if _mostly_skipped(skipped, len(rows)):
        reason = f"{skipped} of {len(rows)} neighbourhoods are too thin for dimension {dim}"
        return replace(blank, skipped=skipped, reason=reason)
    return replace(
        blank,
        mapc=float(per_query.mean()),
        stderr=float(per_query.std()) / math.sqrt(len(per_query)),
        norm=float(torch.cat(norms).mean()),
        skipped=skipped,
        histogram=tuple(torch.stack(counts).sum(0).tolist()),
    )


def _mostly_skipped(skipped: int, queries: int) -> bool:
    return 2 * skipped > queries


def _gaussian_twin(points: Tensor, seed: int) -> Tensor:
    """Drawn along the principal axes: curvature is blind to rotation and shift."""
    mean, _ = mean_and_radius(points)
    covariance = mean.new_zeros(len(mean), len(mean))
    for chunk in float64_chunks(points):
        centred = chunk - mean
        covariance.addmm_(centred.T, centred, alpha=1 / len(points))
    spreads = torch.linalg.eigvalsh(covariance).clamp(min=0).sqrt()
    generator = torch.Generator(points.device).manual_seed(seed)
    return torch.empty_like(points).normal_(generator=generator).mul_(spreads.to(points.dtype))

"""Mean absolute principal curvature (MAPC) by CAML, and its baseline on a flat cloud."""

import math
from dataclasses import replace
from typing import Literal, TypeAlias

import torch
from torch import Tensor

from tsrep.errors import UsageError
from tsrep.geometry.cloud import Cloud
from tsrep.geometry.fits import NEIGHBORS, Fits, Mapc
from tsrep.geometry.neighbors import differences
from tsrep.geometry.search import SearchName
from tsrep.geometry.tensors import Points, chunks, random_subset
from tsrep.geometry.twonn import IntrinsicDimension, twonn

DimRule: TypeAlias = int | Literal["round", "ceil"]

QUERIES = 512

_MIN_POINTS_PER_NEIGHBOR = 8
# Where rare creases hold all of the bend, the error exceeds this share, and more points are asked.
_ROUGH, _MORE_QUERIES = 0.1, 4


def mapc(
    points: Points | Cloud,
    rule: DimRule = "round",
    *,
    estimate: IntrinsicDimension | None = None,
    neighbors: int = NEIGHBORS,
    queries: int = QUERIES,
    seed: int = 0,
    search: SearchName = "auto",
) -> Mapc:
    """Estimates MAPC from fits around `queries` seeded points, or more if its error is large.

    `rule` is the manifold's dimension, or how to get it from the paper's ID: "round" or "ceil".
    Pass the cloud's `estimate` if you have it already. `neighbors` is raised where the fit needs
    more.
    """
    check_dim_rule(rule)
    if queries < 2:
        raise ValueError(f"queries must be at least 2, not {queries}.")
    cloud = Cloud.of(points)
    if cloud.reason:
        return Mapc(used=len(cloud), reason=cloud.reason)
    rows = random_subset(len(cloud), _MORE_QUERIES * queries, seed, cloud.points.device)
    if isinstance(rule, str):
        estimate = estimate or twonn(cloud, seed=seed, search=search)
        if estimate.reason:
            return Mapc(used=len(cloud), reason=estimate.reason)

    fits = Fits(first_dim(rule, estimate), cloud.width, len(cloud), neighbors)
    if fits.obstacle:
        return fits.result()
    needed = _MIN_POINTS_PER_NEIGHBOR * fits.neighbors
    if len(cloud) < needed:
        reason = f"{fits.neighbors} neighbours need {needed} distinct points"
        return replace(fits.blank, reason=reason)

    first, further = rows[:queries], rows[queries:]
    _, nearest = cloud.index.nearest(fits.neighbors, first, search)
    _add_fits(fits, cloud, first, nearest)
    while isinstance(rule, str) and fits.mostly_skipped and fits.dim > 1:
        fits = fits.lowered()
        _add_fits(fits, cloud, first, nearest)
    result = fits.result()
    if len(further) and result.stderr > _ROUGH * result.mapc:
        _add_fits(fits, cloud, further, cloud.index.nearest(fits.neighbors, further, search)[1])
        return fits.result()
    return result


def _add_fits(fits: Fits, cloud: Cloud, rows: Tensor, nearest: Tensor) -> None:
    """Fits a quadric around each of `rows`, in batches that keep the memory bounded."""
    k = fits.neighbors
    for batch in chunks(len(rows), 8 * k * k, rows.device, caches=4):
        asked, near = rows[batch], nearest[batch, :k]
        parts = chunks(len(asked), 8 * k * cloud.width, rows.device)
        fits.add((differences(cloud.points, asked[p], near[p]) for p in parts), len(asked))


def flat_mapc(
    points: Points | Cloud,
    dim: int,
    *,
    neighbors: int = NEIGHBORS,
    seed: int = 0,
    search: SearchName = "auto",
) -> Mapc:
    """Returns the MAPC of a Gaussian cloud of equal size and covariance.

    That cloud is flat, so this is what thickness alone reads.
    """
    cloud = Cloud.of(points)
    twin = cloud if cloud.reason else _gaussian_twin(cloud, seed)
    return mapc(twin, dim, neighbors=neighbors, seed=seed, search=search)


def check_dim_rule(rule: DimRule) -> None:
    """Raises a UsageError unless the rule is "round", "ceil" or a positive integer."""
    if rule not in ("round", "ceil") and (isinstance(rule, str) or rule < 1 or rule % 1):
        raise UsageError(f"dim must be 'round', 'ceil' or a positive integer, not {rule!r}.")


def first_dim(rule: DimRule, estimate: IntrinsicDimension | None) -> int:
    """Returns the dimension to try first. `estimate` may be None only if the rule is a number."""
    if not isinstance(rule, str):
        return int(rule)
    assert estimate is not None
    return max(1, round(estimate.value) if rule == "round" else math.ceil(estimate.value))


def _gaussian_twin(cloud: Cloud, seed: int) -> Tensor:
    """Draws the Gaussian cloud along the principal axes: curvature ignores rotation and shift."""
    points = cloud.points
    spreads = torch.linalg.eigvalsh(cloud.covariance()).clamp(min=0).sqrt()
    generator = torch.Generator(points.device).manual_seed(seed)
    return torch.empty_like(points).normal_(generator=generator).mul_(spreads.to(points.dtype))

"""Curvature that tells bending from thickness, by fitting each patch twice.

The square of one fitted Hessian is mostly the square of its noise. The product of two, fitted to
folds with independent noise, has the true square as its mean.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from tsrep.errors import UsageError
from tsrep.geometry.cloud import Cloud
from tsrep.geometry.folds import Fold, deal
from tsrep.geometry.moments import Moments
from tsrep.geometry.patches import Frames, Patches, frames_of, patches_of
from tsrep.geometry.quadric import unknowns
from tsrep.geometry.tensors import chunks, full_precision, random_subset

MIN_POINTS = 300
LEAST_NEIGHBORS = 96
TRIMMED_SHARE = 0.1

_QUERIES = 96
_PATCH_SHARE = 0.1
_LEAST_FITTED_SHARE = 0.25
_MIN_PIVOT_RATIO = 1e-3
_SHAPE_ERROR = 0.15
_ROUNDING = 1e-4
# Folds that remember one another share their noise. Flat AR(1) clouds then read squares of up to
# twice this for each unit of correlation.
_MEMORY_ERROR = 3


class Bend(NamedTuple):
    """A cross-fitted curvature with its error and patch dimension, or NaN with a reason."""

    value: float = math.nan
    stderr: float = math.nan
    dim: int | None = None
    reason: str | None = None


class _Fit(NamedTuple):
    """The quadrics that were fitted to each query's patch in one fold."""

    hessians: Tensor
    """(queries, entries, width), scaled so that a sum of squares is the Frobenius norm's."""
    weights: Tensor
    """(queries, entries, neighbours): what each point adds to them, per unit of its residual."""
    residuals: Tensor
    """(queries, neighbours, width), as if the point had been left out of the fit."""
    spread: Tensor
    """The mean squared distance from the centre along the tangent."""
    sound: Tensor


class _Patches(NamedTuple):
    """The patches of a cloud that could be fitted, in units of its radius."""

    rows: Tensor
    """Their queries' rows in the cloud."""
    squares: Tensor
    """⟨H₁, H₂⟩ / d."""
    spreads: Tensor
    influences: Tensor
    """What each block of points adds to each square."""
    dim: int
    memory: float


def patch_curvatures(
    cloud: Cloud, moments: Moments | None, queries: int, seed: int
) -> tuple[Tensor, Tensor]:
    """Returns the rows of the queries whose patch could be fitted, and each patch's curvature."""
    if reason := _obstacle(cloud, moments):
        raise UsageError(f"The curvature cannot be estimated: {reason}.")
    found = _fitted_patches(cloud, moments, queries, seed)
    sizes = found.squares.abs()
    return found.rows, (sizes / (1 + sizes * found.spreads)).sqrt().copysign(
        found.squares
    ) / cloud.radius


def cross_fitted(cloud: Cloud, moments: Moments | None, seed: int) -> Bend:
    """Estimates √(Σ‖H‖² / d) over the normals' Hessians H. The patches' shape gives d."""
    if reason := _obstacle(cloud, moments):
        return Bend(reason=reason)
    rows, squares, spreads, influences, dim, memory = _fitted_patches(
        cloud, moments, _QUERIES, seed
    )
    if len(rows) < _LEAST_FITTED_SHARE * _QUERIES:
        lacking = "few patches recur at other times" if moments else "the clusters are too small"
        return Bend(dim=dim, reason=lacking)
    square, error = _trimmed_mean(squares, influences)
    error = math.hypot(error, _MEMORY_ERROR * memory)
    spread = float(spreads.median())

    def root(square: float) -> float:
        """Takes a signed root that undoes a parabola's bias on a wide patch.

        Uncorrected, a sphere of radius r reads the square 1 / (r² − s²), where s² is the spread.
        """
        return math.copysign(math.sqrt(abs(square) / (1 + abs(square) * spread)), square)

    # The root's slope is infinite at 0, so the error is half of its fall over two errors of the
    # square. A value is then two errors above 0 exactly when its square is.
    square = max(square, 0)
    sampling = (root(square) - root(square - 2 * error)) / 2
    # That correction is exact for no shape, and is trusted the less the larger it is.
    systematic = _SHAPE_ERROR * root(square) * (square * spread / (1 + square * spread)) ** 2
    stderr = max(math.hypot(sampling, systematic), _ROUNDING)
    return Bend(root(square) / cloud.radius, stderr / cloud.radius, dim)


def _obstacle(cloud: Cloud, moments: Moments | None) -> str | None:
    """Returns why no patch can be fitted, if so."""
    if cloud.reason:
        return cloud.reason
    if len(moments or cloud) < MIN_POINTS:
        return f"fewer than {MIN_POINTS} distinct {'moments' if moments else 'points'}"
    return "dimension 1 leaves no normal at width 1" if cloud.width == 1 else None


def _fitted_patches(cloud: Cloud, moments: Moments | None, count: int, seed: int) -> _Patches:
    with full_precision():
        (framing, *fitting), memory = deal(cloud, moments, seed)
        size = len(framing.points)
        queries = random_subset(size, count, seed, cloud.points.device)
        neighbors = max(LEAST_NEIGHBORS, round(_PATCH_SHARE * size))
        frames = frames_of(framing, queries, min(neighbors, size))
        dim = frames.tangents.shape[1]
        if neighbors < 3 * unknowns(dim):
            neighbors = 3 * unknowns(dim)
            frames = frames_of(framing, queries, min(neighbors, size), dim)
        sound, products, spreads, influences = _products(fitting, frames, neighbors)
    rows = framing.rows[queries][sound]
    return _Patches(
        rows, products[sound] / dim, spreads[sound], influences[sound] / dim, dim, memory
    )


def _products(folds: list[Fold], frames: Frames, neighbors: int) -> list[Tensor]:
    """Returns whether each patch is sound, its ⟨H₁, H₂⟩, its spread and each block's influence."""
    patches = [patches_of(fold, frames, neighbors) for fold in folds]
    blocks = 1 + max(int(fold.blocks.max()) for fold in folds)
    count, width = frames.centres.shape
    parts = []
    for part in chunks(count, 4 * neighbors * width, frames.centres.device):
        own = [Patches(*(field[part] for field in each)) for each in patches]
        fits = [
            _fit(fold.points, each, frames.centres[part], frames.tangents[part])
            for fold, each in zip(folds, own, strict=True)
        ]
        influences = []
        for fold, each, fit, other in zip(folds, own, fits, fits[::-1], strict=True):
            by_point = (fit.weights * (other.hessians @ fit.residuals.mT)).sum(1)
            by_block = by_point.new_zeros(len(by_point), blocks)
            influences.append(by_block.scatter_add_(1, fold.blocks[each.rows], by_point))
        first, second = fits
        sound = first.sound & second.sound
        product = (first.hessians * second.hessians).sum((1, 2))
        spread = (first.spread + second.spread) / 2
        parts.append((sound, product.double(), spread, torch.cat(influences, dim=1).double()))
    return [torch.cat(field) for field in zip(*parts, strict=True)]


def _fit(points: Tensor, patches: Patches, centres: Tensor, tangents: Tensor) -> _Fit:
    """Fits the offsets from each patch's centre as a + g·u + ½uᵀHu, by least squares.

    The offsets along the tangent are u itself, so they add nothing to H and need no removing.
    """
    dim = tangents.shape[1]
    design, spread = quadric_design(patches.coordinates.double(), patches.inside)
    units = torch.linalg.vector_norm(design, dim=1, keepdim=True)
    design = design / units
    factor, failure = torch.linalg.cholesky_ex(design.mT @ design)
    sound = (failure == 0) & (factor.diagonal(dim1=1, dim2=2).amin(1) >= _MIN_PIVOT_RATIO)
    sound &= patches.inside.sum(1) >= 1.5 * design.shape[2]

    solver = torch.cholesky_solve(design.mT, factor)  # (queries, unknowns, neighbours)
    leverage = (design * solver.mT).sum(2)
    offsets = points[patches.rows].sub_(centres[:, None])
    coefficients = solver.float() @ offsets
    residuals = offsets.baddbmm_(design.float(), coefficients, alpha=-1)
    scale = 1 / units.mT[:, 1 + dim :]
    weights = solver[:, 1 + dim :] * scale / (1 - leverage[:, None]).clamp(min=0.1)
    hessians = coefficients[:, 1 + dim :] * scale.float()
    return _Fit(hessians, weights.float(), residuals, spread, sound)


def quadric_design(coordinates: Tensor, inside: Tensor) -> tuple[Tensor, Tensor]:
    """Returns the terms of a + g·u + ½uᵀHu as (queries, neighbours, unknowns), and the spreads."""
    inside, counts = inside[..., None], inside.sum(1).clamp(min=1)
    u = coordinates * inside
    spread = u.square().sum((1, 2)) / counts
    u = (u - u.sum(1, keepdim=True) / counts[:, None, None]) * inside
    i, j = torch.triu_indices(u.shape[2], u.shape[2], device=u.device)
    # An entry off the diagonal stands for two, so it is fitted at √2 times its size.
    quadratic = u[..., i] * u[..., j] * torch.where(i == j, 0.5, math.sqrt(0.5))
    return torch.cat([inside, u, quadratic], dim=2), spread


def _trimmed_mean(values: Tensor, influences: Tensor) -> tuple[float, float]:
    """Returns the mean without either tail, and its error from the choice of queries and blocks."""
    cut = int(TRIMMED_SHARE * len(values))
    ordered, order = values.sort()
    kept = slice(cut, len(values) - cut)
    middle = ordered[kept]
    of_queries = ordered.clamp(middle[0], middle[-1]).var() * len(values) / len(middle) ** 2
    of_blocks = influences[order[kept]].mean(0).square().sum()
    return float(middle.mean()), math.sqrt(of_queries + of_blocks)

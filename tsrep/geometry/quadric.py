"""The local fit of CAML (Li 2018): a quadric through each query, over its tangent space."""

from collections.abc import Iterable
from typing import NamedTuple

import torch
from torch import Tensor

from tsrep.geometry.eigen import eigh, eigvalsh

# A neighbourhood is too thin for d dimensions when its d-th axis is under this share of its first.
_MIN_AXIS_RATIO = 0.01
# The normal equations square the conditioning; below this pivot ratio they return noise.
_MIN_PIVOT_RATIO = 1e-6


class Quadrics(NamedTuple):
    """The quadrics of those queries that could be fitted."""

    curvatures: Tensor
    """(fitted, normals, dim): the principal curvatures."""
    reach: Tensor
    """(fitted,): the neighbours' root-mean-square distance along the tangent."""


def unknowns(dim: int) -> int:
    """Counts a fit's coefficients per normal: those of a gradient and a symmetric Hessian."""
    return dim * (dim + 3) // 2


def fit_quadrics(differences: Iterable[Tensor], dim: int) -> Quadrics:
    """Fits a quadric to each query's (K, D) float64 differences to its neighbours.

    The differences come in parts, which can be small while the eigenproblems are solved together.
    Queries whose neighbourhood is too thin or singular are left out.
    """
    coordinates = _principal_coordinates(differences)
    tangent, normal = coordinates[..., :dim], coordinates[..., dim:]
    singular_values = torch.linalg.vector_norm(tangent, dim=1)  # (queries, dim)
    thick = singular_values[:, -1] >= _MIN_AXIS_RATIO * singular_values[:, 0]

    # Every tangent axis gets unit mean square, which keeps the normal equations well conditioned.
    units = singular_values / tangent.shape[1] ** 0.5
    scaled = tangent / units[:, None]
    i, j = torch.triu_indices(dim, dim, device=tangent.device)
    design = torch.cat([scaled, scaled[..., i] * scaled[..., j]], dim=2)  # (queries, K, unknowns)
    factor, failure = torch.linalg.cholesky_ex(design.mT @ design)
    pivots = factor.diagonal(dim1=1, dim2=2)
    fitted = thick & (failure == 0) & (pivots.amin(1) >= _MIN_PIVOT_RATIO * pivots.amax(1))

    coefficients = torch.cholesky_solve((design.mT @ normal)[fitted], factor[fitted])
    quadratic = coefficients[:, dim:].mT / (units[:, i] * units[:, j])[fitted, None]
    upper = quadratic.new_zeros(*quadratic.shape[:2], dim, dim)
    upper[..., i, j] = quadratic
    # In ½ uᵀHu the term uᵢuⱼ has the weight Hᵢⱼ, and uᵢ² has Hᵢᵢ / 2.
    return Quadrics(eigvalsh(upper + upper.mT), torch.linalg.vector_norm(units[fitted], dim=1))


def _principal_coordinates(parts: Iterable[Tensor]) -> Tensor:
    """Returns U·S of the uncentred SVD, longest axis first, by way of the smaller Gram matrix."""
    kept = []
    for part in parts:
        narrow = part.shape[2] <= part.shape[1]
        kept.append(part if narrow else part @ part.mT)
    joined = torch.cat(kept)
    if narrow:
        return joined @ eigh(joined.mT @ joined)[1].flip(2)
    squares, vectors = eigh(joined)
    return vectors.mul_(squares.clamp(min=0).sqrt()[:, None]).flip(2)

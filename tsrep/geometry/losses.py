"""A batch's dimension and curvature as losses, on the formulas of the estimators.

Neighbours are chosen without gradients, and the rest is differentiable. Neither value changes when
the points are rotated, shifted or rescaled.
"""

import math

import torch
from torch import Tensor

from tsrep.geometry.crossfit import LEAST_NEIGHBORS, TRIMMED_SHARE, quadric_design
from tsrep.geometry.folds import Fold, folds_of_runs
from tsrep.geometry.patches import DEFAULT_DIM, Frames, extent, patch_dimension, patches_of
from tsrep.geometry.quadric import unknowns
from tsrep.geometry.tensors import full_precision, squared_distances
from tsrep.geometry.twonn import slope

_MOST_POINTS = 4096
_DIMENSION_QUERIES, _LEAST_QUERIES = 1024, 10
_PATCHES, _ROUNDS = 24, 4
# In units of the radius. Points that are nearer are one point, as in a `Cloud`.
_SAME = 1e-3
_RIDGE = 1e-6
_LEAST_GAP = 0.01


def dimension_loss(points: Tensor, times: Tensor | None = None, apart: int = 1) -> Tensor:
    """Returns the TwoNN dimension of a batch's points, with its gradient.

    A query and its two neighbours are all at least `apart` in time from one another. Copies of one
    moment are thus never compared, and moving them together gains nothing.

    Args:
        points: (N, D). At most 4,096 of them are used.
        times: Each point's step in its series, as (N,) integers. By default all are independent.
        apart: The least difference in `times` at which two points are independent.

    Returns:
        A scalar. It is NaN, without a gradient, if under 10 points have two such neighbours.

    Examples:
        >>> _ = torch.manual_seed(0)
        >>> points = (torch.rand(2000, 3) @ torch.randn(3, 16)).requires_grad_()
        >>> loss = dimension_loss(points)
        >>> round(loss.item()), loss.requires_grad
        (3, True)
    """
    with full_precision():
        points, times = _standardized(points, times)
        queries = _spread(len(points), _DIMENSION_QUERIES, points.device)
        with torch.no_grad():
            squares, latest, neighbors = squared_distances(points[queries], points), queries, []
            torch.threshold_(squares, _SAME**2, math.inf)
            for _ in range(2):
                own = times[latest, None]
                squares.masked_fill_((times > own - apart) & (times < own + apart), math.inf)
                nearest, latest = squares.min(1)
                neighbors.append(latest)
                squares.scatter_(1, latest[:, None], math.inf)
        asked = points[queries]
        first, second = ((asked - points[each]).norm(dim=1) for each in neighbors)
        # Far from the centre, rounding in those squares lets a duplicate pass for a neighbour.
        is_found = nearest.isfinite() & (first.minimum(second) >= _SAME / 2)
        if is_found.sum() < _LEAST_QUERIES:
            return points.new_tensor(math.nan)
        return slope((second[is_found] / first[is_found]).log().sort().values)


def curvature_loss(points: Tensor, times: Tensor | None = None, apart: int = 1) -> Tensor:
    """Returns the square of a batch's curvature × radius, with its gradient.

    As in `curvature`, it is the product of two Hessians that are fitted to independent points, so
    thickness adds noise but no bend. The patches' dimension is chosen as there, but is at most 4.
    One batch's value is too noisy to report, and may be below 0.

    Args:
        points: (N, D). At most 4,096 of them are used.
        times: Each point's step in its series, as (N,) integers. By default all are independent.
        apart: The least difference in `times` at which two points are independent.

    Returns:
        A scalar. It is NaN, without a gradient, if the points are too few to fit any patch.

    Examples:
        On a sphere it is 1, whatever the radius.

        >>> _ = torch.manual_seed(0)
        >>> sphere = 5 * torch.nn.functional.normalize(torch.randn(4000, 3))
        >>> round(curvature_loss(sphere).item(), 1)
        1.0
    """
    with full_precision():
        points, times = _standardized(points, times)
        framing, *fitting = (points[rows] for rows in _independent_folds(times, apart))
        least = 3 * unknowns(DEFAULT_DIM)
        neighbors = max(least, min(LEAST_NEIGHBORS, len(framing) // 4))
        are_few = min(map(len, (framing, *fitting))) < least
        if are_few or points.shape[1] == 1 or not points.isfinite().all():
            return points.new_tensor(math.nan)

        frames = _frames(framing, neighbors)
        dim = frames.tangents.shape[1]
        first, second = (_hessians(fold, frames, neighbors) for fold in fitting)
        sound = (first[2] >= least / 2) & (second[2] >= least / 2)
        if not sound.any():
            return points.new_tensor(math.nan)
        squares = ((first[0] * second[0]).sum((1, 2)) / dim)[sound].sort().values
        cut = int(TRIMMED_SHARE * len(squares))
        square = squares[cut : len(squares) - cut].mean()
        spread = ((first[1] + second[1]) / 2)[sound].mean()
        return (square / (1 + square.abs() * spread)).to(points.dtype)


def _standardized(points: Tensor, times: Tensor | None) -> tuple[Tensor, Tensor]:
    """Returns some of the points, centred and in units of their radius, and their times."""
    if points.ndim != 2 or (times is not None and times.shape != points.shape[:1]):
        raise ValueError("points must have the shape (N, D), and times (N,).")
    rows = _spread(len(points), _MOST_POINTS, points.device)
    points = points[rows].to(torch.promote_types(points.dtype, torch.float32))
    centred = points - points.mean(0)
    radius = centred.square().sum(1).mean().sqrt()
    return centred / radius, rows if times is None else times.to(rows.device)[rows]


def _spread(size: int, most: int, device: torch.device) -> Tensor:
    """Returns up to `most` indices, one from each equal stretch, in step with no period."""
    places = torch.arange(min(size, most), device=device)
    starts, ends = places * size // len(places), (places + 1) * size // len(places)
    return starts + ((ends - starts) * (places * 0.618034 % 1)).long()


def _independent_folds(times: Tensor, apart: int) -> list[Tensor]:
    """Returns the rows that place the patches, and two sets that are apart in time to fit them."""
    distinct, ranks = times.unique(return_inverse=True)
    folds = folds_of_runs(torch.arange(len(distinct), device=times.device), _ROUNDS)[0]
    is_near_first = ((distinct[:, None] - distinct[folds == 1]).abs() < apart).any(1)
    folds = folds.masked_fill((folds == 2) & is_near_first, -1)[ranks]
    return [(folds == number).nonzero()[:, 0] for number in range(3)]


def _frames(points: Tensor, neighbors: int) -> Frames:
    """Finds each patch's centre and tangent space, with their gradients."""
    queries = points[_spread(len(points), _PATCHES, points.device)].detach()
    rows = squared_distances(queries, points.detach()).topk(neighbors, largest=False).indices
    near = points[rows].double()
    centres = near.mean(1)
    offsets = near - centres[:, None]
    if (width := offsets.shape[2]) <= neighbors:
        tangents = _leading_eigenvectors(offsets.mT @ offsets, width)
    else:
        scores = _leading_eigenvectors(offsets @ offsets.mT, width)
        tangents = torch.linalg.qr(offsets.mT @ scores).Q
    reach, thickness = extent(offsets.detach(), tangents.detach())
    no_horizon = torch.full_like(reach, math.inf)
    one_cluster = torch.zeros_like(rows[:, 0])
    return Frames(queries.double(), one_cluster, no_horizon, centres, tangents.mT, reach, thickness)


def _leading_eigenvectors(matrices: Tensor, width: int) -> Tensor:
    """Returns up to four leading eigenvectors, with the gradient of the space that they span.

    torch's own gradient divides by every gap between eigenvalues, and dead units make some 0.
    """
    values, vectors = torch.linalg.eigh(matrices.detach())
    # At a fixed count, a model could raise the value by collapsing its layer to a curve.
    count = min(DEFAULT_DIM, patch_dimension(values.flip(1), width))
    rest, leading = vectors[..., :-count], vectors[..., -count:]
    gaps = values[:, None, -count:] - values[:, :-count, None]
    gaps = gaps.maximum(_LEAST_GAP * values[:, None, -count:]).clamp(min=_SAME**2)
    return leading + rest @ (rest.mT @ (matrices - matrices.detach()) @ leading / gaps)


def _hessians(points: Tensor, frames: Frames, neighbors: int) -> tuple[Tensor, Tensor, Tensor]:
    """Returns each patch's Hessians in one fold, its spread and its number of points."""
    points, unused = points.double(), torch.zeros(len(points), device=points.device).long()
    with torch.no_grad():
        rows, inside, _ = patches_of(
            Fold(points, points, unused, unused, unused), frames, neighbors
        )
    offsets, counts = points[rows] - frames.centres[:, None], inside.sum(1)
    design, spread = quadric_design(offsets @ frames.tangents.mT, inside)
    products = design.mT @ design
    ridge = torch.diag_embed(_RIDGE * (products.diagonal(dim1=1, dim2=2) + _RIDGE))
    coefficients = torch.linalg.solve(products + ridge, design.mT @ offsets)
    return coefficients[:, 1 + frames.tangents.shape[1] :], spread, counts

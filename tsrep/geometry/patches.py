"""Patches of a cloud: a centre and a tangent space from one fold, and their points in another."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from tsrep.geometry.brute_force import least
from tsrep.geometry.eigen import eigh
from tsrep.geometry.fits import MAX_DIM
from tsrep.geometry.folds import Fold
from tsrep.geometry.tensors import chunks, squared_distances

DEFAULT_DIM = 4

_SPECTRUM_GAP, _SPECTRUM_FLOOR = 4, 0.01
_FIRST_GAP = 12
_GAP = 0.1


class Frames(NamedTuple):
    """The centre, tangent space and extent of each query's patch. All lengths are squared."""

    queries: Tensor
    """(queries, width)"""
    clusters: Tensor
    horizon: Tensor
    """The distance from the query to the empty space around its cluster, or else infinity."""
    centres: Tensor
    """(queries, width)"""
    tangents: Tensor
    """(queries, dim, width), with orthonormal rows."""
    reach: Tensor
    """How far from the centre a patch's points may lie along the tangent."""
    thickness: Tensor
    """How far off the tangent they may lie."""


class Patches(NamedTuple):
    """The points of one fold that lie in each query's patch."""

    rows: Tensor
    """(queries, neighbours): their rows in the fold."""
    inside: Tensor
    """False where a patch has too few points to fill its rows."""
    coordinates: Tensor
    """(queries, neighbours, dim), along the tangent from the centre."""


def frames_of(fold: Fold, asked: Tensor, neighbors: int, dim: int | None = None) -> Frames:
    """Finds each query's frame from the centred principal axes of its nearest points."""
    points, queries, clusters = fold.points, fold.points[asked], fold.clusters[asked]
    elsewhere = fold.clusters != clusters[:, None]
    squares = squared_distances(queries, points).masked_fill_(elsewhere, math.inf)
    squares, rows = least(squares, neighbors)
    squares, order = squares.sort(dim=1)
    rows, horizon = rows.gather(1, order), _horizon(squares)
    inside = (squares < horizon[:, None]).to(points.dtype)[..., None]

    # The cloud's main axes make the eigenproblems small. A power step then leaves them.
    near = _centred(fold.narrow[rows], inside)[1]
    # In float32 the solver fails on the vanishing entries that dead units leave.
    spectra, axes = eigh((near.mT @ near).double())
    dim = dim or patch_dimension(spectra.flip(1), points.shape[1])
    scores = near @ axes[..., -dim:].to(near.dtype)

    parts = []
    for part in chunks(len(rows), 4 * neighbors * points.shape[1], points.device):
        centres, offsets = _centred(points[rows[part]], inside[part])
        tangents = torch.linalg.qr(offsets.mT @ scores[part]).Q
        parts.append((centres, tangents.mT, *extent(offsets, tangents)))
    centres, tangents, reach, thickness = (torch.cat(field) for field in zip(*parts, strict=True))
    return Frames(queries, clusters, horizon, centres, tangents, reach, thickness)


def extent(offsets: Tensor, tangents: Tensor) -> tuple[Tensor, Tensor]:
    """Returns each frame's `reach` and `thickness`, given its own points and tangent columns."""
    along = (offsets @ tangents).square().sum(2)
    off = torch.linalg.vector_norm(offsets, dim=2).square() - along
    return 2 * along.amax(1), (2 * off.amax(1)).maximum(along.amax(1) / 2)


def patches_of(fold: Fold, frames: Frames, neighbors: int) -> Patches:
    """Selects the points that are nearest to each frame's centre along its tangent.

    A ball in the full space would cut a thick cloud's rim thinner than its middle, and so bend it.
    """
    points = fold.points
    count, dim, _ = frames.tangents.shape
    shifts = (frames.tangents @ frames.centres[..., None]).flatten(0, 1)
    coordinates = torch.addmm(-shifts, frames.tangents.flatten(0, 1), points.T).view(count, dim, -1)
    along = coordinates.square().sum(1)
    outside = (
        (fold.clusters != frames.clusters[:, None])
        | (along > frames.reach[:, None])
        | (squared_distances(frames.centres, points) - along > frames.thickness[:, None])
        | (squared_distances(frames.queries, points) > frames.horizon[:, None])
    )
    along, rows = least(along.masked_fill_(outside, math.inf), min(neighbors, len(points)))
    coordinates = coordinates.take_along_dim(rows[:, None], dim=2)
    return Patches(rows, along.isfinite(), coordinates.mT)


def _centred(near: Tensor, inside: Tensor) -> tuple[Tensor, Tensor]:
    """Returns each patch's centre, and its points' offsets from it. Overwrites `near`."""
    centres = (inside.mT @ near) / inside.sum(1, keepdim=True)
    return centres[:, 0], near.sub_(centres).mul_(inside)


def _horizon(squares: Tensor) -> Tensor:
    """Finds the middle of the first gap in each query's sorted distances that is not chance.

    Even on a line, the k-th distance is ρ times the one before with a probability of only ρ⁻ᵏ.
    """
    nearer, further = squares[:, _FIRST_GAP:-1], squares[:, _FIRST_GAP + 1 :]
    ranks = torch.arange(_FIRST_GAP, squares.shape[1] - 1, device=squares.device)
    gaps = (further / nearer).log() / 2 > (8 / ranks).clamp(min=_GAP)
    return ((nearer + further) / 2).masked_fill(~gaps, math.inf).amin(1)


def patch_dimension(spectra: Tensor, width: int) -> int:
    """Finds where the patches' mean spectrum first falls steeply, or else returns 4."""
    spectrum = (spectra / spectra.sum(1, keepdim=True)).nanmean(0)[: MAX_DIM + 1]
    spectrum = spectrum.clamp(min=_SPECTRUM_FLOOR * float(spectrum[0]))
    falls = (spectrum[:-1] >= _SPECTRUM_GAP * spectrum[1:]).nonzero()
    return int(falls[0]) + 1 if len(falls) else min(DEFAULT_DIM, width - 1)

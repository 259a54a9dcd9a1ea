"""Intrinsic dimension by TwoNN (Facco et al. 2017), as the geometry paper uses it."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from tsrep.geometry.cloud import MIN_POINTS, Cloud
from tsrep.geometry.search import SearchName
from tsrep.geometry.tensors import random_subset

QUERIES = 4096

_KEPT_SHARE = 0.9
_RESAMPLES = 200
_TIED_RATIO = 1.001
_MAX_TIED_SHARE = 0.1


@dataclass(frozen=True)
class IntrinsicDimension:
    """An estimate of a cloud's intrinsic dimension by TwoNN."""

    value: float
    """The dimension, or NaN if it could not be estimated."""
    stderr: float
    """Its standard error, by a bootstrap over queries or, with times, a jackknife over time."""
    used: int
    """The number of distinct, finite points or, with times, of their moments."""
    reason: str | None = None
    """Why the value is NaN, or None if it is not."""
    stride: int | None = None
    """With times, the thinning: neighbours were sought among every `stride`-th moment."""


def twonn(cloud: Cloud, *, seed: int = 0, search: SearchName = "auto") -> IntrinsicDimension:
    """Estimates TwoNN from up to `QUERIES` seeded points, each searched in the whole cloud."""
    if cloud.reason:
        return IntrinsicDimension(math.nan, math.nan, len(cloud), cloud.reason)
    rows = random_subset(len(cloud), QUERIES, seed, cloud.points.device)
    distances, _ = cloud.index.nearest(2, rows, search)
    return from_distances(distances, len(cloud), seed)


def from_distances(distances: Tensor, used: int, seed: int) -> IntrinsicDimension:
    """Computes TwoNN from each query's two least distances, with a bootstrap error."""
    if reason := obstacle(distances):
        return IntrinsicDimension(math.nan, math.nan, used, reason)
    log_ratios = (distances[:, 1] / distances[:, 0]).log().sort().values
    draws = _resamples(len(log_ratios), seed, log_ratios.device)
    resampled = torch.stack([slope(log_ratios[part]) for part in draws.split(20)])
    return IntrinsicDimension(float(slope(log_ratios)), float(resampled.std()), used)


def obstacle(distances: Tensor) -> str | None:
    """Returns why these pairs of distances give no estimate, or None if they give one."""
    if len(distances) < MIN_POINTS:
        return f"fewer than {MIN_POINTS} queries have two distinct neighbours"
    tied = float((distances[:, 1] < _TIED_RATIO * distances[:, 0]).double().mean())
    if tied > _MAX_TIED_SHARE:
        return f"{tied:.0%} of the queries have two equally near neighbours, as on a lattice"
    return None


def slope(sorted_log_ratios: Tensor) -> Tensor:
    """Fits the slope through the origin of −ln(1 − i/n) against ln μᵢ, along the last axis."""
    n = sorted_log_ratios.shape[-1]
    x = sorted_log_ratios[..., : int(_KEPT_SHARE * n)]
    ranks = torch.arange(1, x.shape[-1] + 1, dtype=x.dtype, device=x.device)
    return (x @ -torch.log1p(-ranks / n)) / x.square().sum(-1)


@lru_cache(maxsize=2)
def _resamples(n: int, seed: int, device: torch.device) -> Tensor:
    """Draws the bootstrap's indices, which are cached because every layer needs the same.

    They are sorted, so that they keep the order of what they index.
    """
    generator = torch.Generator().manual_seed(seed)
    draws = torch.randint(n, (_RESAMPLES, n), generator=generator, dtype=torch.int32, device="cpu")
    return torch.from_numpy(np.sort(draws.numpy())).to(device)

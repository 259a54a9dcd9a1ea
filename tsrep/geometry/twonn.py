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
    value: float
    stderr: float
    used: int
    """The distinct, finite points; with times, their moments."""
    reason: str | None = None
    """Why the value is NaN, if it is."""
    stride: int | None = None
    """With times: neighbours were sought among every so-manyth moment."""


def twonn(
    cloud: Cloud, *, queries: int = QUERIES, seed: int = 0, search: SearchName = "auto"
) -> IntrinsicDimension:
    """TwoNN from up to `queries` seeded points, each searched against the whole cloud."""
    if cloud.reason:
        return IntrinsicDimension(math.nan, math.nan, len(cloud), cloud.reason)
    rows = random_subset(len(cloud), queries, seed, cloud.points.device)
    distances, _ = cloud.index.nearest(2, rows, search)
    return from_distances(distances, len(cloud), seed)


def from_distances(distances: Tensor, used: int, seed: int) -> IntrinsicDimension:
    """TwoNN from each query's two least distances, with a bootstrap error over the queries."""
    if reason := obstacle(distances):
        return IntrinsicDimension(math.nan, math.nan, used, reason)
    log_ratios = (distances[:, 1] / distances[:, 0]).log().sort().values
    return IntrinsicDimension(float(slope(log_ratios)), _stderr(log_ratios, seed), used)


def obstacle(distances: Tensor) -> str | None:
    """Why these pairs of distances give no estimate, if so."""
    if len(distances) < MIN_POINTS:
        return f"fewer than {MIN_POINTS} queries have two distinct neighbours"
    tied = float((distances[:, 1] < _TIED_RATIO * distances[:, 0]).double().mean())
    if tied > _MAX_TIED_SHARE:
        return f"{tied:.0%} of the queries have two equally near neighbours, as on a lattice"
    return None


def slope(sorted_log_ratios: Tensor) -> Tensor:
    """The slope through the origin of −ln(1 − i/n) against ln μᵢ, along the last axis."""
    n = sorted_log_ratios.shape[-1]
    x = sorted_log_ratios[..., : int(_KEPT_SHARE * n)]
    ranks = torch.arange(1, x.shape[-1] + 1, dtype=x.dtype, device=x.device)
    return (x @ -torch.log1p(-ranks / n)) / x.square().sum(-1)


def _stderr(sorted_log_ratios: Tensor, seed: int) -> float:
    draws = _resamples(len(sorted_log_ratios), seed, sorted_log_ratios.device)
    return float(torch.stack([slope(sorted_log_ratios[part]) for part in draws.split(20)]).std())


@lru_cache(maxsize=2)
def _resamples(n: int, seed: int, device: torch.device) -> Tensor:
    """Sorted, so that they keep the order of what they index. Every layer needs the same."""
    generator = torch.Generator().manual_seed(seed)
    draws = torch.randint(n, (_RESAMPLES, n), generator=generator, dtype=torch.int32, device="cpu")
    return torch.from_numpy(np.sort(draws.numpy())).to(device)

"""Intrinsic dimension by TwoNN (Facco et al. 2017)."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from tsrep.geometry.cloud import MIN_POINTS, Cloud
from tsrep.geometry.search import SearchName
from tsrep.geometry.tensors import Points, random_subset

_KEPT_SHARE = 0.9
_RESAMPLES = 200
_TIED_RATIO = 1.001
_MAX_TIED_SHARE = 0.1


@dataclass(frozen=True)
class IntrinsicDimension:
    value: float
    stderr: float
    """Bootstrap standard error over the queries."""
    used: int
    """Points left after merging duplicates and dropping non-finite rows."""
    reason: str | None = None
    """Why the value is NaN, if it is."""


def intrinsic_dimension(
    points: Points | Cloud, *, queries: int = 4096, seed: int = 0, search: SearchName = "auto"
) -> IntrinsicDimension:
    """TwoNN from up to `queries` seeded points, each searched against the whole cloud."""
    if queries < MIN_POINTS:
        raise ValueError(f"queries must be at least {MIN_POINTS}, not {queries}.")
    cloud = Cloud.of(points)
    if cloud.reason:
        return IntrinsicDimension(math.nan, math.nan, len(cloud), cloud.reason)

    rows = random_subset(len(cloud), queries, seed, cloud.points.device)
    distances, _ = cloud.index.nearest(2, rows, search)
    ratios = distances[:, 1] / distances[:, 0]
    tied = float((ratios < _TIED_RATIO).double().mean())
    if tied > _MAX_TIED_SHARE:
        reason = f"{tied:.0%} of the queries have two equally near neighbours, as on a lattice"
        return IntrinsicDimension(math.nan, math.nan, len(cloud), reason)

    log_ratios = ratios.log().sort().values
    return IntrinsicDimension(float(_slope(log_ratios)), _stderr(log_ratios, seed), len(cloud))


def _slope(sorted_log_ratios: Tensor) -> Tensor:
    """The slope through the origin of −ln(1 − i/n) against ln μᵢ, along the last axis."""
    n = sorted_log_ratios.shape[-1]
    x = sorted_log_ratios[..., : int(_KEPT_SHARE * n)]
    ranks = torch.arange(1, x.shape[-1] + 1, dtype=x.dtype, device=x.device)
    return (x @ -torch.log1p(-ranks / n)) / x.square().sum(-1)


def _stderr(sorted_log_ratios: Tensor, seed: int) -> float:
    draws = _resamples(len(sorted_log_ratios), seed, sorted_log_ratios.device)
    return float(torch.stack([_slope(sorted_log_ratios[part]) for part in draws.split(20)]).std())


@lru_cache(maxsize=2)
def _resamples(n: int, seed: int, device: torch.device) -> Tensor:
    """Sorted, so that they keep the order of what they index. Every layer needs the same."""
    generator = torch.Generator().manual_seed(seed)
    draws = torch.randint(n, (_RESAMPLES, n), generator=generator, dtype=torch.int32, device="cpu")
    return torch.from_numpy(np.sort(draws.numpy())).to(device)

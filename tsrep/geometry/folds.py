"""Splits a cloud into three folds with independent noise: one places patches, and two fit them."""

from typing import NamedTuple

import torch
from torch import Tensor

from tsrep.geometry.cloud import Cloud
from tsrep.geometry.clusters import cluster_labels
from tsrep.geometry.moments import Moments
from tsrep.geometry.pruning import leading_axes
from tsrep.geometry.tensors import random_subset

MAX_POINTS = 24_000

# Each round deals six equal runs of points. A run of the framing fold lies between any two of
# the others, so that those share no stretch of a series.
_ROUND = (1, 1, 0, 2, 2, 0)
_ROUNDS_IN_TIME = (32, 16, 8, 4)
_ROUNDS_WITHOUT_TIMES = 200
_LEAST_RUN = 2
_FORGOTTEN = 0.2
_SAMPLE = 1024
_AXES = 48


class Fold(NamedTuple):
    """One of the three parts of a cloud."""

    points: Tensor
    """Centred on the cloud's mean, in units of its radius."""
    narrow: Tensor
    """The same points, projected on the cloud's main axes."""
    rows: Tensor
    """Each point's row in the cloud."""
    clusters: Tensor
    blocks: Tensor
    """Each point's block: the round of the deal in which it was handed out."""


def deal(cloud: Cloud, moments: Moments | None, seed: int) -> tuple[list[Fold], float]:
    """Splits a cloud into three folds by blocks of time, keeping one point per moment.

    Without moments, the blocks are thin slices of the cloud. Also returns the correlation that is
    left between blocks, beyond the level that does no harm.
    """
    device = cloud.points.device
    rows = moments.draw() if moments else torch.arange(len(cloud), device=device)
    rows = rows[random_subset(len(rows), MAX_POINTS, seed, device).sort().values]
    points = (cloud.points[rows] - cloud.mean.to(cloud.points.dtype)).div_(cloud.radius).float()
    narrow = points
    if cloud.width > _AXES:
        narrow = points @ leading_axes(points[:: 1 + len(points) // _SAMPLE], _AXES)[0].float()
    runs, memory = torch.arange(len(points), device=device), 0.0
    if moments:
        rounds, memory = _rounds_in_time(points)
    else:  # near-copies share their noise, and a slice keeps them together
        generator = torch.Generator().manual_seed(seed)
        direction = torch.randn(cloud.width, generator=generator, device="cpu").to(device)
        runs = (points @ direction).argsort().argsort()
        rounds = min(_ROUNDS_WITHOUT_TIMES, 1 + len(points) // (len(_ROUND) * _LEAST_RUN))
    folds, blocks = folds_of_runs(runs, rounds)
    whole = Fold(points, narrow, rows, cluster_labels(narrow), blocks)
    return [Fold(*(field[folds == n] for field in whole)) for n in range(3)], memory


def folds_of_runs(ranks: Tensor, rounds: int) -> tuple[Tensor, Tensor]:
    """Returns the fold and the block of each point, given its rank in the order of dealing."""
    runs = ranks * (rounds * len(_ROUND)) // len(ranks)
    return runs.new_tensor(_ROUND)[runs % len(_ROUND)], runs // len(_ROUND)


def _rounds_in_time(points: Tensor) -> tuple[int, float]:
    """Finds the most rounds whose runs are long enough for the series to decorrelate.

    If no count gives such runs, it is the least. Also returns the excess correlation.
    """
    step = 1 + len(points) // _SAMPLE
    for rounds in _ROUNDS_IN_TIME:
        run = max(1, len(points) // (rounds * len(_ROUND)))
        # The mean over several lags, since a season hides or feigns memory at any one.
        lags = {max(1, run * eighths // 8) for eighths in range(4, 9)}
        products = [(points[:-lag:step] * points[lag::step]).sum(1).mean() for lag in lags]
        memory = float(torch.stack(products).mean()) - _FORGOTTEN
        if memory < 0:
            break
    return rounds, max(0, memory)

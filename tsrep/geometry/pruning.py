"""Projects a cloud on its main axes. No distance grows there, so candidates can be sought in it."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from tsrep.geometry.tensors import chunks

_KEPT_VARIANCE = 0.9985
_MOST_AXES = 96
_NARROW = 64
_SAMPLE = 2048
_POWER_STEPS = 2


class Projection(NamedTuple):
    """A cloud's coordinates along its main axes, with a bound on their rounding error."""

    points: Tensor
    """(N, axes) in float32, of the centred and scaled cloud."""
    rounding: float
    """Each point is off by at most this share of its distance from the centre."""


def project(cloud: Tensor, centre: Tensor, scale: float) -> Projection | None:
    """Projects a cloud on the few orthonormal axes that hold nearly all of its variance.

    Returns None if that would not pay: for a small or narrow cloud, or widely spread variance.
    """
    width = cloud.shape[1]
    most = min(_MOST_AXES, 3 * width // 4)
    if len(cloud) < 2 * _SAMPLE or width <= _NARROW:
        return None
    sample = ((cloud[:: len(cloud) // _SAMPLE] - centre) * scale).float()
    if not sample.isfinite().all():
        return None
    axes, variances = leading_axes(sample, most)
    count = int((variances.cumsum(0) < _KEPT_VARIANCE * sample.square().sum()).sum()) + 1
    if count > most:
        return None
    axes = axes[:, :count].float()
    points = axes.new_empty(len(cloud), count)
    for rows in chunks(len(cloud), cloud.itemsize * width, cloud.device):
        torch.mm((cloud[rows] - centre).mul_(scale).float(), axes, out=points[rows])
    # A coordinate is a sum of `width` rounded products with an axis that is itself rounded.
    return Projection(points, (width + 8) * torch.finfo(torch.float32).eps * math.sqrt(count))


def leading_axes(sample: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Approximates a centred sample's first principal axes, and its sums of squares on them.

    The columns are exactly orthonormal, which is all that an exact search needs of them.
    """
    basis = sample[:: len(sample) // count][:count].T
    for _ in range(_POWER_STEPS):
        basis = torch.linalg.qr((sample.T @ (sample @ basis.to(sample.dtype))).double()).Q
    inside = (sample @ basis.to(sample.dtype)).double()
    variances, turns = torch.linalg.eigh(inside.T @ inside)
    return basis @ turns.flip(1), variances.flip(0)

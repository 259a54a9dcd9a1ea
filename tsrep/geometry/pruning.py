"""Projects a cloud on its main axes. No distance grows there, so candidates can be sought in it."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from tsrep.geometry.tensors import chunks

_KEPT_VARIANCE = 0.9985
_MOST_AXES = 96
_SAMPLE = 2048
_POWER_STEPS = 2


class Projection(NamedTuple):
    points: Tensor
    """(N, axes) in float32, of the centred and scaled cloud."""
    rounding: float
    """Each is off by at most this share of its point's distance from the centre."""


def project(cloud: Tensor, centre: Tensor, scale: float) -> Projection | None:
    """None if it would not pay: for a small cloud, or where the variance is spread widely."""
    if len(cloud) < 2 * _SAMPLE:
        return None
    axes = main_axes(((cloud[:: len(cloud) // _SAMPLE] - centre) * scale).float())
    if axes is None:
        return None
    width, count = axes.shape
    points = axes.new_empty(len(cloud), count)
    for rows in chunks(len(cloud), cloud.itemsize * width, cloud.device):
        torch.mm((cloud[rows] - centre).mul_(scale).float(), axes, out=points[rows])
    # A coordinate is a sum of `width` rounded products with an axis that is itself rounded.
    return Projection(points, (width + 8) * torch.finfo(torch.float32).eps * math.sqrt(count))


def main_axes(sample: Tensor) -> Tensor | None:
    """Orthonormal columns that hold nearly all of a centred sample, if few enough do."""
    most = min(_MOST_AXES, 3 * sample.shape[1] // 4)
    if most == 0 or not sample.isfinite().all():
        return None
    axes, variances = leading_axes(sample, most)
    count = int((variances.cumsum(0) < _KEPT_VARIANCE * sample.square().sum()).sum()) + 1
    return axes[:, :count].float() if count <= most else None


def leading_axes(sample: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Roughly the first principal axes of a centred sample, and its sums of squares along them.

    The columns are exactly orthonormal, which is all that an exact search needs of them.
    """
    basis = sample[:: len(sample) // count][:count].T
    for _ in range(_POWER_STEPS):
        basis = torch.linalg.qr((sample.T @ (sample @ basis.to(sample.dtype))).double()).Q
    inside = (sample @ basis.to(sample.dtype)).double()
    variances, turns = torch.linalg.eigh(inside.T @ inside)
    return basis @ turns.flip(1), variances.flip(0)

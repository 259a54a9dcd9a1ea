"""Finds the parts of a cloud that have empty space between them."""

import torch
from scipy.sparse.csgraph import connected_components
from torch import Tensor

from tsrep.geometry.tensors import squared_distances

_CELLS = 64
_SAMPLE = 2048
_LLOYD_STEPS = 2
# Two cells touch if enough points lie this near to their border, as a share of the way to a centre.
_BORDER = 0.25
_LEAST_ON_BORDER, _LEAST_BORDER_SHARE = 2, 0.02


def cluster_labels(points: Tensor) -> Tensor:
    """Labels each point's cluster. k-means cuts the cloud into cells, and those that touch join."""
    centres = _cell_centres(points[:: 1 + len(points) // _SAMPLE])
    squares, cells = squared_distances(points, centres).topk(2, largest=False)
    own, other = cells.T
    between = squared_distances(centres, centres)[own, other]
    on_border = squares[:, 1] - squares[:, 0] <= _BORDER * between
    shared = torch.bincount((own * _CELLS + other)[on_border], minlength=_CELLS**2).view(_CELLS, -1)
    sizes = torch.bincount(own, minlength=_CELLS)
    needed = (_LEAST_BORDER_SHARE * sizes.minimum(sizes[:, None])).clamp(min=_LEAST_ON_BORDER)
    _, labels = connected_components((shared + shared.T >= needed).numpy(force=True))
    return torch.from_numpy(labels).to(points.device)[own]


def _cell_centres(sample: Tensor) -> Tensor:
    """Runs k-means from centres that are furthest apart, so that every cluster gets one."""
    centres = sample[:1]
    nearest = squared_distances(centres, sample)[0]
    while len(centres) < _CELLS:
        centres = torch.cat([centres, sample[nearest.argmax()][None]])
        nearest = nearest.minimum(torch.linalg.vector_norm(sample - centres[-1], dim=1).square())
    for _ in range(_LLOYD_STEPS):
        cells = squared_distances(sample, centres).argmin(1)
        members = (cells == torch.arange(_CELLS, device=cells.device)[:, None]).to(sample.dtype)
        centres = (members @ sample) / members.sum(1, keepdim=True).clamp(min=1)
    return centres

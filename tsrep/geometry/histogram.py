"""Fixed logarithmic bins, so that curvatures compare across layers, epochs and runs."""

import torch
from torch import Tensor

BIN_EDGES = tuple(10 ** (tenth / 10) for tenth in range(-80, 81))


def histogram(curvatures: Tensor) -> Tensor:
    """Counts the absolute curvatures in each bin. The end bins also take what lies beyond.

    The sign is dropped because each normal's orientation is arbitrary.
    """
    inner_edges = curvatures.new_tensor(BIN_EDGES[1:-1])
    bins = torch.bucketize(curvatures.abs().flatten(), inner_edges, right=True)
    return torch.bincount(bins, minlength=len(BIN_EDGES) - 1)

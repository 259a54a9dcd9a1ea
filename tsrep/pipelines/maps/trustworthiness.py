"""How far a map's neighbours are also neighbours in the space that it shows."""

import torch
from torch import Tensor

from tsrep.geometry.neighbors import nearest_neighbors

_QUERIES = 256
_ROUNDING = 1e-12


def trustworthiness(points: Tensor, placed: Tensor, k: int = 12) -> float:
    """Returns how well each point's k neighbours in `placed` rank as its neighbours in `points`.

    It is 1 at best, and about 0.5 by chance. Equally distant points share the best of their ranks.
    """
    count = len(points)
    if not 0 < k < count / 2:
        raise ValueError(f"k must be from 1 to below half of the {count} points, not {k}.")
    _, neighbours = nearest_neighbors(placed, k)
    centred = points.double() - points.double().mean(0)
    norms, excess = centred.square().sum(1), 0
    for rows in torch.arange(count, device=points.device).split(_QUERIES):
        # Squared distances, less the query's own norm, which changes no rank.
        squares = torch.addmm(norms, centred[rows], centred.T, alpha=-2)
        squares.scatter_(1, rows[:, None], torch.inf)
        # The product may round two copies of one point differently.
        slack = _ROUNDING * (norms[rows, None] + norms[neighbours[rows]])
        limits = (squares.gather(1, neighbours[rows]) - slack).sort().values
        bins = torch.searchsorted(limits, squares, right=True)
        closer = torch.zeros(len(rows), k + 1, dtype=torch.long, device=points.device)
        closer.scatter_add_(1, bins, bins.new_ones(()).expand_as(bins))
        excess += int((1 + closer.cumsum(1)[:, :k] - k).clamp(min=0).sum())
    return 1 - 2 * excess / (count * k * (2 * count - 3 * k - 1))

"""Finds each query's two nearest neighbours that are not near-copies of it or of one another.

In d dimensions, the distance to the next neighbour is over ρ times the last with a probability of
at most ρ⁻ᵈ. Points before a jump that this law forbids are one point, seen several times.
"""

import math

import torch
from torch import Tensor

from tsrep.geometry.neighbors import differences
from tsrep.geometry.tensors import chunks
from tsrep.geometry.thinning import Neighbors, Parts

PILOT_QUERIES = 512

_PILOT_NEIGHBORS = 32
# In few dimensions chance makes great jumps too, so copies show only among the likelier ones.
_JUMP_ODDS = (1000, 100, 25)
_LEAST_JUMP = 2.0
# A cloud without copies has fewer jumps than this, and is then left exactly as it is.
_LEAST_EXCESS_SHARE, _LEAST_EXCESS, _TIMES_CHANCE = 0.01, 6, 3


def distinct_neighbors(parts: Parts, queries: int) -> Neighbors:
    """Finds two distinct neighbours for each query, and leaves out queries that have none."""
    pilot = parts.nearest(min(_PILOT_NEIGHBORS, parts.size // 2), PILOT_QUERIES)
    if (jump := _jump_after_copies(pilot.distances)) is None:
        return parts.nearest(2, queries)
    copies = _own_copies(pilot.distances, jump)

    # Room for the query's own group, for its first neighbour's, and for one more point.
    found = parts.nearest(min(2 * int(copies.max()) + 4, parts.size - 1), queries)
    first = _own_copies(found.distances, jump)[:, None]
    spacing = found.distances.gather(1, first)
    later = torch.arange(found.distances.shape[1], device=first.device) > first
    apart = later & (_distances_from(first, found, parts.cloud.points) * jump > spacing)
    pair = torch.cat([first, apart.int().argmax(1, keepdim=True)], dim=1)
    triple, kept = torch.cat([torch.zeros_like(first), pair + 1], dim=1), apart.any(1)
    return Neighbors(
        found.distances.gather(1, pair)[kept],
        found.rows.gather(1, triple)[kept],
        found.places.gather(1, triple)[kept],
    )


def _jump_after_copies(distances: Tensor) -> float | None:
    """Finds the ratio ρ that the most queries exceed beyond chance, or None if too few do."""
    # The dimension is taken from the further neighbours, which lie beyond the copies.
    doubling = (distances[:, -1] / distances[:, distances.shape[1] // 2 - 1]).log().median()
    dim = math.log(2) / min(max(float(doubling), 1e-9), math.log(2))
    excess: dict[float, float] = {}
    for odds in _JUMP_ODDS:
        jump = max(_LEAST_JUMP, odds ** (1 / dim))
        jumped = int((_own_copies(distances, jump) > 0).sum())
        excess.setdefault(jump, jumped - _TIMES_CHANCE * len(distances) / odds)
    best = max(excess, key=excess.__getitem__)
    least = max(_LEAST_EXCESS, _LEAST_EXCESS_SHARE * len(distances))
    return best if excess[best] >= least else None


def _own_copies(distances: Tensor, jump: float) -> Tensor:
    """Counts each query's neighbours that lie before its last jump in distance."""
    jumps = distances[:, 1:] > jump * distances[:, :-1]
    return (jumps * torch.arange(1, distances.shape[1], device=jumps.device)).amax(1)


def _distances_from(chosen: Tensor, found: Neighbors, points: Tensor) -> Tensor:
    """Returns the distances from each query's `chosen` neighbour to all of its neighbours."""
    near = found.rows[:, 1:]
    origins = near.gather(1, chosen)[:, 0]
    parts = chunks(len(near), 12 * near.shape[1] * points.shape[1], points.device)
    return torch.cat([differences(points, origins[part], near[part]).norm(dim=2) for part in parts])

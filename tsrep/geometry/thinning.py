"""Searches each query within a part of the cloud that holds only every n-th moment."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from tsrep.geometry.cloud import Cloud
from tsrep.geometry.moments import Moments
from tsrep.geometry.neighbors import NeighborIndex
from tsrep.geometry.search import SearchName
from tsrep.geometry.tensors import random_subset

_MAX_PARTS = 32


class Neighbors(NamedTuple):
    """The result of a search. Indices list each query, then its neighbours, nearest first."""

    distances: Tensor
    """(queries, k)"""
    rows: Tensor
    """(queries, 1 + k): indices into the cloud."""
    places: Tensor
    """(queries, 1 + k): indices into the query's part, which is in time order."""


class Parts:
    """The cloud, split by moment modulo `stride`. Without `moments` it is one part."""

    def __init__(
        self, cloud: Cloud, moments: Moments | None, stride: int, seed: int, search: SearchName
    ) -> None:
        self.cloud, self._moments, self._stride = cloud, moments, stride
        self._seed, self._search = seed, search
        self.size = len(moments or cloud) // stride
        """The number of points in the smallest part."""
        self._built: dict[tuple[int, int], tuple[Tensor, NeighborIndex]] = {}

    def nearest(self, k: int, queries: int) -> Neighbors:
        """Finds k neighbours for up to `queries` seeded points, from as few parts as hold them."""
        available = self._stride * (self._moments.draws if self._moments else 1)
        count = min(math.ceil(queries / self.size), available, _MAX_PARTS)
        found = []
        for number in range(count):
            # Parts that are far apart in time resemble one another least.
            rows, index = self._part(*divmod(number * available // count, self._stride))
            asked = random_subset(len(rows), queries // count, self._seed + number, rows.device)
            distances, near = index.nearest(k, asked, self._search)
            places = torch.cat([asked[:, None], near], dim=1)
            found.append((distances, rows[places], places))
        return Neighbors(*(torch.cat(field) for field in zip(*found, strict=True)))

    def _part(self, draw: int, offset: int) -> tuple[Tensor, NeighborIndex]:
        """Returns one part's rows in the cloud, and its neighbour index."""
        points = self.cloud.points
        if self._moments is None:
            return torch.arange(len(points), device=points.device), self.cloud.index
        if (draw, offset) not in self._built:
            rows = self._moments.draw(draw)[offset :: self._stride]
            self._built[draw, offset] = rows, NeighborIndex(points[rows])
        return self._built[draw, offset]

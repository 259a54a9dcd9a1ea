"""Sums local quadric fits into a cloud's MAPC, wherever the neighbourhoods come from."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor

from tsrep.geometry.histogram import histogram
from tsrep.geometry.quadric import fit_quadrics, unknowns

MAX_DIM = 20
NEIGHBORS = 64


@dataclass(frozen=True, kw_only=True)
class Mapc:
    """The mean absolute principal curvature of the geometry paper, and how it was fitted."""

    mapc: float = math.nan
    stderr: float = math.nan
    """Standard error of `mapc` over the queries."""
    dim: int | None = None
    neighbors: int | None = None
    used: int
    """Points left after merging duplicates and dropping non-finite rows."""
    skipped: int | None = None
    """Queries whose neighbourhood was too thin to fit."""
    reason: str | None = None
    """Why the values are NaN, if they are."""
    histogram: tuple[int, ...] | None = field(default=None, repr=False)
    """Counts of the absolute principal curvatures, over `histogram.BIN_EDGES`."""


class Fits:
    """The fits of one cloud of `used` points at one dimension."""

    def __init__(self, dim: int, width: int, used: int, least_neighbors: int = NEIGHBORS) -> None:
        self.dim, self._width, self._least_neighbors = dim, width, least_neighbors
        self.neighbors = max(least_neighbors, math.ceil(1.5 * unknowns(dim)))
        self.blank = Mapc(dim=dim, neighbors=self.neighbors, used=used)
        self._queries = 0
        self._means: list[Tensor] = []
        self._counts: list[Tensor] = []

    @property
    def obstacle(self) -> str | None:
        """Why no neighbourhood could be fitted at this dimension, if so."""
        if self.dim > MAX_DIM:
            return f"dimension {self.dim} is above the limit of {MAX_DIM}"
        if self.dim >= self._width:
            return f"dimension {self.dim} leaves no normal at width {self._width}"
        return None

    @property
    def skipped(self) -> int:
        return self._queries - sum(map(len, self._means))

    @property
    def mostly_skipped(self) -> bool:
        return 2 * self.skipped > self._queries

    def lowered(self) -> "Fits":
        return Fits(self.dim - 1, self._width, self.blank.used, self._least_neighbors)

    def add(self, differences: Iterable[Tensor], queries: int) -> None:
        """Parts of (queries, neighbours, width) in float64."""
        self._queries += queries
        principal = fit_quadrics(differences, self.dim)  # (fitted, normals, dim)
        self._means.append(principal.abs().mean((1, 2)))
        self._counts.append(histogram(principal))

    def result(self, *, by_batch: bool = False) -> Mapc:
        """With `by_batch`, only separate calls of `add` count as independent for the error."""
        if self.obstacle or not self._queries:
            return replace(self.blank, reason=self.obstacle or "there are no neighbourhoods")
        if self.mostly_skipped:
            share = f"{self.skipped} of {self._queries}"
            reason = f"{share} neighbourhoods are too thin for dimension {self.dim}"
            return replace(self.blank, skipped=self.skipped, reason=reason)
        per_query = torch.cat(self._means)
        batches = [means.mean() for means in self._means if len(means)]
        independent = torch.stack(batches) if by_batch else per_query
        spread = float(independent.std()) if len(independent) > 1 else math.nan
        return replace(
            self.blank,
            mapc=float(per_query.mean()),
            stderr=spread / math.sqrt(len(independent)),
            skipped=self.skipped,
            histogram=tuple(torch.stack(self._counts).sum(0).tolist()),
        )

"""Sums local quadric fits into a cloud's MAPC, wherever the neighbourhoods come from."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor

from tsrep.geometry.histogram import histogram
from tsrep.geometry.quadric import Quadrics, fit_quadrics, unknowns

MAX_DIM = 20
NEIGHBORS = 64

# A fit is wild if it is this many times the mean, and turns by this many radians within its reach.
_WILD_RATIO, _WILD_TURN = 20, 0.5


@dataclass(frozen=True, kw_only=True)
class Mapc:
    """The mean absolute principal curvature of the geometry paper, and how it was fitted."""

    mapc: float = math.nan
    """The mean absolute eigenvalue of the fitted Hessians."""
    stderr: float = math.nan
    """The standard error of `mapc` over the queries."""
    dim: int | None = None
    """The dimension d of `mapc`'s fit."""
    neighbors: int | None = None
    """The number of neighbours K in each of `mapc`'s fits."""
    used: int
    """The number of points left after merging duplicates and dropping non-finite rows."""
    skipped: int | None = None
    """The number of queries whose neighbourhood was too thin to fit, or whose fit was wild."""
    reason: str | None = None
    """Why a value is NaN, or None if none is."""
    histogram: tuple[int, ...] | None = field(default=None, repr=False)
    """Counts of the absolute principal curvatures, over `histogram.BIN_EDGES`."""


class Fits:
    """Collects the quadric fits of one cloud of `used` points, at one dimension."""

    def __init__(self, dim: int, width: int, used: int, least_neighbors: int = NEIGHBORS) -> None:
        self.dim, self._width, self._least_neighbors = dim, width, least_neighbors
        self.neighbors = max(least_neighbors, math.ceil(1.5 * unknowns(dim)))
        self.blank = Mapc(dim=dim, neighbors=self.neighbors, used=used)
        self._queries = 0
        self._batches: list[Quadrics] = []

    @property
    def obstacle(self) -> str | None:
        """Why no neighbourhood can be fitted at this dimension, or None if one can."""
        if self.dim > MAX_DIM:
            return f"dimension {self.dim} is above the limit of {MAX_DIM}"
        if self.dim >= self._width:
            return f"dimension {self.dim} leaves no normal at width {self._width}"
        return None

    @property
    def _too_thin(self) -> int:
        return self._queries - sum(len(batch.reach) for batch in self._batches)

    @property
    def mostly_skipped(self) -> bool:
        """Whether over half of the neighbourhoods were too thin to fit."""
        return 2 * self._too_thin > self._queries

    def lowered(self) -> "Fits":
        """Returns an empty collection for one dimension less."""
        return Fits(self.dim - 1, self._width, self.blank.used, self._least_neighbors)

    def add(self, differences: Iterable[Tensor], queries: int) -> None:
        """Fits a batch of queries, given as parts of (queries, neighbours, width) in float64."""
        self._queries += queries
        self._batches.append(fit_quadrics(differences, self.dim))

    def result(self, *, by_batch: bool = False) -> Mapc:
        """Averages the fits into a MAPC.

        With `by_batch`, only separate calls of `add` count as independent for the error.
        """
        if self.obstacle or not self._queries:
            return replace(self.blank, reason=self.obstacle or "there are no neighbourhoods")
        if self.mostly_skipped:
            share = f"{self._too_thin} of {self._queries}"
            reason = f"{share} neighbourhoods are too thin for dimension {self.dim}"
            return replace(self.blank, skipped=self._too_thin, reason=reason)
        curvatures, reach = (torch.cat(part) for part in zip(*self._batches, strict=True))
        means = curvatures.abs().mean((1, 2))
        kept = ~_wild(means, reach)
        independent = means[kept]
        if by_batch:
            sizes = [len(batch.reach) for batch in self._batches]
            batches = zip(means.split(sizes), kept.split(sizes), strict=True)
            independent = torch.stack([part[own].mean() for part, own in batches if own.any()])
        spread = float(independent.std()) if len(independent) > 1 else math.nan
        return replace(
            self.blank,
            mapc=float(means[kept].mean()),
            stderr=spread / math.sqrt(len(independent)),
            skipped=self._queries - int(kept.sum()),
            histogram=tuple(histogram(curvatures[kept]).tolist()),
        )


def _wild(means: Tensor, reach: Tensor) -> Tensor:
    """Marks the outlying fits that would dominate the mean, and that no smooth surface gives.

    They come from neighbours that nearly lie on a conic, as rounded data does at a ReLU's crease.
    """
    is_sharp, wild = means * reach > _WILD_TURN, torch.zeros_like(means, dtype=torch.bool)
    while True:
        found = is_sharp & (means > _WILD_RATIO * means[~wild].mean())
        if found.sum() <= wild.sum():
            return wild
        wild = found

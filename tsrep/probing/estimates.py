"""The functions that fill the geometry table's columns. `tsrep.columns` says which fills which."""

from dataclasses import dataclass
from typing import Any

from tsrep.geometry import Cloud, IntrinsicDimension, effective_rank, intrinsic_dimension
from tsrep.geometry.crossfit import cross_fitted
from tsrep.geometry.moments import Moments, Times
from tsrep.geometry.search import SearchName
from tsrep.geometry.twonn import twonn
from tsrep.utils.threads import own_cache


@dataclass(frozen=True)
class Layer:
    """One layer's cloud, with everything else that its columns are measured from."""

    cloud: Cloud
    """Its `points` are (N, width): distinct, finite and on the model's device.

    If they are too few or too alike for most measures, its `reason` says so.
    """
    times: Times | None
    """The step in its series of each point, before cleaning. None if they are independent."""
    timeless: str | None
    """Why the times are unknown, or None if they are known."""
    seed: int
    search: SearchName

    @property
    @own_cache
    def twonn(self) -> IntrinsicDimension:
        """The paper's dimension, which MAPC's fit needs too."""
        return twonn(self.cloud, seed=self.seed, search=self.search)


def distinct_dimension(layer: Layer) -> dict[str, Any]:
    """Measures `id_distinct`."""
    if layer.timeless:
        return {"reason": layer.timeless}
    found = intrinsic_dimension(layer.cloud, layer.times, seed=layer.seed, search=layer.search)
    return {
        "id_distinct": found.value,
        "id_distinct_se": found.stderr,
        "points_distinct": found.used,
        "stride": found.stride,
        "reason": found.reason,
    }


def curvature(layer: Layer) -> dict[str, Any]:
    """Measures `curvature`."""
    if layer.timeless:
        return {"reason": layer.timeless}
    moments = None if layer.times is None else Moments(layer.cloud, layer.times, layer.seed)
    found = cross_fitted(layer.cloud, moments, layer.seed)
    return {
        "curvature": found.value,
        "curvature_se": found.stderr,
        "curvature_dim": found.dim,
        "curvature_x_radius": found.value * layer.cloud.radius,
        "reason": found.reason,
    }


def papers_dimension(layer: Layer) -> dict[str, Any]:
    """Measures `id`."""
    return {"id": layer.twonn.value, "id_se": layer.twonn.stderr, "reason": layer.twonn.reason}


def rank(layer: Layer) -> dict[str, Any]:
    """Measures `rank`."""
    return {"rank": effective_rank(layer.cloud, seed=layer.seed)}

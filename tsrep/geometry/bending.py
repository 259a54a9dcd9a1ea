"""A cloud's curvature by both measures: the cross-fitted one, and the paper's MAPC."""

from dataclasses import asdict, dataclass, replace

from tsrep.geometry.caml import QUERIES, DimRule, mapc
from tsrep.geometry.cloud import Cloud
from tsrep.geometry.crossfit import cross_fitted
from tsrep.geometry.fits import NEIGHBORS, Mapc
from tsrep.geometry.moments import Moments, Times
from tsrep.geometry.search import SearchName
from tsrep.geometry.tensors import Points


@dataclass(frozen=True, kw_only=True)
class Curvature(Mapc):
    """The cross-fitted curvature `norm`, beside the fields of the paper's MAPC."""

    norm: float
    """√(Σ‖H‖² / d) over the normals' Hessians: 1/r on a sphere, and 0 on a thick, flat cloud."""
    norm_stderr: float
    norm_dim: int | None
    """The d that the cloud's patches have."""


def curvature(
    points: Points | Cloud,
    dim: DimRule | None = None,
    *,
    times: Times | None = None,
    neighbors: int = NEIGHBORS,
    queries: int = QUERIES,
    seed: int = 0,
    search: SearchName = "auto",
) -> Curvature:
    """How much a cloud of (N, D) points bends, in units of 1/length.

    `times` gives each point's step in its series, so that `norm` does not take the path of a slow
    series for a shape. `dim`, `neighbors` and `queries` are those of MAPC's fit: see `caml.mapc`.
    """
    cloud = Cloud.of(points)
    bend = cross_fitted(cloud, None if times is None else Moments(cloud, times, seed), seed)
    rule = "round" if dim is None else dim
    papers = mapc(cloud, rule, neighbors=neighbors, queries=queries, seed=seed, search=search)
    reason = papers.reason
    if bend.reason != papers.reason:
        reasons = {"norm": bend.reason, "mapc": papers.reason}
        reason = "; ".join(f"{name}: {text}" for name, text in reasons.items() if text)
    return Curvature(
        **asdict(replace(papers, reason=reason)),
        norm=bend.value,
        norm_stderr=bend.stderr,
        norm_dim=bend.dim,
    )

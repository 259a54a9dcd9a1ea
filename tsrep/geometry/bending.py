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
    """A cloud's cross-fitted curvature `norm`, beside the fields of the geometry paper's MAPC.

    Curvatures are in units of 1/length. One that could not be estimated is NaN, with a `reason`.
    """

    norm: float
    """√(Σ‖H‖² / d) over the normals' Hessians: 1/r on a sphere, and 0 on a thick, flat cloud."""
    norm_stderr: float
    """The standard error of `norm`."""
    norm_dim: int | None
    """The dimension d of the patches that `norm` was fitted to."""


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
    """Estimates how much a cloud bends, in units of 1/length.

    Around each query, every direction normal to the cloud is fitted as a quadric with Hessian H in
    the d tangent coordinates. There are two measures:

    `norm` is √(Σ‖H‖²/d), which is 1/r on a sphere and 0 on a flat cloud however thick. Each patch
    is fitted twice, to independent points, and ⟨H₁, H₂⟩ stands for ‖H‖² so that noise cancels. It
    needs 300 points, or with `times` 300 moments, and is the column `curvature`.

    `mapc` is the geometry paper's mean absolute eigenvalue of all the H, from one fit to each
    query's nearest neighbours. Thickness raises it.

    Args:
        points: An (N, D) tensor or NumPy array, or a `Cloud`.
        dim: The d of `mapc`'s fit, or "round" (the default) or "ceil" to take it from TwoNN.
        times: Each point's step in its series, as (N,) numbers or dates, so that `norm` does not
            take the path of a slow series for a shape. Only their order counts.
        neighbors: The neighbours in each of `mapc`'s fits. It is raised where a fit needs more.
        queries: The points that `mapc` is fitted around. Four times as many are used if its
            standard error is over 10%.
        seed: Seeds the choice of queries and the split into independent points.
        search: The neighbour search, as in `nearest_neighbors`.

    Returns:
        Both measures, with their standard errors and dimensions.

    Examples:
        A sphere of radius 2 has the curvature 1/2.

        >>> import torch
        >>> directions = torch.randn(4000, 3, generator=torch.Generator().manual_seed(0))
        >>> result = curvature(2 * directions / directions.norm(dim=1, keepdim=True))
        >>> round(result.norm, 1), round(result.mapc, 1), result.norm_dim
        (0.5, 0.5, 2)
    """
    cloud = Cloud.of(points)
    bend = cross_fitted(cloud, None if times is None else Moments(cloud, times, seed), seed)
    rule = "round" if dim is None else dim
    papers = mapc(cloud, rule, neighbors=neighbors, queries=queries, seed=seed, search=search)
    reason = papers.reason
    if bend.reason != papers.reason:
        reasons = {"norm": bend.reason, "mapc": papers.reason}
        reason = "; ".join(f"{name}: {text}" for name, text in reasons.items() if text)
    fields = asdict(replace(papers, reason=reason))
    return Curvature(**fields, norm=bend.value, norm_stderr=bend.stderr, norm_dim=bend.dim)

"""scikit-dimension's other estimators, with its default settings unless a comment says why not."""

import math
from collections.abc import Callable
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tsrep.errors import unknown
from tsrep.geometry.cloud import Cloud
from tsrep.geometry.search import SearchName
from tsrep.geometry.tensors import Points, random_subset

# Dimension depends on the cloud's size, so these see the whole cloud, as TwoNN does.
_WHOLE_CLOUD = ("ESS", "GRIDE", "lPCA", "MADA", "MLE", "MOM", "TLE")
# These take no neighbours from outside, and cost N² or more.
_SUBSAMPLED = ("CorrInt", "DANCo", "FisherS", "KNN", "MiND_ML", "PH")
ESTIMATORS = (*_WHOLE_CLOUD, *_SUBSAMPLED)

_SUBSAMPLE = 2000
_QUERIES = 4096
# scikit-dimension computes these two point by point, and ESS slowly.
_TLE_QUERIES, _ESS_QUERIES = 1024, 128
_DANCO_MAX_DIM = 30
_MIN_POINTS = 101  # ESS and MOM take 100 neighbours

Array = NDArray[Any]


class Estimate(NamedTuple):
    """An intrinsic dimension from one of scikit-dimension's estimators."""

    value: float
    """The dimension, or NaN if it could not be estimated."""
    used: int
    """The size of the cloud that the estimator saw."""
    reason: str | None = None
    """Why the value is NaN, or None if it is not."""


def check_estimator(name: str) -> None:
    """Raises a UsageError that lists the estimators, unless `name` is one of them."""
    if name not in ESTIMATORS:
        raise unknown("estimator", name, ESTIMATORS)


def estimate_dimension(
    points: Points | Cloud, name: str, *, seed: int = 0, search: SearchName = "auto"
) -> Estimate:
    """Estimates a cloud's intrinsic dimension with one of scikit-dimension's estimators.

    Each has its own formula. "MLE", for example, inverts the mean of ln(rₖ/rⱼ), where rⱼ is the
    distance to a query's j-th neighbour and j < k = 20. All treat the points as independent, so use
    `intrinsic_dimension` for those of a series.

    Args:
        points: An (N, D) tensor or NumPy array, or a `Cloud`. Over 100 points must be distinct.
        name: "ESS", "GRIDE", "lPCA", "MADA", "MLE", "MOM" or "TLE", which see the whole cloud, or
            "CorrInt", "DANCo", "FisherS", "KNN", "MiND_ML" or "PH", which see 2,000 points.
        seed: Seeds the choice of queries or of the subsample, and the estimator itself.
        search: The neighbour search, as in `nearest_neighbors`.

    Returns:
        The estimate. If none can be made, its `value` is NaN and its `reason` says why.

    Examples:
        >>> rng = np.random.default_rng(0)
        >>> plane = rng.random((1000, 2)) @ rng.normal(size=(2, 10))
        >>> estimate = estimate_dimension(plane, "MLE")
        >>> round(estimate.value), estimate.used
        (2, 1000)
    """
    check_estimator(name)
    cloud = Cloud.of(points)
    used = len(cloud) if name in _WHOLE_CLOUD else min(len(cloud), _SUBSAMPLE)
    if cloud.reason or used < _MIN_POINTS:
        return Estimate(math.nan, used, cloud.reason or f"fewer than {_MIN_POINTS} distinct points")
    try:
        with np.errstate(all="ignore"):  # it divides by zero on the way to good results
            if name in _WHOLE_CLOUD:
                value = _on_whole_cloud(name, cloud, seed, search)
            else:
                value = _on_subsample(name, cloud, seed)
    except (ValueError, ArithmeticError, IndexError) as error:  # its ways of giving up on a cloud
        return Estimate(math.nan, used, str(error).splitlines()[0])
    if not math.isfinite(value):
        return Estimate(math.nan, used, "no finite estimate")
    if name == "DANCo" and value >= _DANCO_MAX_DIM:
        return Estimate(math.nan, used, f"at or above its limit of {_DANCO_MAX_DIM}")
    return Estimate(value, used)


def _on_whole_cloud(name: str, cloud: Cloud, seed: int, search: SearchName) -> float:
    """Runs an estimator at seeded queries, with exact neighbours from the whole cloud."""

    def neighbors(k: int, queries: int = _QUERIES) -> tuple[Array, Array]:
        rows = random_subset(len(cloud), queries, seed, cloud.points.device)
        distances, indices = cloud.index.nearest(k, rows, search)
        return distances.cpu().numpy() / cloud.radius, indices.cpu().numpy()

    def mean_over(queries: int, k: int, local: Callable[[Array, Array], float]) -> float:
        distances, indices = neighbors(k, queries)
        near = (cloud.points[rows].double().cpu().numpy() / cloud.radius for rows in indices)
        return float(np.mean(list(map(local, near, distances))))

    # Only MLE and MOM have a public way to estimate at some points of a cloud. The tests hold
    # every branch to the public `fit`.
    estimators = import_module("skdim.id")
    match name:
        case "MLE" | "MOM":
            distances, indices = neighbors(20 if name == "MLE" else 100)
            fitted = getattr(estimators, name)().fit(distances, None, (distances, indices))
            return float(fitted.dimension_)
        case "MADA":
            distances, _ = neighbors(20)
            return float(np.mean(1 / np.log2(distances[:, 19] / distances[:, 9])))
        case "GRIDE":
            return float(import_module("skdim.id._GRIDE")._gride(neighbors(2)[0], 1, 2)[0])
        case "TLE":
            tle = estimators.TLE()
            return mean_over(_TLE_QUERIES, 20, lambda near, radii: tle._idtle(near, radii[None]))
        case "ESS":
            ess = estimators.ESS()
            ess.random_state_ = np.random.default_rng(seed)
            return mean_over(_ESS_QUERIES, 100, lambda near, _: ess._essLocalDimEst(near)[0])
    variances = np.linalg.eigvalsh(cloud.covariance().cpu().numpy())[::-1].clip(min=0)
    return float(estimators.lPCA(fit_explained_variance=True).fit(variances).dimension_)


def _on_subsample(name: str, cloud: Cloud, seed: int) -> float:
    """Runs an estimator's own `fit` on a seeded subsample of the cloud."""
    rows = random_subset(len(cloud), _SUBSAMPLE, seed, cloud.points.device)
    sample = cloud.points[rows].double().cpu().numpy()
    sizes = len(sample) * np.array([1, 2, 4, 6]) // 8
    settings: dict[str, dict[str, Any]] = {
        "DANCo": {"D": min(cloud.width, _DANCO_MAX_DIM), "random_state": seed},  # D sets its cost
        # By default it compares samples of under ten points, and reads a cube as a line.
        "KNN": {"k": 5, "ps": sizes, "M": 3, "random_state": seed},
        "MiND_ML": {"D": cloud.width},  # by default it never reads above 10
        "PH": {"nsteps": 8, "subsamples": 2, "random_state": seed},  # not 1,000 spanning trees
    }
    estimator = getattr(import_module("skdim.id"), name)(**settings.get(name, {}))
    return float(estimator.fit((sample - sample.mean(0)) / cloud.radius).dimension_)

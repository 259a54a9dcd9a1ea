"""One layer's row of the geometry table."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import pandas as pd

from tsrep.folder import BOOKKEEPING, ESTIMATES, geometry_table
from tsrep.geometry import Cloud, estimate_dimension, intrinsic_dimension
from tsrep.geometry.caml import first_dim, flat_mapc, mapc
from tsrep.geometry.crossfit import cross_fitted
from tsrep.geometry.fits import Fits, Mapc
from tsrep.geometry.moments import Moments, Times
from tsrep.geometry.twonn import twonn
from tsrep.probing.capture import Activations
from tsrep.probing.settings import MeasureSettings

# Plain Python values only, so that rows can be kept in a checkpoint.
Row: TypeAlias = dict[str, Any]

_SAME_RADIUS = 0.02


def describe(layer: Activations, settings: MeasureSettings) -> tuple[Row, Fits | None]:
    """What the cloud alone decides, and the fits still to be made on `svd` neighbourhoods."""
    row: Row = dict.fromkeys(ESTIMATES, math.nan) | dict.fromkeys(BOOKKEEPING)
    row |= {"windows": layer.windows, "reason": layer.reason or "", "histogram": None}
    if layer.reason:
        return row, None

    seed, search = settings.seed, settings.search
    cloud = Cloud.of(layer.points.sample())
    row |= {
        "radius": cloud.radius,
        "points": len(cloud),
        "width": cloud.width,
        "duplicates": cloud.duplicates,
        "nonfinite": cloud.nonfinite,
    }
    _add_reason(row, cloud.reason)
    _add_reason(row, layer.caveat)
    for name in settings.estimators:
        other = estimate_dimension(cloud, name, seed=seed, search=search)
        row |= {f"id_{name}": other.value, f"points_{name}": other.used}
        _add_reason(row, other.reason, f"id_{name}")
    if cloud.reason:
        return row, None

    if layer.timeless:
        _add_reason(row, layer.timeless, "id_distinct, curvature")
    else:
        _add_distinct(row, cloud, layer.times(), settings)

    papers = twonn(cloud, seed=seed, search=search)
    row |= {"id": papers.value, "id_se": papers.stderr}
    _add_reason(row, papers.reason, "id")
    if isinstance(settings.dim, str) and papers.reason:
        return row, None
    if settings.neighborhood == "svd":
        return row, Fits(first_dim(settings.dim, papers), cloud.width, len(cloud))
    add_mapc(row, mapc(cloud, settings.dim, estimate=papers, seed=seed, search=search))
    return row, None


def _add_distinct(row: Row, cloud: Cloud, times: Times | None, settings: MeasureSettings) -> None:
    """The dimension and the curvature that count each moment once."""
    seed = settings.seed
    dimension = intrinsic_dimension(cloud, times, seed=seed, search=settings.search)
    bend = cross_fitted(cloud, None if times is None else Moments(cloud, times, seed), seed)
    row |= {
        "id_distinct": dimension.value,
        "id_distinct_se": dimension.stderr,
        "points_distinct": dimension.used,
        "stride": dimension.stride,
        "curvature": bend.value,
        "curvature_se": bend.stderr,
        "curvature_dim": bend.dim,
        "curvature_x_radius": bend.value * cloud.radius,
    }
    _add_reason(row, dimension.reason, "id_distinct")
    _add_reason(row, bend.reason, "curvature")


def add_mapc(row: Row, fitted: Mapc) -> None:
    row |= {
        "mapc": fitted.mapc,
        "mapc_se": fitted.stderr,
        "dim": fitted.dim,
        "neighbors": fitted.neighbors,
        "skipped": fitted.skipped,
        "histogram": fitted.histogram,
    }
    _add_reason(row, fitted.reason, "mapc")


def add_flat(row: Row, layer: Activations, settings: MeasureSettings) -> None:
    """Fill in `mapc_flat`, at the dimension that `mapc` was measured with."""
    if not math.isfinite(row["mapc"]):
        return
    cloud = Cloud.of(layer.points.sample())
    if math.isclose(cloud.radius, row["radius"], rel_tol=_SAME_RADIUS):
        flat = flat_mapc(cloud, row["dim"], seed=settings.seed, search=settings.search)
        row["mapc_flat"] = flat.mapc
        _add_reason(row, flat.reason, "mapc_flat")
    else:
        _add_reason(row, "the checkpoint does not give this epoch's cloud again", "mapc_flat")


def history_table(epochs: Iterable[tuple[int, Mapping[str, Row]]]) -> pd.DataFrame:
    return geometry_table(
        [
            {"epoch": epoch, "layer": layer} | row
            for epoch, rows in epochs
            for layer, row in rows.items()
        ]
    )


def _add_reason(row: Row, reason: str | None, column: str | None = None) -> None:
    """`column` is what the reason concerns, where that is not the whole row."""
    if not reason or reason in row["reason"].split("; "):
        return
    text = f"{column}: {reason}" if column else reason
    if text not in row["reason"]:
        row["reason"] = f"{row['reason']}; {text}" if row["reason"] else text

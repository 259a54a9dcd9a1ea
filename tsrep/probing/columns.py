"""One layer's row of the geometry table."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from tsrep.folder import BOOKKEEPING, ESTIMATES, geometry_table
from tsrep.geometry import Cloud, IntrinsicDimension, curvature, flat_curvature, intrinsic_dimension
from tsrep.geometry.caml import first_dim
from tsrep.geometry.estimators import Estimate, estimate_dimension
from tsrep.geometry.fits import Curvature, Fits
from tsrep.probing.capture import Activations
from tsrep.probing.protocol import Protocol

# Plain Python values only, so that rows can be kept in a checkpoint.
Row: TypeAlias = dict[str, Any]


def describe(layer: Activations, protocol: Protocol) -> tuple[Row, Fits | None]:
    """What the cloud alone decides, and the fits still to be made on `svd` neighbourhoods."""
    row: Row = dict.fromkeys(ESTIMATES, math.nan) | dict.fromkeys(BOOKKEEPING)
    row |= {"windows": layer.windows, "reason": layer.reason or "", "histogram": None}
    if layer.reason:
        return row, None

    seed, search = protocol.seed, protocol.search
    points = layer.points.sample()
    cloud = Cloud.of(points)
    dimension = intrinsic_dimension(cloud, seed=seed, search=search)
    row |= {
        "id": dimension.value,
        "id_se": dimension.stderr,
        "radius": cloud.radius,
        "points": len(cloud),
        "width": cloud.width,
        "duplicates": cloud.duplicates,
        "nonfinite": cloud.nonfinite,
    }
    _add_reason(row, dimension.reason)
    _add_reason(row, layer.caveat)

    others: dict[str, IntrinsicDimension | Estimate] = {
        name: estimate_dimension(cloud, name, seed=seed, search=search)
        for name in protocol.estimators
    }
    if (moments := layer.known_moments()) is not None and not cloud.reason:
        chosen = points[one_per_moment(moments, seed)]
        others["distinct"] = intrinsic_dimension(chosen, seed=seed, search=search)
    for name, other in others.items():
        row |= {f"id_{name}": other.value, f"points_{name}": other.used}
        if other.reason and other.reason != dimension.reason:
            _add_reason(row, f"id_{name}: {other.reason}")

    if protocol.neighborhood == "knn":
        add_curvature(
            row, curvature(cloud, protocol.dim, estimate=dimension, seed=seed, search=search)
        )
    elif not cloud.reason and not (isinstance(protocol.dim, str) and dimension.reason):
        return row, Fits(first_dim(protocol.dim, dimension), cloud.width, len(cloud))
    return row, None


def add_curvature(row: Row, bend: Curvature) -> None:
    row |= {
        "mapc": bend.mapc,
        "mapc_se": bend.stderr,
        "curvature": bend.norm,
        "dim": bend.dim,
        "neighbors": bend.neighbors,
        "skipped": bend.skipped,
        "histogram": bend.histogram,
    }
    _add_reason(row, bend.reason)


def add_flat(row: Row, layer: Activations, protocol: Protocol) -> None:
    """Fill in `mapc_flat`, at the dimension that `mapc` was measured with."""
    if math.isfinite(row["mapc"]):
        points = layer.points.sample()
        flat = flat_curvature(points, row["dim"], seed=protocol.seed, search=protocol.search)
        row["mapc_flat"] = flat.mapc
        _add_reason(row, flat.reason and f"mapc_flat: {flat.reason}")


def one_per_moment(moments: Tensor, seed: int) -> Tensor:
    """The index of one randomly chosen point for each moment."""
    shuffled = np.random.default_rng(seed).permutation(len(moments))
    _, first = np.unique(moments.cpu().numpy()[shuffled], return_index=True)
    return torch.from_numpy(shuffled[first])


def as_table(epochs: Iterable[tuple[int, Mapping[str, Row]]]) -> pd.DataFrame:
    return geometry_table(
        [
            {"epoch": epoch, "layer": layer} | row
            for epoch, rows in epochs
            for layer, row in rows.items()
        ]
    )


def _add_reason(row: Row, reason: str | None) -> None:
    if reason and reason not in row["reason"]:
        row["reason"] = f"{row['reason']}; {reason}" if row["reason"] else reason

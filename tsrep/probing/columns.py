"""One layer's row of the geometry table."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from tsrep.folder import BOOKKEEPING, ESTIMATES, geometry_table
from tsrep.geometry import Cloud, curvature, flat_curvature, intrinsic_dimension
from tsrep.geometry.caml import DimRule
from tsrep.geometry.search import SearchName
from tsrep.probing.capture import Activations

# Plain Python values only, so that rows can be kept in a checkpoint.
Row: TypeAlias = dict[str, Any]


def describe(layer: Activations, dim: DimRule, seed: int, search: SearchName) -> Row:
    """Every column but `mapc_flat`, and the curvature `histogram`."""
    row: Row = dict.fromkeys(ESTIMATES, math.nan) | dict.fromkeys(BOOKKEEPING)
    row |= {"windows": layer.windows, "reason": "", "histogram": None}
    if layer.reason:
        return row | {"reason": layer.reason}

    points = layer.points.sample()
    cloud = Cloud.of(points)
    dimension = intrinsic_dimension(cloud, seed=seed, search=search)
    bend = curvature(cloud, dim, estimate=dimension, seed=seed, search=search)
    row |= {
        "id": dimension.value,
        "id_se": dimension.stderr,
        "mapc": bend.mapc,
        "mapc_se": bend.stderr,
        "curvature": bend.norm,
        "radius": cloud.radius,
        "points": len(cloud),
        "width": cloud.width,
        "dim": bend.dim,
        "neighbors": bend.neighbors,
        "skipped": bend.skipped,
        "duplicates": cloud.duplicates,
        "nonfinite": cloud.nonfinite,
        "histogram": bend.histogram,
    }
    _add_reason(row, dimension.reason)
    _add_reason(row, bend.reason)

    moments = layer.known_moments()
    if moments is not None and not cloud.reason:
        chosen = points[one_per_moment(moments, seed)]
        distinct = intrinsic_dimension(chosen, seed=seed, search=search)
        row |= {"id_distinct": distinct.value, "points_distinct": distinct.used}
        _add_reason(row, distinct.reason and f"id_distinct: {distinct.reason}")
    return row


def add_flat(row: Row, layer: Activations, seed: int, search: SearchName) -> None:
    """Fill in `mapc_flat`, at the dimension that `mapc` was measured with."""
    if math.isfinite(row["mapc"]):
        flat = flat_curvature(layer.points.sample(), row["dim"], seed=seed, search=search)
        row["mapc_flat"] = flat.mapc
        _add_reason(row, flat.reason and f"mapc_flat: {flat.reason}")


def one_per_moment(moments: Tensor, seed: int) -> Tensor:
    """The index of one randomly chosen point for each moment."""
    shuffled = np.random.default_rng(seed).permutation(len(moments))
    _, first = np.unique(moments.cpu().numpy()[shuffled], return_index=True)
    return torch.from_numpy(shuffled[first])


def as_table(epochs: Iterable[tuple[int, Mapping[str, Row]]]) -> pd.DataFrame:
    return geometry_table(
        {"epoch": epoch, "layer": layer} | row
        for epoch, rows in epochs
        for layer, row in rows.items()
    )


def _add_reason(row: Row, reason: str | None) -> None:
    if reason and reason not in row["reason"]:
        row["reason"] = f"{row['reason']}; {reason}" if row["reason"] else reason

"""Builds one layer's row of the geometry table."""

import math
from collections.abc import Iterable, Mapping
from pkgutil import resolve_name
from typing import Any, TypeAlias

import pandas as pd

from tsrep.columns import COLUMNS, TYPES, blank_row, geometry_table
from tsrep.geometry import Cloud, estimate_dimension
from tsrep.geometry.caml import first_dim, flat_mapc, mapc
from tsrep.geometry.fits import Fits, Mapc
from tsrep.probing.capture import LayerSample
from tsrep.probing.estimates import Layer
from tsrep.probing.probes import Score
from tsrep.probing.settings import MeasureSettings

# Plain Python values only, so that rows can be kept in a checkpoint.
Row: TypeAlias = dict[str, Any]

_SAME_RADIUS = 0.02


def describe(layer: LayerSample, settings: MeasureSettings) -> tuple[Row, Fits | None]:
    """Measures a layer's cloud, and returns its row and any `svd` fits that remain to be made."""
    row = blank_row() | {"windows": layer.windows, "reason": layer.reason or "", "histogram": None}
    if layer.reason:
        return row, None

    row |= {"tensor": layer.tensor, "tensor_shape": str(layer.shape) if layer.shape else ""}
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

    times = None if layer.timeless or cloud.reason else layer.times()
    measured = Layer(cloud, times, layer.timeless, seed, search)
    for column in COLUMNS:
        if column.function:
            _add_values(row, column.name, resolve_name(column.function)(measured))

    papers = measured.twonn
    if cloud.reason or (isinstance(settings.dim, str) and papers.reason):
        return row, None
    if settings.neighborhood == "svd":
        return row, Fits(first_dim(settings.dim, papers), cloud.width, len(cloud))
    add_mapc(row, mapc(cloud, settings.dim, estimate=papers, seed=seed, search=search))
    return row, None


def _add_values(row: Row, column: str, values: Mapping[str, Any]) -> None:
    """Adds what a column's function has returned."""
    if undeclared := values.keys() - TYPES.keys():
        raise KeyError(f"Declare {', '.join(undeclared)} in tsrep.columns.COLUMNS.")
    _add_reason(row, values.get("reason"), column)
    # A tensor or a NumPy number would keep a checkpoint from loading.
    numbers = {name: value for name, value in values.items() if name != "reason"}
    row |= {name: x.item() if hasattr(x, "item") else x for name, x in numbers.items()}


def add_probe(row: Row, score: Score) -> None:
    """Fills in `probe`."""
    row |= {"probe": score.value, "probe_se": score.stderr}
    _add_reason(row, score.reason, "probe")


def add_mapc(row: Row, fitted: Mapc) -> None:
    """Fills in `mapc` and the columns that describe its fit."""
    row |= {
        "mapc": fitted.mapc,
        "mapc_se": fitted.stderr,
        "dim": fitted.dim,
        "neighbors": fitted.neighbors,
        "skipped": fitted.skipped,
        "histogram": fitted.histogram,
    }
    _add_reason(row, fitted.reason, "mapc")


def add_flat(row: Row, layer: LayerSample, settings: MeasureSettings) -> None:
    """Fills in `mapc_flat`, at the dimension that `mapc` was measured with."""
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
    """Builds the geometry table from each epoch's rows, which are keyed by layer."""
    table: list[Row] = []
    for epoch, rows in epochs:
        table += [{"epoch": epoch, "layer": layer} | row for layer, row in rows.items()]
    return geometry_table(table)


def _add_reason(row: Row, reason: str | None, column: str | None = None) -> None:
    """Appends a new reason to the row, naming its `column` unless it concerns the whole row."""
    if not reason or reason in row["reason"].split("; "):
        return
    text = f"{column}: {reason}" if column else reason
    if text not in row["reason"]:
        row["reason"] = f"{row['reason']}; {text}" if row["reason"] else text

"""Declares the columns of the geometry table. Tables, W&B, figures and docs follow from this."""

import math
from dataclasses import dataclass
from typing import Any, Literal

import pandas as pd


@dataclass(frozen=True)
class Column:
    """One column of geometry.csv."""

    name: str
    meaning: str
    """A sentence for the docs."""
    dtype: Literal["float64", "Int64", "str"] = "float64"
    function: str | None = None
    """`module:function`, which takes a `probing.estimates.Layer` and returns a dict.

    The dict has this column's value, those of any columns that go with it, and under `reason` why
    a value is missing.
    """
    label: str | None = None
    """What a reader sees it called. A column with a label is shown and drawn against depth."""
    in_words: str | None = None
    """What an axis calls it."""
    error: tuple[str, ...] = ()
    """The columns whose product is its standard error."""
    chosen: tuple[str, ...] = ()
    """What its estimator chooses for itself. Figures mark where these change."""
    is_papers: bool = False
    """Whether it is the geometry paper's. Reports show those after the others."""


_ESTIMATES = "tsrep.probing.estimates"
COLUMNS = (
    Column(
        "id_distinct",
        "The intrinsic dimension, with each moment of the series counted once and neighbours in "
        "time kept apart.",
        function=f"{_ESTIMATES}:distinct_dimension",
        label="id_distinct",
        in_words="intrinsic dimension",
        error=("id_distinct_se",),
        chosen=("stride",),
    ),
    Column("id_distinct_se", "Its standard error on this series. It does not cover other seeds."),
    Column(
        "curvature_x_radius",
        "`curvature` × `radius`, which does not depend on the layer's scale: 1 on a sphere.",
        label="curvature × radius",
        in_words="curvature × radius",
        error=("curvature_se", "radius"),
        chosen=("curvature_dim",),
    ),
    Column(
        "curvature",
        "How much the cloud bends, in units of 1/length: 1/r on a sphere, and 0 on a flat cloud "
        "however thick.",
        function=f"{_ESTIMATES}:curvature",
    ),
    Column("curvature_se", "Its standard error on this series."),
    Column("radius", "The root-mean-square distance of the points from their mean."),
    Column(
        "probe",
        "How well a linear read-out of the layer does the task on held-out windows: accuracy for "
        "classes, and 1 − MSE / MSE of the mean for values.",
        label="probe",
        in_words="score of a linear probe",
        error=("probe_se",),
    ),
    Column("probe_se", "Its standard error over those windows."),
    Column(
        "rank",
        "The effective rank, from 0 for one point and 1 for a line to `width` for an even spread. "
        "It shows a collapse, which the dimension does not.",
        function=f"{_ESTIMATES}:rank",
        label="rank",
        in_words="effective rank",
    ),
    Column(
        "cka_start",
        "The similarity of the layer to itself before training, by linear CKA: 1 for the same up "
        "to rotation and scale, and 0 for unrelated.",
        label="cka_start",
        in_words="CKA with epoch 0",
    ),
    Column(
        "cka_previous",
        "The same with the measured layer before it. The first layer is compared with the input.",
        label="cka_previous",
        in_words="CKA with the layer before",
    ),
    Column(
        "id",
        "The paper's intrinsic dimension, of every point of every window.",
        function=f"{_ESTIMATES}:papers_dimension",
        label="id (paper's)",
        in_words="dimension (paper's)",
        error=("id_se",),
        is_papers=True,
    ),
    Column("id_se", "Its standard error over the choice of queries."),
    Column(
        "mapc",
        "The paper's mean absolute principal curvature.",
        label="mapc (paper's)",
        in_words="MAPC (paper's)",
        error=("mapc_se",),
        chosen=("dim", "neighbors"),
        is_papers=True,
    ),
    Column("mapc_se", "Its standard error over the choice of queries."),
    Column(
        "mapc_flat",
        "`mapc` of a Gaussian cloud with the same size, covariance, `dim` and `neighbors`. It is "
        "measured for the untrained model and the best checkpoint.",
    ),
    Column("windows", "The windows that were passed through the model.", "Int64"),
    Column("points", "The distinct points in the cloud.", "Int64"),
    Column("width", "The features of each point.", "Int64"),
    Column("dim", "The dimension d of `mapc`'s fit.", "Int64"),
    Column("neighbors", "The neighbours K in each of those fits.", "Int64"),
    Column("skipped", "The queries that `mapc` left out.", "Int64"),
    Column("reason", "Why a value is missing or doubtful. Training goes on.", "str"),
    Column("duplicates", "The points that were merged with an equal one.", "Int64"),
    Column("nonfinite", "The points that were dropped for a NaN or an infinity.", "Int64"),
    Column("points_distinct", "The moments behind `id_distinct`.", "Int64"),
    Column("stride", "The thinning in time that `id_distinct` needed.", "Int64"),
    Column("curvature_dim", "The dimension d of the patches that `curvature` fitted.", "Int64"),
    Column("tensor", "Which part of the layer's result was read, such as `output[0]`.", "str"),
    Column("tensor_shape", "Its shape for the first batch, as the layer returned it.", "str"),
)
PROFILES = {column.name: column for column in COLUMNS if column.label}
"""The columns that are drawn against depth."""
LEADING = tuple(name for name, column in PROFILES.items() if not column.is_papers)
"""Those of them to draw conclusions from."""
SHAPE = ("id_distinct", "curvature_x_radius")
"""The two that are drawn unless others are asked for."""
TYPES = {"epoch": "int64", "layer": "str"} | {column.name: column.dtype for column in COLUMNS}
_NO_TEXT = {column.name: "" for column in COLUMNS if column.dtype == "str"}

PROBE_BLOCKS = 8
"""The blocks of time over which a probe's strength is chosen, and `probe_se` is taken."""
CKA_WINDOWS = 256
"""Every measurement compares this many, whatever its number of points, so that any two compare."""

FORMAT_1_PREFIX = "format1_"
# Format 1 measured something else under these names.
_REDEFINED = ("id_distinct", "points_distinct", "curvature")


def blank_row() -> dict[str, Any]:
    """Returns a row in which nothing has been measured."""
    blanks = {"float64": math.nan, "Int64": None, "str": ""}
    return {column.name: blanks[column.dtype] for column in COLUMNS}


def in_current_format(row: dict[Any, Any]) -> dict[str, Any]:
    """Returns a saved row, with format 1's values moved out of the columns that were redefined."""
    if "curvature_se" in row:
        return row
    moved = {
        f"{FORMAT_1_PREFIX}{name}" if name in _REDEFINED else name: value
        for name, value in row.items()
    }
    return blank_row() | moved


def geometry_table(rows: list[dict[str, Any]] | pd.DataFrame) -> pd.DataFrame:
    """Returns the declared columns, then `id_<name>` and `points_<name>` of further estimators."""
    table = pd.DataFrame(rows)
    further = {
        column: "Int64" if "points_" in column else "float64"
        for column in table.columns
        if column.startswith(("id_", "points_", FORMAT_1_PREFIX))
    }
    types = further | TYPES
    return table.reindex(columns=list(TYPES | further)).astype(types).fillna(_NO_TEXT)


def geometry_scalars(table: pd.DataFrame) -> dict[str, float]:
    """Returns one epoch's numbers under the names that loggers get."""
    unsent = ["epoch", *_NO_TEXT, *table.filter(like=FORMAT_1_PREFIX)]
    numbers = table.drop(columns=unsent).set_index("layer").astype(float)
    return {
        f"geometry/{column}/{layer}": value
        for column in numbers
        for layer, value in numbers[column].dropna().items()
    }


def standard_error(table: pd.DataFrame, name: str) -> "pd.Series[float]":
    """Returns a column's standard errors, or NaN if it has none."""
    factors = PROFILES[name].error if name in PROFILES else ()
    return table.reindex(columns=list(factors)).prod(axis=1, skipna=False, min_count=1)


def label_of(name: str) -> str:
    """Returns what a reader sees a column called."""
    return str(PROFILES[name].label) if name in PROFILES else name

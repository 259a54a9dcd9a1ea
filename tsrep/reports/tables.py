"""A run's headline numbers as text, for the terminal and the page."""

import math
from collections.abc import Mapping, Sequence
from pkgutil import resolve_name
from typing import Any, TypeAlias

import pandas as pd

from tsrep.columns import FORMAT_1_PREFIX, LEADING, PROFILES, SHAPE, label_of, standard_error
from tsrep.folder import RunFolder
from tsrep.registry import entry

TextTable: TypeAlias = list[dict[str, str]]
"""A table as text, by row and column."""

_PAPERS = [name for name in PROFILES if name not in LEADING]


def score_cells(summary: Mapping[str, Any]) -> dict[str, str]:
    """Returns a summary's test scores as text, by name."""
    scores = {
        key: value
        for key, value in summary.items()
        if key.startswith("test/") and "/difference_" not in key  # the findings give those
    }
    return {
        key: f"{value:,.0f}" if key == "test/windows" else number(value, digits=5)
        for key, value in scores.items()
    }


def score_rows(summary: Mapping[str, Any]) -> TextTable:
    """Returns a row of the model's test scores, above one of its baseline's if it has one."""
    cells = score_cells(summary)
    own = {key: text for key, text in cells.items() if "/baseline_" not in key}
    if own == cells:
        return [own] if own else []
    baseline = {key: cells.get(key.replace("/", "/baseline_"), "") for key in own}
    return [{"": "model"} | own, {"": "baseline"} | baseline]


def last_steps(period: int) -> str:
    """Returns the words for what a forecaster's baseline repeats."""
    return "the last value" if period == 1 else f"the last {period:,} steps"


def shown_epoch(summary: Mapping[str, Any]) -> int:
    """Returns the tested checkpoint's epoch, or the last epoch if none was tested."""
    return summary.get("best_epoch", summary["epochs"])


def leading_cells(geometry: pd.DataFrame, others: Sequence[str] = ()) -> TextTable:
    """Returns the columns to draw conclusions from as text, then `others`.

    One that no layer has is left out, unless it is the dimension or the curvature.
    """
    measured = [name for name in LEADING if name in SHAPE or geometry[name].notna().any()]
    return _layer_cells(geometry, [*measured, *others])


def papers_cells(geometry: pd.DataFrame, others: Sequence[str] = ()) -> TextTable:
    """Returns the geometry paper's columns as text, then `others`."""
    return _layer_cells(geometry, [*_PAPERS, "mapc_flat", *others])


def geometry_tables(geometry: pd.DataFrame, epoch: int) -> dict[str, TextTable]:
    """Returns one epoch's rows as two tables that each fit a terminal, by their titles."""
    return {
        f"Geometry at epoch {epoch}": leading_cells(geometry),
        "The paper's measures": papers_cells(geometry),
    }


def _layer_cells(geometry: pd.DataFrame, names: Sequence[str]) -> TextTable:
    columns = {"layer": geometry["layer"].tolist()}
    for column in names:
        values = geometry[column].tolist()
        if column in LEADING and PROFILES[column].error:
            texts = list(map(_with_error, values, standard_error(geometry, column)))
        elif column.startswith("cka_"):
            texts = ["–" if math.isnan(value) else f"{value:z.2f}" for value in values]
        else:
            texts = list(map(number, values))
        columns[label_of(column)] = texts
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def closing_tables(folder: RunFolder) -> dict[str, TextTable]:
    """Returns the tables that sum up a run or a job, by their titles."""
    summary = folder.read_summary()
    if summary["status"] == "unfinished":
        return {}
    if tables := entry(summary["task"]).tables:
        return resolve_name(tables)(folder)
    epoch = shown_epoch(summary)
    rows = rows_at(folder.read_geometry(), folder.read_input(), epoch)
    return {
        f"Test scores of the best checkpoint, epoch {epoch}": score_rows(summary),
        **geometry_tables(rows, epoch),
    }


def rows_at(geometry: pd.DataFrame, inputs: pd.DataFrame, epoch: int) -> pd.DataFrame:
    """Returns an epoch's rows, after the input's row unless a layer has the input's name."""
    rows = geometry[geometry["epoch"] == epoch]
    if rows.empty or rows["layer"].isin(inputs["layer"]).any():
        return rows
    return pd.concat([inputs.assign(epoch=epoch), rows], ignore_index=True)


def format_1_note(geometry: pd.DataFrame) -> str | None:
    """Returns a note on the renamed columns if some epochs were measured in format 1."""
    if geometry.filter(like=FORMAT_1_PREFIX).empty:
        return None
    return (
        "An older tsrep measured some of these epochs, and meant something else by id_distinct and "
        f"curvature. Its values are kept as {FORMAT_1_PREFIX}id_distinct and "
        f"{FORMAT_1_PREFIX}curvature. `tsrep measure` gives today's for a checkpoint."
    )


def _with_error(value: float, error: float) -> str:
    return "–" if math.isnan(value) else f"{value:z.2f} ±{error:.2f}".removesuffix(" ±nan")


def reasons(geometry: pd.DataFrame) -> list[str]:
    """Returns a line for each layer and cause that says why numbers are missing."""
    missing = geometry[geometry["reason"] != ""].groupby(["layer", "reason"], sort=False)["epoch"]
    return [
        f"{layer}, epoch {', '.join(map(str, epochs))}: {reason}"
        for (layer, reason), epochs in missing
    ]


def number(value: Any, digits: int = 3) -> str:
    """Formats a number to `digits` significant digits, or in full if it is whole or large.

    A missing value becomes a dash.
    """
    if pd.isna(value):
        return "–"
    if isinstance(value, int) or 10 ** (digits - 1) <= abs(value) < 1e9:
        return f"{value:,.0f}"
    return f"{value:#.{digits}g}"

"""A run's headline numbers as text, for the terminal and the page."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import pandas as pd

Cells: TypeAlias = list[dict[str, str]]
"""A table as text, by row and column."""

_LAYER_COLUMNS = ("id", "id_distinct", "mapc", "mapc_flat", "curvature", "radius", "dim")


def score_cells(summary: Mapping[str, Any]) -> dict[str, str]:
    scores = {key: value for key, value in summary.items() if key.startswith("test/")}
    return {
        key: f"{value:,.0f}" if key == "test/windows" else number(value, digits=5)
        for key, value in scores.items()
    }


def score_rows(summary: Mapping[str, Any]) -> Cells:
    """The model's test scores, above those of its baseline if it has one."""
    cells = score_cells(summary)
    own = {key: text for key, text in cells.items() if "/baseline_" not in key}
    if own == cells:
        return [own] if own else []
    baseline = {key: cells.get(key.replace("/", "/baseline_"), "") for key in own}
    return [{"": "model"} | own, {"": "baseline"} | baseline]


def shown_epoch(summary: Mapping[str, Any]) -> int:
    """The tested checkpoint's epoch, or the last where none was tested."""
    return summary.get("best_epoch", summary["epochs"])


def layer_cells(geometry: pd.DataFrame, epoch: int) -> list[dict[str, str]]:
    """A row per layer, with standard errors beside `id` and `mapc`."""
    cells = []
    for row in geometry[geometry["epoch"] == epoch].to_dict("records"):
        texts = {column: number(row[column]) for column in _LAYER_COLUMNS}
        for column in ("id", "mapc"):
            if pd.notna(error := row[f"{column}_se"]):
                texts[column] += f" ±{error / row[column]:.0%}" if row[column] else ""
        cells.append({"layer": row["layer"]} | texts)
    return cells


def reasons(geometry: pd.DataFrame) -> list[str]:
    """Why numbers are missing, a line per layer and cause."""
    missing = geometry[geometry["reason"] != ""].groupby(["layer", "reason"], sort=False)["epoch"]
    return [
        f"{layer}, epoch {', '.join(map(str, epochs))}: {reason}"
        for (layer, reason), epochs in missing
    ]


def number(value: Any, digits: int = 3) -> str:
    if pd.isna(value):
        return "–"
    if isinstance(value, int) or 10 ** (digits - 1) <= abs(value) < 1e9:
        return f"{value:,.0f}"
    return f"{value:#.{digits}g}"

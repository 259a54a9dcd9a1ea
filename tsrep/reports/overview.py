"""The report on every run below a folder: a page, a tidy table and the figures as PDF files."""

import re
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib import rc_context
from matplotlib.figure import Figure

from tsrep.reports import comparisons
from tsrep.reports.axes import STYLE
from tsrep.reports.collection import CELL, NO_HORIZON, Collection
from tsrep.reports.correlations import correlations
from tsrep.reports.html import data_url, render
from tsrep.reports.tables import format_1_note, number
from tsrep.utils.writing import as_csv, replacing, write_text

_KINDS = ("profiles", "epochs", "error", "histograms", "estimators")


def write_overview(collection: Collection) -> Path:
    """Writes the page, tables and PDFs into the folder `report`, and returns the page's path."""
    root, out = collection.root, collection.root / "report"
    _clear(out)
    related = correlations(collection.tested)
    write_text(out / "runs.csv", as_csv(collection.tidy()))
    write_text(out / "correlations.csv", as_csv(related))
    variants = collection.geometry["variant"].unique()
    with rc_context(STYLE):
        sections = [_section(collection, name, n, out) for n, name in enumerate(variants, start=1)]
    page = render(
        "overview.html",
        title=root.resolve().name,
        count=len(collection.runs),
        scores=_score_tables(collection.runs),
        correlations=[_correlation_cells(row) for row in related.to_dict("records")],
        sections=sections,
        format_1_note=format_1_note(collection.geometry),
        left_out=collection.left_out,
    )
    write_text(out / "index.html", page)
    return out / "index.html"


def _clear(out: Path) -> None:
    """Removes an earlier report's figures, which could pass for this one's."""
    out.mkdir(exist_ok=True)
    for kind in _KINDS:
        for stale in out.glob(f"[0-9][0-9]*-{kind}.pdf"):
            stale.unlink()


def _section(collection: Collection, variant: str, place: int, out: Path) -> dict[str, Any]:
    """Draws one variant's figures, saves them as PDFs, and returns its part of the page."""
    geometry = collection.geometry[collection.geometry["variant"] == variant]
    tested = collection.tested[collection.tested["variant"] == variant]
    drawn: list[Figure | None] = [
        comparisons.profiles(tested, collection.inputs),
        comparisons.epochs(geometry),
        comparisons.error_against_curvature(tested),
        comparisons.histograms(collection, tested),
        comparisons.estimators(tested),
    ]
    stem = f"{place:02}-{re.sub(r'[^A-Za-z0-9.=-]+', '_', variant)[:80]}"
    figures = {}
    for kind, figure in zip(_KINDS, drawn, strict=True):
        if figure:
            image, pdf = data_url(figure), f"{stem}-{kind}.pdf"
            figure.set_layout_engine("none")  # it has just been laid out, which is the slow part
            with replacing(out / pdf) as draft:
                figure.savefig(draft, metadata={"CreationDate": None})
            figures[kind] = {"image": image, "pdf": pdf}
    runs, missing = tested["run"].nunique(), tested[tested["reason"] != ""]["run"].nunique()
    return {"name": variant, "runs": runs, "missing": missing, "figures": figures}


def _score_tables(runs: pd.DataFrame) -> dict[str, list[dict[str, str]]]:
    groups = runs.dropna(subset="score").groupby(["task", "score_name"])
    return {f"{str(task).capitalize()}: {key}": _score_cells(rows) for (task, key), rows in groups}


def _score_cells(runs: pd.DataFrame) -> list[dict[str, str]]:
    """Returns a row per variant and data set, with a column per horizon."""
    rows: dict[Any, dict[str, str]] = {}
    columns = {
        horizon: "score" if horizon == NO_HORIZON else f"horizon {horizon}"
        for horizon in sorted(runs["horizon"].unique())
    }
    blank = dict.fromkeys(columns.values(), "")
    for (variant, data, horizon), errors in runs.groupby(CELL)["score"]:
        row = rows.setdefault((variant, data), {"model": str(variant), "data": str(data)} | blank)
        spread = f" ±{number(errors.std(), 2)}" if len(errors) > 1 else ""
        row[columns[horizon]] = f"{number(errors.mean())}{spread} ({len(errors)})"
    return list(rows.values())


def _correlation_cells(row: dict[Any, Any]) -> dict[str, str]:
    def cell(value: Any) -> str:
        if pd.isna(value):
            return "–"
        return f"{value:+.2f}" if isinstance(value, float) else str(value)

    return {
        name.replace("_", " ").replace("variant", "model"): cell(value)
        for name, value in row.items()
    }

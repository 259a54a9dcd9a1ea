"""The report on every run below a folder: a page, a tidy table and the figures as PDF files."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib import rc_context
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure

from tsrep.columns import PROFILES
from tsrep.reports import comparisons, side_by_side
from tsrep.reports.axes import STYLE
from tsrep.reports.collection import CELL, NO_HORIZON, Collection
from tsrep.reports.correlations import (
    FITTED_DIMENSION,
    KINDS,
    LEAST_POINTS,
    columns_of,
    correlations,
)
from tsrep.reports.html import data_url, render
from tsrep.reports.layout import check_width
from tsrep.reports.tables import format_1_note, number
from tsrep.utils.writing import as_csv, replacing, write_text

_FIGURES = ("profiles", "epochs", "error", "histograms", "estimators")
_MODELS = "00-models.pdf"


def write_overview(collection: Collection, width: float | None = None) -> Path:
    """Writes the page, tables and PDFs into the folder `report`, and returns the page's path.

    `width` is that of every figure, in inches. By default each has a width that suits the page.
    """
    check_width(width)
    root, out, tested = collection.root, collection.root / "report", collection.tested
    _clear(out)
    related = correlations(collection.tested_and_untrained)
    write_text(out / "runs.csv", as_csv(collection.tidy()))
    write_text(out / "correlations.csv", as_csv(related))
    variants = enumerate(collection.geometry["variant"].unique(), start=1)
    with rc_context(STYLE):
        models = _save(side_by_side.models(tested, width), out / _MODELS)
        sections = [_section(collection, name, place, out, width) for place, name in variants]
    page = render(
        "overview.html",
        title=root.resolve().name,
        count=len(collection.runs),
        scores=_score_tables(collection.runs),
        models=models,
        not_compared=side_by_side.not_compared(tested),
        correlations=_correlation_tables(related),
        withheld=(related["reason"] != "").any(),
        least_points=LEAST_POINTS,
        sections=sections,
        format_1_note=format_1_note(collection.geometry),
        left_out=collection.left_out,
    )
    write_text(out / "index.html", page)
    return out / "index.html"


def _clear(out: Path) -> None:
    """Removes an earlier report's figures, which could pass for this one's."""
    out.mkdir(exist_ok=True)
    (out / _MODELS).unlink(missing_ok=True)
    for kind in _FIGURES:
        for stale in out.glob(f"[0-9][0-9]*-{kind}.pdf"):
            stale.unlink()


def _section(
    collection: Collection, variant: str, place: int, out: Path, width: float | None
) -> dict[str, Any]:
    """Draws one variant's figures, saves them as PDFs, and returns its part of the page."""
    geometry = collection.geometry[collection.geometry["variant"] == variant]
    tested = collection.tested[collection.tested["variant"] == variant]
    drawn = [
        comparisons.profiles(tested, collection.inputs, width),
        comparisons.epochs(geometry, width),
        comparisons.error_against_curvature(tested, width),
        comparisons.histograms(collection, tested, width),
        comparisons.estimators(tested, width),
    ]
    stem = f"{place:02}-{re.sub(r'[^A-Za-z0-9.=-]+', '_', variant)[:80]}"
    figures = {
        kind: _save(pages, out / f"{stem}-{kind}.pdf")
        for kind, pages in zip(_FIGURES, drawn, strict=True)
        if pages
    }
    runs, missing = tested["run"].nunique(), tested[tested["reason"] != ""]["run"].nunique()
    return {"name": variant, "runs": runs, "missing": missing, "figures": figures}


def _save(pages: Sequence[Figure], file: Path) -> dict[str, Any] | None:
    """Saves any figures as the pages of one PDF, and returns their images and the file's name."""
    if not pages:
        return None
    with replacing(file) as draft, PdfPages(draft, metadata={"CreationDate": None}) as pdf:
        for figure in pages:
            pdf.savefig(figure)
    return {"images": list(map(data_url, pages)), "pdf": file.name}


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


def _correlation_tables(related: pd.DataFrame) -> dict[str, list[dict[str, str]]]:
    """Returns a table for each measure that has an r, with a row for each r."""
    tables: dict[str, list[dict[str, str]]] = {}
    for row in related.to_dict("records"):
        for kind in KINDS:
            if pd.notna(row[f"r_{kind}"]):
                name = str(PROFILES[row["measure"]].in_words)
                tables.setdefault(name, []).append(_correlation_cells(row, kind))
    return tables


def _correlation_cells(row: dict[Any, Any], kind: str) -> dict[str, str]:
    if kind == "over_horizons":
        taken = f"over {row['horizons']} horizons"
    elif row["horizons"] > 1:
        taken = f"within horizons, {row['runs']} runs"
    else:
        taken = f"over {row['runs']} seeds"
    numbers = [row[column] for column in columns_of(kind)]
    form = "{:+.2f} [{:+.2f}, {:+.2f}]"
    cells = {
        "model": row["variant"],
        "data": row["data"],
        "taken": taken,
        "r [95% interval]": form.format(*numbers[:3]),
        "untrained model's r": form.format(*numbers[3:]),
    }
    return cells | ({"dims": row["dims"] or "–"} if row["measure"] in FITTED_DIMENSION else {})

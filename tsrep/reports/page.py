"""Writes report.html, which shows one run or one job on a self-contained page."""

from base64 import b64encode
from io import BytesIO
from typing import Any

import pandas as pd
from matplotlib import rc_context
from matplotlib.figure import Figure

from tsrep.columns import FORMAT_1_PREFIX, SHAPE
from tsrep.errors import UsageError
from tsrep.folder import RunFolder
from tsrep.registry import JOBS
from tsrep.reports import figures, pictures
from tsrep.reports.axes import STYLE
from tsrep.reports.findings import findings_of
from tsrep.reports.html import data_url, render
from tsrep.reports.sections import own_sections
from tsrep.reports.tables import (
    closing_tables,
    format_1_note,
    leading_cells,
    papers_cells,
    reasons,
    rows_at,
    score_rows,
    shown_epoch,
)
from tsrep.utils.writing import write_text

_PIXELS_PER_INCH = 96  # in CSS
_PROFILES = {"holds": ("probe", "rank"), "changes": ("cka_start", "cka_previous"), "shape": SHAPE}


def write_report(folder: RunFolder) -> None:
    """Writes report.html for a run or a job that has ended."""
    summary = folder.read_summary()
    if summary["status"] == "unfinished":
        raise UsageError(f"The run in {folder.path} has not ended. Continue it with resume=true.")
    folder.check_whole()
    with rc_context(STYLE):
        if summary["task"] in JOBS:
            template, values = "job.html", _job_values(folder)
        else:
            template, values = "run.html", _run_values(folder, summary)
        sections = own_sections(folder, summary["task"]).values()
        figure_data = [(title, data_url(figure), text) for title, figure, text in sections]
    config = folder.config.read_text(encoding="utf-8")
    page = render(template, summary=summary, figure_data=figure_data, config=config, **values)
    write_text(folder.report, page)


def _job_values(folder: RunFolder) -> dict[str, Any]:
    """Returns what a job's template needs: its tables, and its stages in the order they ended."""
    pages = sorted(folder.path.glob("*/report.html"), key=lambda page: page.stat().st_mtime)
    return {"tables": closing_tables(folder), "runs": [page.parent.name for page in pages]}


def _run_values(folder: RunFolder, summary: dict[str, Any]) -> dict[str, Any]:
    """Returns what a run's template needs: its findings, its tables, and its figures as images."""
    geometry, inputs = folder.read_geometry(), folder.read_input()
    best, epoch = summary.get("best_epoch"), shown_epoch(summary)
    loss = figures.loss_curves(folder.read_metrics(), summary["monitor"], best)
    drawn: dict[str, Figure | None] = {"loss": loss}
    for name, columns in _PROFILES.items():
        if measured := [column for column in columns if geometry[column].notna().any()]:
            drawn[name] = figures.profiles(geometry, inputs, best, measured)
    if not geometry.empty:
        drawn["papers"] = figures.profiles(geometry, inputs, best, ["id", "mapc"])
        drawn["histograms"] = figures.curvature_histograms(folder.read_histograms(), epoch)
    arrays = folder.read_pictures()
    drawn["cka"] = pictures.cka_map(arrays)
    images = {name: data_url(figure) for name, figure in drawn.items() if figure}
    if clouds := pictures.clouds(arrays):
        images["clouds"] = _raster_url(clouds)

    shown = rows_at(geometry, inputs, epoch)
    older = list(shown.filter(like=FORMAT_1_PREFIX).dropna(axis=1, how="all").columns)
    return {
        "epoch": epoch,
        "findings": findings_of(folder),
        "scores": score_rows(summary),
        "format_1_note": format_1_note(geometry),
        "layers": leading_cells(shown, ["stride", "radius"]),
        "papers_layers": papers_cells(shown, ["dim", *older]),
        "has_probe": geometry["probe"].notna().any(),
        "colour": next(iter(arrays.get("colour", {})), None),
        "reasons": reasons(pd.concat([inputs, geometry])),
        "images": images,
        "clouds_width": round(_PIXELS_PER_INCH * clouds.get_figwidth()) if clouds else None,
    }


def _raster_url(figure: Figure) -> str:
    """Returns the figure as one compressed image, for those with many thousands of points."""
    image = BytesIO()
    figure.savefig(image, format="webp", dpi=1.5 * _PIXELS_PER_INCH, pil_kwargs={"quality": 80})
    return f"data:image/webp;base64,{b64encode(image.getvalue()).decode()}"

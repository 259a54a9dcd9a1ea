"""report.html: one run on one self-contained page."""

from typing import Any

import pandas as pd
from matplotlib import rc_context
from matplotlib.figure import Figure

from tsrep.columns import FORMAT_1_PREFIX, LEADING
from tsrep.errors import UsageError
from tsrep.folder import RunFolder
from tsrep.registry import JOBS
from tsrep.reports import figures
from tsrep.reports.axes import STYLE
from tsrep.reports.html import data_url, render
from tsrep.reports.jobs import job_page
from tsrep.reports.sections import sections_of
from tsrep.reports.tables import (
    format_1_note,
    layer_cells,
    reasons,
    rows_at,
    score_rows,
    shown_epoch,
)


def write_report(folder: RunFolder) -> None:
    summary = folder.read_summary()
    if summary["status"] == "unfinished":
        raise UsageError(f"The run in {folder.path} has not ended. Continue it with resume=true.")
    folder.check_whole()
    page = job_page(folder, summary) if summary["task"] in JOBS else _run_page(folder, summary)
    folder.write_report(page)


def _run_page(folder: RunFolder, summary: dict[str, Any]) -> str:
    geometry, inputs = folder.read_geometry(), folder.read_input()
    best, epoch = summary.get("best_epoch"), shown_epoch(summary)
    with rc_context(STYLE):
        drawn: dict[str, Figure | None] = {
            "loss": figures.loss_curves(folder.read_metrics(), summary["monitor"], best)
        }
        if geometry[list(LEADING)].notna().any(axis=None):
            drawn["leading"] = figures.profiles(geometry, inputs, best, LEADING)
        if not geometry.empty:
            drawn["papers"] = figures.profiles(geometry, inputs, best, ["id", "mapc"])
            drawn["histograms"] = figures.curvature_histograms(folder.read_histograms(), epoch)
        images = {name: data_url(figure) for name, figure in drawn.items() if figure}

    shown = rows_at(geometry, inputs, epoch)
    older = list(shown.filter(like=FORMAT_1_PREFIX).dropna(axis=1, how="all").columns)
    return render(
        "run.html",
        summary=summary,
        epoch=epoch,
        scores=score_rows(summary),
        figure_data=sections_of(folder),
        format_1_note=format_1_note(geometry),
        layers=layer_cells(shown, ["mapc_flat", "dim", "stride", "radius", *older]),
        reasons=reasons(pd.concat([inputs, geometry])),
        images=images,
        config=folder.config.read_text(encoding="utf-8"),
    )

"""report.html: one run on one self-contained page."""

from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure

from tsrep.errors import UsageError
from tsrep.folder import RunFolder
from tsrep.registry import JOBS
from tsrep.reports import figures
from tsrep.reports.axes import STYLE
from tsrep.reports.exhibits import exhibits_of
from tsrep.reports.html import data_url, render
from tsrep.reports.jobs import job_page
from tsrep.reports.tables import layer_cells, reasons, score_rows, shown_epoch


def write_report(folder: RunFolder) -> None:
    summary = folder.read_summary()
    if summary["status"] == "unfinished":
        raise UsageError(f"The run in {folder.path} has not ended. Continue it with resume=true.")
    page = job_page(folder, summary) if summary["task"] in JOBS else _run_page(folder, summary)
    folder.write_report(page)


def _run_page(folder: RunFolder, summary: dict[str, Any]) -> str:
    geometry = folder.read_geometry()
    best, epoch = summary.get("best_epoch"), shown_epoch(summary)
    with rc_context(STYLE):
        drawn: dict[str, Figure | None] = {
            "loss": figures.loss_curves(folder.read_metrics(), summary["monitor"], best)
        }
        if not geometry.empty:
            drawn["dimension"] = figures.dimension_profiles(geometry, best)
            drawn["curvature"] = figures.curvature_profiles(geometry, best)
            drawn["histograms"] = figures.curvature_histograms(folder.read_histograms(), epoch)
        images = {name: data_url(figure) for name, figure in drawn.items() if figure}

    return render(
        "run.html",
        summary=summary,
        epoch=epoch,
        scores=score_rows(summary),
        exhibits=exhibits_of(folder),
        overlaps=geometry["id_distinct"].notna().any(),
        layers=layer_cells(geometry, epoch),
        reasons=reasons(geometry),
        images=images,
        config=folder.config.read_text(encoding="utf-8"),
    )

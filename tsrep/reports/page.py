"""report.html: one run on one self-contained page."""

from matplotlib import rc_context
from matplotlib.figure import Figure

from tsrep.errors import UsageError
from tsrep.folder import RunFolder
from tsrep.reports import figures
from tsrep.reports.axes import STYLE
from tsrep.reports.html import data_url, render
from tsrep.reports.tables import layer_cells, reasons, score_cells, shown_epoch


def write_report(folder: RunFolder) -> None:
    summary, geometry = folder.read_summary(), folder.read_geometry()
    if summary["status"] == "unfinished":
        raise UsageError(f"The run in {folder.path} has not ended. Continue it with resume=true.")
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

    page = render(
        "run.html",
        summary=summary,
        epoch=epoch,
        scores=score_cells(summary),
        layers=layer_cells(geometry, epoch),
        reasons=reasons(geometry),
        images=images,
        config=folder.config.read_text(encoding="utf-8"),
    )
    folder.write_report(page)

"""The page of a job of several runs."""

from collections.abc import Callable
from typing import Any

from tsrep.folder import RunFolder
from tsrep.pipelines.maps.figures import embed_tables
from tsrep.pipelines.transfer.ablation_tables import ablation_tables
from tsrep.pipelines.transfer.tables import transfer_tables
from tsrep.reports.html import render
from tsrep.reports.sections import sections_of
from tsrep.reports.tables import TextTable

_TABLES: dict[str, Callable[[RunFolder], dict[str, TextTable]]] = {
    "embed": lambda folder: embed_tables(folder.read_summary()),
    "transfer": transfer_tables,
    "ablation": ablation_tables,
}


def job_page(folder: RunFolder, summary: dict[str, Any]) -> str:
    runs = sorted(folder.path.glob("*/report.html"), key=lambda page: page.stat().st_mtime)
    return render(
        "job.html",
        summary=summary,
        tables=_TABLES[summary["task"]](folder),
        figure_data=sections_of(folder),
        runs=[page.parent.name for page in runs],
        config=folder.config.read_text(encoding="utf-8"),
    )

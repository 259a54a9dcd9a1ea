"""The page of a job of several runs."""

from typing import Any

from tsrep.folder import RunFolder
from tsrep.reports.html import render
from tsrep.reports.sections import sections_of
from tsrep.reports.tables import closing_tables


def job_page(folder: RunFolder, summary: dict[str, Any]) -> str:
    runs = sorted(folder.path.glob("*/report.html"), key=lambda page: page.stat().st_mtime)
    return render(
        "job.html",
        summary=summary,
        tables=closing_tables(folder),
        figure_data=sections_of(folder),
        runs=[page.parent.name for page in runs],
        config=folder.config.read_text(encoding="utf-8"),
    )

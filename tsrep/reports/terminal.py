"""Prints a run's or a job's results in the terminal."""

import re
import textwrap
from collections.abc import Mapping, Sequence

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table

from tsrep.folder import RunFolder
from tsrep.reports.findings import findings_of
from tsrep.reports.tables import (
    TextTable,
    closing_tables,
    format_1_note,
    geometry_tables,
    reasons,
    rows_at,
    shown_epoch,
)

_WIDTH = 80


def print_results(folder: RunFolder, console: Console) -> None:
    """Prints a run's scores, geometry, findings and time, and where its report and W&B page are."""
    summary = folder.read_summary()
    print_tables(closing_tables(folder), console)
    rows = rows_at(folder.read_geometry(), folder.read_input(), shown_epoch(summary))
    _print_reasons(rows, console)
    _print_findings(findings_of(folder), console)
    total, measuring = summary["seconds/total"], summary["seconds/geometry"]
    console.print(f"\n{total:.0f} s, of which {measuring:.0f} s measuring")
    if summary["wandb/url"]:
        console.print(f"W&B: {summary['wandb/url']}")
    if folder.report.exists():
        console.print(f"Report: {folder.report}")


def print_geometry(rows: pd.DataFrame, epoch: int, console: Console) -> None:
    """Prints one epoch's geometry, and why any numbers are missing."""
    print_tables(geometry_tables(rows, epoch), console)
    _print_reasons(rows, console)


def _print_findings(findings: Sequence[str], console: Console) -> None:
    if findings:
        console.print("\nFindings", style="bold")
    wrapper = textwrap.TextWrapper(min(console.width, _WIDTH), "- ", "  ", break_on_hyphens=False)
    for finding in findings:
        console.print(wrapper.fill(finding.replace("`", "")), markup=False)


def _print_reasons(rows: pd.DataFrame, console: Console) -> None:
    for line in filter(None, [*reasons(rows), format_1_note(rows)]):
        console.print(line)


def print_tables(tables: Mapping[str, TextTable], console: Console) -> None:
    """Prints each table that has rows, under its title."""
    for title, cells in tables.items():
        if cells:
            console.print(f"\n{title}", style="bold")
            console.print(rich_table(cells))


def rich_table(rows: Sequence[Mapping[str, str]]) -> Table:
    """Returns the rows as a terminal table, with text on the left and numbers on the right."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    columns = dict.fromkeys(column for row in rows for column in row)
    for column in columns:
        is_text = any(re.search(r"[^\W\de]", row.get(column, "")) for row in rows)
        # Two lines, so that a run's table fits in 80 columns.
        header = re.sub(r" (?=[(×])|(?<=^cka_)|(?=_original$)", "\n", column)
        table.add_column(header, justify="left" if is_text else "right", overflow="fold")
    for row in rows:
        table.add_row(*(row.get(column, "") for column in columns))
    return table

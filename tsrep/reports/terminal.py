"""The tables that close a run."""

import re
from collections.abc import Mapping, Sequence

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table

from tsrep.folder import RunFolder
from tsrep.reports.tables import (
    TextTable,
    format_1_note,
    layer_cells,
    reasons,
    rows_at,
    score_rows,
    shown_epoch,
)


def print_results(folder: RunFolder, console: Console) -> None:
    summary, geometry = folder.read_summary(), folder.read_geometry()
    epoch = shown_epoch(summary)
    if scores := score_rows(summary):
        console.print(f"\nTest scores of the best checkpoint, epoch {epoch}", style="bold")
        console.print(rich_table(scores))
    print_geometry(rows_at(geometry, folder.read_input(), epoch), epoch, console)
    total, measuring = summary["seconds/total"], summary["seconds/geometry"]
    console.print(f"\n{total:.0f} s, of which {measuring:.0f} s measuring")
    if summary["wandb/url"]:
        console.print(f"W&B: {summary['wandb/url']}")
    console.print(f"Report: {folder.report}")


def print_geometry(rows: pd.DataFrame, epoch: int, console: Console) -> None:
    if not rows.empty:
        console.print(f"\nGeometry at epoch {epoch}", style="bold")
        console.print(rich_table(layer_cells(rows, ["mapc_flat"])))
        for line in filter(None, [*reasons(rows), format_1_note(rows)]):
            console.print(line)


def print_tables(tables: Mapping[str, TextTable], console: Console) -> None:
    for title, cells in tables.items():
        if cells:
            console.print(f"\n{title}", style="bold")
            console.print(rich_table(cells))


def rich_table(rows: Sequence[Mapping[str, str]]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    columns = dict.fromkeys(column for row in rows for column in row)
    for column in columns:
        is_text = any(re.search(r"[^\W\de]", row.get(column, "")) for row in rows)
        header = re.sub(r" (?=[(×])", "\n", column)  # so that a run's table fits in 80 columns
        table.add_column(header, justify="left" if is_text else "right", overflow="fold")
    for row in rows:
        table.add_row(*(row.get(column, "") for column in columns))
    return table

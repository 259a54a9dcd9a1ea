"""The tables that close a run."""

import re
from collections.abc import Mapping, Sequence

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table

from tsrep.folder import RunFolder
from tsrep.reports.tables import Cells, layer_cells, reasons, score_rows, shown_epoch


def print_results(folder: RunFolder, console: Console) -> None:
    summary, geometry = folder.read_summary(), folder.read_geometry()
    epoch = shown_epoch(summary)
    if scores := score_rows(summary):
        console.print(f"\nTest scores of the best checkpoint, epoch {epoch}", style="bold")
        console.print(as_table(scores))
    print_geometry(geometry, epoch, console)
    total, measuring = summary["seconds/total"], summary["seconds/geometry"]
    console.print(f"\n{total:.0f} s, of which {measuring:.0f} s measuring")
    if summary["wandb/url"]:
        console.print(f"W&B: {summary['wandb/url']}")
    console.print(f"Report: {folder.report}")


def print_geometry(geometry: pd.DataFrame, epoch: int, console: Console) -> None:
    if layers := layer_cells(geometry, epoch):
        console.print(f"\nGeometry at epoch {epoch}", style="bold")
        unused = ["id_distinct"] * bool(geometry["id_distinct"].isna().all())
        console.print(as_table([_without(row, "curvature", "radius", *unused) for row in layers]))
        for reason in reasons(geometry[geometry["epoch"] == epoch]):
            console.print(reason)


def print_tables(tables: Mapping[str, Cells], console: Console) -> None:
    for title, cells in tables.items():
        if cells:
            console.print(f"\n{title}", style="bold")
            console.print(as_table(cells))


def _without(row: Mapping[str, str], *columns: str) -> dict[str, str]:
    return {column: text for column, text in row.items() if column not in columns}


def as_table(rows: Sequence[Mapping[str, str]]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    columns = dict.fromkeys(column for row in rows for column in row)
    for column in columns:
        is_text = any(re.search(r"[^\W\de]", row.get(column, "")) for row in rows)
        table.add_column(column, justify="left" if is_text else "right", overflow="fold")
    for row in rows:
        table.add_row(*(row.get(column, "") for column in columns))
    return table

"""The tables of a transfer job: what the selector chose, and how often it is right."""

import pandas as pd

from tsrep.folder import RunFolder
from tsrep.reports.tables import TextTable, score_rows

SET_COLUMNS = ("source", "target", "sources")
"""The columns that hold names of data sets, which may look like numbers."""


def transfer_tables(folder: RunFolder) -> dict[str, TextTable]:
    """Returns the tables of a finished transfer job, by title."""
    tables = {
        "Test scores": score_rows(folder.read_summary()),
        "Each candidate's score": selection_cells(folder.read_table("selection", SET_COLUMNS)),
    }
    settings = folder.read_settings()
    if settings["selector.learn"] and settings["selector.path"] is None:
        labels = folder.read_table("labels", SET_COLUMNS)
        tables["The selector, on other sets"] = selector_cells(labels)
        tables["Caution"] = [{"": doubt} for doubt in doubts(labels)]
    return tables


def selection_cells(scores: pd.DataFrame) -> TextTable:
    """Returns each candidate's score, and whether it was selected, as text."""
    return [
        {
            "source": row["source"],
            "score": f"{row['score']:.3f}",
            "selected": "yes" if row["selected"] else "no",
        }
        for row in scores.to_dict("records")
    ]


def selector_cells(labels: pd.DataFrame) -> TextTable:
    """Returns the selector's accuracy on each part of the pairs, beside a majority guess's.

    The majority guess always gives the commoner label of the training pairs.
    """
    majority = labels.query("part == 'train'")["helps"].mean() > 0.5
    cells = []
    for part, pairs in labels.groupby("part", sort=False):
        right = pairs["helps"] == pairs["selected"]
        by_class = right.groupby(pairs["helps"]).mean()
        cells.append(
            {
                "pairs": str(part),
                "count": f"{len(pairs):,}",
                "helpful": f"{pairs['helps'].sum():,}",
                "selected": f"{pairs['selected'].sum():,}",
                "accuracy": f"{right.mean():.2f}",
                "majority guess": f"{(pairs['helps'] == majority).mean():.2f}",
                "balanced accuracy": f"{by_class.mean():.2f}" if len(by_class) == 2 else "–",
            }
        )
    return cells


def doubts(labels: pd.DataFrame) -> list[str]:
    """Returns a warning for each part of the pairs in which all have the same label."""
    return [
        f"All {part} pairs have one label, so the selector's scores cannot be trusted. "
        "Use a larger pool, or selector.learn=false."
        for part, pairs in labels.groupby("part", sort=False)["helps"]
        if pairs.nunique() == 1
    ]

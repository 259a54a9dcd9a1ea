"""A sweep's models on one figure for each data set."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from tsrep.reports.collection import NO_HORIZON
from tsrep.reports.profile_panels import (
    draw_band,
    measures_in,
    profile_sheet,
    scale_panels,
    title_of,
)

_COLOURS = 10
_MARKERS = "os^Dv<P"
_DASHES = ("-", "--", ":", "-.")


def comparable(tested: pd.DataFrame) -> list[pd.DataFrame]:
    """Returns each data set's rows at the shortest of the horizons that most of its models have.

    Horizons are never mixed, since they move the geometry. Tasks without one are kept apart.
    """
    measured = tested.dropna(subset=measures_in(tested), how="all")["run"]
    tested = tested[tested["run"].isin(measured)]
    groups = []
    for _, rows in tested.groupby(["data", tested["horizon"] == NO_HORIZON]):
        horizon = rows.groupby("horizon")["variant"].nunique().idxmax()
        groups.append(rows[rows["horizon"] == horizon])
    return groups


def not_compared(tested: pd.DataFrame) -> list[str]:
    """Returns each model and data set that has layers, but is in no figure of `models`."""
    shown = {run for rows in comparable(tested) for run in rows["run"]}
    is_shown = tested["run"].isin(shown).groupby([tested["variant"], tested["data"]]).any()
    return [f"{variant} on {data}" for variant, data in is_shown.index[~is_shown]]


def models(tested: pd.DataFrame, width: float | None = None) -> list[Figure]:
    """Draws each measure against relative depth with a line per model, for each data set."""
    variants = sorted(tested["variant"].unique())
    figures = []
    for rows in comparable(tested):
        sheet, panels = profile_sheet(rows, width)
        for variant, runs in rows.assign(relative=_relative_depth(rows)).groupby("variant"):
            seeds = runs["run"].nunique()
            label = f"{variant} ({seeds} seed{'s' if seeds > 1 else ''})"
            for measure, axes in panels.items():
                style = _style(variants.index(variant))
                draw_band(axes, runs, measure, "relative", label=label, **style)
        for axes in sheet.panels:
            axes.set(xlim=(-0.05, 1.05), xticks=[0, 0.5, 1])
        for axes in sheet.lowest:
            axes.set_xlabel("relative depth")
        scale_panels(panels)
        figures.append(sheet.finish(title_of(rows)))
    return figures


def _relative_depth(rows: pd.DataFrame) -> "pd.Series[float]":
    """Returns 0 for a run's first measured layer and 1 for its last, or for its only one."""
    steps = rows.groupby("run")["depth"].transform("max") - 1
    return ((rows["depth"] - 1) / steps).fillna(1)


def _style(place: int) -> dict[str, Any]:
    return {
        "color": f"C{place % _COLOURS}",
        "marker": _MARKERS[place % len(_MARKERS)],
        "linestyle": _DASHES[place // _COLOURS % len(_DASHES)],
    }

"""The panels of a sweep's profiles: one for each measure, with lines that pool the seeds."""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from tsrep.columns import PROFILES
from tsrep.reports.axes import log_axis
from tsrep.reports.collection import NO_HORIZON
from tsrep.reports.layout import Sheet

_LEAST_WIDTH = 1.6  # inches, so that two panels fit in a paper's column
_LOG_FROM = 5  # a logarithmic axis over a smaller ratio may have only one tick
# Their axes reach 1, or the rounding in a flat or unchanged layer would fill the panel.
_UP_TO_ONE = ("curvature_x_radius", "cka_start", "cka_previous")


def measures_in(rows: pd.DataFrame) -> list[str]:
    """Returns the profile columns that have a number in these rows."""
    return [name for name in PROFILES if rows[name].notna().any()]


def profile_sheet(rows: pd.DataFrame, width: float | None) -> tuple[Sheet, dict[str, Axes]]:
    """Returns a sheet with a labelled panel for each measure in the rows, and those by measure."""
    measures = measures_in(rows)
    sheet = Sheet(len(measures), width, _LEAST_WIDTH)
    panels = dict(zip(measures, sheet.panels, strict=True))
    for measure, axes in panels.items():
        axes.set_ylabel(str(PROFILES[measure].in_words))
        axes.tick_params(labelbottom=axes in sheet.lowest)
    return sheet, panels


def scale_panels(panels: dict[str, Axes]) -> None:
    """Gives each panel the y axis that suits its measure, once its lines are drawn."""
    for measure, axes in panels.items():
        if measure == "mapc":
            low, high = axes.yaxis.get_data_interval()
            if high > _LOG_FROM * low:
                log_axis(axes, "y")
        elif measure != "probe":
            axes.update_datalim([(1, 0), (1, 1 if measure in _UP_TO_ONE else 0)], updatex=False)
            axes.autoscale_view(scalex=False)


def draw_band(
    axes: Axes, runs: pd.DataFrame, column: str, along: str = "depth", **style: Any
) -> "pd.Series[float]":
    """Draws the mean over seeds with their range as a band, and returns the mean."""
    values = runs.groupby(along)[column]
    mean, low, high = values.mean(), values.min(), values.max()
    style.setdefault("marker", "o")
    axes.plot(mean, markersize=3, linewidth=1.2, **style)
    axes.fill_between(mean.index, low, high, color=style["color"], alpha=0.15, linewidth=0)
    # A band has no width at a layer whose neighbours have no number.
    alone = mean.notna() & mean.shift(1).isna() & mean.shift(-1).isna()
    if alone.any():
        axes.vlines(mean.index[alone], low[alone], high[alone], color=style["color"], alpha=0.4)
    return mean


def horizon_name(horizon: object) -> str | None:
    """Returns what a figure calls a horizon, or None for a task without one."""
    return None if horizon == NO_HORIZON else f"horizon {horizon}"


def title_of(rows: pd.DataFrame) -> str:
    """Returns the name of the rows' data set and horizon."""
    first = rows.iloc[0]
    return ", ".join(filter(None, [first["data"], horizon_name(first["horizon"])]))

"""The figures of one variant of a model. Each function returns the pages of one PDF file.

Profiles have a page for each data set, and the other figures a panel for each.
"""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tsrep.columns import PROFILES
from tsrep.reports.axes import draw_histograms, epoch_label, epoch_style
from tsrep.reports.collection import Collection
from tsrep.reports.correlations import last_layers
from tsrep.reports.layout import Sheet
from tsrep.reports.profile_panels import (
    draw_band,
    horizon_name,
    measures_in,
    profile_sheet,
    scale_panels,
    title_of,
)


def profiles(
    tested: pd.DataFrame, inputs: pd.DataFrame, width: float | None = None
) -> list[Figure]:
    """Draws each measure against depth at the tested epoch, with a line per horizon."""
    figures, colours = [], _colours(tested["horizon"])
    for rows in _measured_sets(tested):
        sheet, panels = profile_sheet(rows, width)
        for measure, axes in panels.items():
            for horizon, runs in rows.groupby("horizon"):
                colour = colours[horizon]
                mean = draw_band(axes, runs, measure, color=colour, label=horizon_name(horizon))
                if measure == "mapc":
                    _qualify_mapc(axes, runs, mean, colour)
            if pd.notna(start := inputs.loc[inputs["run"].isin(rows["run"]), measure].mean()):
                axes.axhline(start, color="black", linewidth=0.8, linestyle="--", label="input")
            sheet.name_layers(axes, _layers(rows))
        scale_panels(panels)
        figures.append(sheet.finish(rows["data"].iloc[0]))
    return figures


def epochs(geometry: pd.DataFrame, width: float | None = None) -> list[Figure]:
    """Draws each measure against depth at the shortest horizon, with a line per epoch.

    Only epochs that every seed has are drawn, so that no line moves because a seed dropped out.
    """
    geometry = _shortest_horizon(geometry)
    seeds = geometry.groupby(["data", "epoch"])["seed"].transform("nunique")
    geometry = geometry[seeds == geometry.groupby("data")["seed"].transform("nunique")]
    figures = []
    for rows in _measured_sets(geometry):
        sheet, panels = profile_sheet(rows, width)
        every = sorted(rows["epoch"].unique().tolist())
        for measure, axes in panels.items():
            lines = rows.groupby(["epoch", "depth"])[measure].mean().unstack(0)
            for epoch in every:
                style = epoch_style(epoch, every[-1])
                axes.plot(lines[epoch], label=epoch_label(epoch, every), **style)
            sheet.name_layers(axes, _layers(rows))
        scale_panels(panels)
        figures.append(sheet.finish(title_of(rows)))
    return figures


def error_against_curvature(tested: pd.DataFrame, width: float | None = None) -> list[Figure]:
    """Draws each run's test score against its last layer's MAPC, if any run has both."""
    if (last := last_layers(tested)).empty:
        return []
    sheet, colours = Sheet(last["data"].nunique(), width), _colours(tested["horizon"])
    for axes, (data, rows) in zip(sheet.panels, last.groupby("data"), strict=True):
        for horizon, runs in rows.groupby("horizon"):
            style = {"color": colours[horizon], "label": horizon_name(horizon), "alpha": 0.8}
            axes.plot(runs["mapc"], runs["score"], "o", markersize=4, **style)
        score = rows["score_name"].iloc[0].replace("/", " ").replace("mse", "MSE")
        axes.set(title=data, xlabel=f"{PROFILES['mapc'].in_words} of the last layer", ylabel=score)
    return [sheet.finish()]


def histograms(
    collection: Collection, tested: pd.DataFrame, width: float | None = None
) -> list[Figure]:
    """Draws each layer's curvatures, pooled over runs at the shortest horizon, if there are any."""
    if (tested := _shortest_horizon(tested).dropna(subset="mapc")).empty:
        return []
    sheet = Sheet(tested["data"].nunique(), width)
    layers = list(tested.sort_values("depth")["layer"].unique())
    for axes, (_, rows) in zip(sheet.panels, tested.groupby("data"), strict=True):
        totals: dict[str, Any] = {}
        for (run, epoch), _ in rows.groupby(["run", "epoch"]):
            own = collection.folder(str(run)).read_histograms()
            for layer, counts in own.at(int(str(epoch))).items():
                # As shares, since a fit's number of curvatures depends on its d.
                totals[layer] = totals.get(layer, 0) + np.divide(counts, sum(counts))
        draw_histograms(axes, own.edges, totals, layers)
        axes.set_title(title_of(rows))
    return [sheet.finish()]


def estimators(tested: pd.DataFrame, width: float | None = None) -> list[Figure]:
    """Draws the further estimators of dimension beside TwoNN, if any were measured."""
    tested = _shortest_horizon(tested).dropna(axis=1, how="all")
    further = list(tested.filter(regex="^id_(?!se$|distinct)").columns)
    if not further or "id" not in tested:
        return []
    sheet = Sheet(tested["data"].nunique(), width)
    colours = colormaps["tab10" if len(further) <= 10 else "tab20"]
    for axes, (_, rows) in zip(sheet.panels, tested.groupby("data"), strict=True):
        draw_band(axes, rows, "id", color="black", label="TwoNN (paper's)")
        for number, name in enumerate(further):
            draw_band(axes, rows, name, color=colours(number), label=name.removeprefix("id_"))
        axes.set(title=title_of(rows), ylabel="intrinsic dimension")
        sheet.name_layers(axes, _layers(rows))
    return [sheet.finish()]


def _measured_sets(table: pd.DataFrame) -> list[pd.DataFrame]:
    return [rows for _, rows in table.groupby("data") if measures_in(rows)]


def _qualify_mapc(axes: Axes, runs: pd.DataFrame, mean: "pd.Series[float]", colour: Any) -> None:
    """Draws what else explains a MAPC: that of a flat cloud, and a change in the fit."""
    if (flat := runs.groupby("depth")["mapc_flat"].mean()).notna().any():
        axes.plot(flat, ":", color=colour, linewidth=1)
        axes.plot([], [], ":", color="black", label="MAPC of a flat cloud")
    if (varies := _fit_varies(runs)).any():
        axes.plot(mean[varies], "s", color=colour, fillstyle="none")
        axes.plot([], [], "s", color="black", fillstyle="none", label="fitted d varies")


def _fit_varies(runs: pd.DataFrame) -> "pd.Series[bool]":
    """Marks the layers whose fitted dimension differs between seeds, or from the layer before."""
    dims = runs.astype({"dim": float}).groupby("depth")["dim"]
    return (dims.nunique() > 1) | (dims.mean().diff().fillna(0) != 0)


def _shortest_horizon(table: pd.DataFrame) -> pd.DataFrame:
    return table[table["horizon"] == table.groupby("data")["horizon"].transform("min")]


def _layers(rows: pd.DataFrame) -> list[str]:
    return rows.groupby("depth")["layer"].first().tolist()


def _colours(horizons: "pd.Series[int]") -> dict[Any, Any]:
    ordered = sorted(horizons.unique())
    shades = colormaps["plasma"](np.linspace(0, 0.85, len(ordered)))
    return dict(zip(ordered, shades, strict=True))

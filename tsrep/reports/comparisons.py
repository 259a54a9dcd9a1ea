"""The paper's figures for one variant of a model, with a row or panel for each data set."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tsrep.columns import LEADING, PROFILES, label_of
from tsrep.reports.axes import (
    draw_histograms,
    epoch_label,
    epoch_style,
    label_layers,
    log_axis,
    panel_grid,
    shared_legend,
)
from tsrep.reports.collection import NO_HORIZON, Collection
from tsrep.reports.correlations import last_layers


def profiles(tested: pd.DataFrame, inputs: pd.DataFrame) -> Figure:
    """Draws each measure against depth at the tested epoch, with a line per horizon."""
    figure, colours = _figure_of_rows(tested), _colours(tested["horizon"])
    for axes, measure, rows in _rows_of_measures(figure, tested):
        for horizon, runs in rows.groupby("horizon"):
            mean = _band(axes, runs, measure, color=colours[horizon], label=_named(horizon))
            if measure == "mapc":
                flat = runs.groupby("depth")["mapc_flat"].mean()
                axes.plot(flat, ":", color=colours[horizon], linewidth=1)
                axes.plot(mean[_fit_varies(runs)], "s", color=colours[horizon], fillstyle="none")
        if pd.notna(start := inputs.loc[inputs["run"].isin(rows["run"]), measure].mean()):
            axes.axhline(start, color="black", linewidth=0.8, linestyle="--", label="input")
    last = figure.axes[-1]
    last.plot([], [], ":", color="black", label="mapc_flat")
    last.plot([], [], "s", color="black", fillstyle="none", label="d varies")
    return _finished(figure)


def epochs(geometry: pd.DataFrame) -> Figure:
    """Draws each measure against depth at the shortest horizon, with a line per epoch.

    Only epochs that every seed has are drawn, so that no line moves because a seed dropped out.
    """
    geometry = _shortest_horizon(geometry)
    seeds = geometry.groupby(["data", "epoch"])["seed"].transform("nunique")
    geometry = geometry[seeds == geometry.groupby("data")["seed"].transform("nunique")]
    figure, every = _figure_of_rows(geometry), sorted(geometry["epoch"].unique().tolist())
    for axes, measure, rows in _rows_of_measures(figure, geometry, with_horizon=True):
        lines = rows.groupby(["epoch", "depth"])[measure].mean().unstack(0)
        for epoch in map(int, lines.columns):
            style = epoch_style(epoch, every[-1])
            axes.plot(lines[epoch], label=epoch_label(epoch, every), **style)
    return _finished(figure)


def error_against_curvature(tested: pd.DataFrame) -> Figure | None:
    """Draws each run's test score against its last layer's MAPC, if any run has both."""
    if (last := last_layers(tested)).empty:
        return None
    figure, colours = panel_grid(last["data"].nunique()), _colours(tested["horizon"])
    for axes, (data, rows) in zip(figure.axes, last.groupby("data"), strict=True):
        for horizon, runs in rows.groupby("horizon"):
            style = {"color": colours[horizon], "label": _named(horizon), "alpha": 0.8}
            axes.plot(runs["mapc"], runs["score"], "o", markersize=4, **style)
        first = rows.iloc[0]
        axes.set(
            title=data, xlabel=f"{label_of('mapc')} of {first['layer']}", ylabel=first["score_name"]
        )
    return _finished(figure)


def histograms(collection: Collection, tested: pd.DataFrame) -> Figure | None:
    """Draws each layer's curvatures, pooled over runs at the shortest horizon, if there are any."""
    if (tested := _shortest_horizon(tested).dropna(subset="mapc")).empty:
        return None
    figure = panel_grid(tested["data"].nunique())
    layers = list(tested.sort_values("depth")["layer"].unique())
    for axes, (data, rows) in zip(figure.axes, tested.groupby("data"), strict=True):
        totals: dict[str, Any] = {}
        for (run, epoch), _ in rows.groupby(["run", "epoch"]):
            own = collection.folder(str(run)).read_histograms()
            for layer, counts in own.at(int(str(epoch))).items():
                # As shares, since a fit's number of curvatures depends on its d.
                totals[layer] = totals.get(layer, 0) + np.divide(counts, sum(counts))
        draw_histograms(axes, own.edges, totals, layers)
        axes.set_title(_title(data, rows))
    return _finished(figure)


def estimators(tested: pd.DataFrame) -> Figure | None:
    """Draws the further estimators of dimension beside TwoNN, if any were measured."""
    tested = _shortest_horizon(tested).dropna(axis=1, how="all")
    further = list(tested.filter(regex="^id_(?!se$|distinct)").columns)
    if not further or "id" not in tested:
        return None
    figure = panel_grid(tested["data"].nunique(), height=3.4)
    colours = colormaps["tab10" if len(further) <= 10 else "tab20"]
    for axes, (data, rows) in zip(figure.axes, tested.groupby("data"), strict=True):
        _band(axes, rows, "id", color="black", label="TwoNN (paper's)")
        for number, name in enumerate(further):
            _band(axes, rows, name, color=colours(number), label=name.removeprefix("id_"))
        axes.set(title=_title(data, rows), ylabel="intrinsic dimension")
        _label(axes, rows)
    return _finished(figure)


def _measures(table: pd.DataFrame) -> list[str]:
    return [name for name in PROFILES if name not in LEADING or table[name].notna().any()]


def _figure_of_rows(table: pd.DataFrame) -> Figure:
    columns = len(_measures(table))
    return panel_grid(columns * table["data"].nunique(), columns)


def _rows_of_measures(
    figure: Figure, table: pd.DataFrame, *, with_horizon: bool = False
) -> Iterator[tuple[Axes, str, pd.DataFrame]]:
    """Titles and yields each panel, with its measure and its data set's rows."""
    panels = iter(figure.axes)
    for data, rows in table.groupby("data"):
        for measure in _measures(table):
            axes = next(panels)
            axes.set(title=_title(data, rows) if with_horizon else data, ylabel=label_of(measure))
            _label(axes, rows)
            yield axes, measure, rows


def _band(axes: Axes, runs: pd.DataFrame, column: str, **style: Any) -> "pd.Series[float]":
    """Draws the mean over seeds with their range as a band, and returns the mean."""
    by_depth = runs.groupby("depth")[column]
    mean = by_depth.mean()
    axes.plot(mean, marker="o", markersize=3, linewidth=1.3, **style)
    axes.fill_between(
        mean.index, by_depth.min(), by_depth.max(), color=style["color"], alpha=0.15, linewidth=0
    )
    return mean


def _fit_varies(runs: pd.DataFrame) -> "pd.Series[bool]":
    """Marks the layers whose fitted dimension differs between seeds, or from the layer before."""
    dims = runs.astype({"dim": float}).groupby("depth")["dim"]
    return (dims.nunique() > 1) | (dims.mean().diff().fillna(0) != 0)


def _shortest_horizon(table: pd.DataFrame) -> pd.DataFrame:
    return table[table["horizon"] == table.groupby("data")["horizon"].transform("min")]


def _title(data: object, rows: pd.DataFrame) -> str:
    return ", ".join(filter(None, [str(data), _named(rows["horizon"].iloc[0])]))


def _named(horizon: object) -> str | None:
    return None if horizon == NO_HORIZON else f"horizon {horizon}"


def _label(axes: Axes, rows: pd.DataFrame) -> None:
    label_layers(axes, rows.groupby("depth")["layer"].first().tolist(), first=1)


def _colours(horizons: "pd.Series[int]") -> dict[Any, Any]:
    ordered = sorted(horizons.unique())
    shades = colormaps["plasma"](np.linspace(0, 0.85, len(ordered)))
    return dict(zip(ordered, shades, strict=True))


def _finished(figure: Figure) -> Figure:
    for axes in figure.axes:
        if axes.get_ylabel() == label_of("mapc"):
            log_axis(axes, "y")
    shared_legend(figure)
    return figure

"""The figures of one run."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from tsrep.folder import Histograms
from tsrep.reports.axes import draw_histograms, epoch_style, label_layers, log_axis, shared_legend

_MAX_LEGEND_EPOCHS = 10


def loss_curves(metrics: pd.DataFrame, monitor: str, best_epoch: int | None) -> Figure:
    figure = Figure(figsize=(10, 2.8), layout="constrained")
    axes = figure.subplots()
    for column in ("train/loss", monitor):
        if column in metrics:
            known = metrics.dropna(subset=column)
            axes.plot(known["epoch"], known[column], marker="o", markersize=3, label=column)
    if best_epoch is not None:
        axes.axvline(best_epoch, color="grey", linestyle=":", label="best checkpoint")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set_xlabel("epochs completed")
    figure.legend(loc="outside right upper")
    return figure


def dimension_profiles(geometry: pd.DataFrame, best_epoch: int | None) -> Figure:
    figure, (every_point, distinct) = _panels(geometry, "id", "id_distinct")
    for epoch, rows, style in _lines(geometry, best_epoch):
        _profile(every_point, rows, "id", label=_label(epoch, geometry, best_epoch), **style)
        _profile(distinct, rows, "id_distinct", **style)
    every_point.set_ylim(bottom=0)
    figure.legend(loc="outside right upper")
    return figure


def curvature_profiles(geometry: pd.DataFrame, best_epoch: int | None) -> Figure:
    figure, (measured, flat) = _panels(geometry, "mapc", "mapc_flat")
    flat.set_title("mapc_flat (×), with mapc faint")
    marked = geometry.assign(changed=fit_changes(geometry))
    for epoch, rows, style in _lines(marked, best_epoch):
        _profile(measured, rows, "mapc", label=_label(epoch, geometry, best_epoch), **style)
        changed = rows[rows["changed"]]
        measured.plot(
            changed["depth"], changed["mapc"], "s", color=style["color"], fillstyle="none"
        )
        if rows["mapc_flat"].notna().any():
            _profile(flat, rows, "mapc", **style | {"alpha": 0.25})
            _profile(flat, rows, "mapc_flat", **style | {"marker": "x", "markersize": 6})
    measured.plot([], [], "s", color="black", fillstyle="none", label="d or K changed")
    log_axis(measured, "y")
    figure.legend(loc="outside right upper")
    return figure


def curvature_histograms(histograms: Histograms, epoch: int) -> Figure | None:
    if not (counts := histograms.at(epoch)):
        return None
    figure = Figure(figsize=(10, 3.2), layout="constrained")
    draw_histograms(figure.subplots(), histograms.edges, counts, list(counts))
    shared_legend(figure)
    return figure


def fit_changes(geometry: pd.DataFrame) -> "pd.Series[bool]":
    """Rows whose d or K differs from the layer before, or from the epoch before."""
    fit = geometry[["dim", "neighbors"]]
    by_layer, by_epoch = (
        fit.groupby(geometry["epoch"]).diff(),
        fit.groupby(geometry["layer"]).diff(),
    )
    return (by_layer.fillna(0).ne(0) | by_epoch.fillna(0).ne(0)).any(axis=1)


def _panels(geometry: pd.DataFrame, *titles: str) -> tuple[Figure, Sequence[Axes]]:
    figure = Figure(figsize=(10, 4), layout="constrained")
    panels = figure.subplots(1, len(titles), sharey=True)
    layers = list(geometry["layer"].unique())
    for axes, title in zip(panels, titles, strict=True):
        axes.set_title(title)
        label_layers(axes, layers)
    return figure, panels


def _lines(
    geometry: pd.DataFrame, best_epoch: int | None
) -> list[tuple[int, pd.DataFrame, dict[str, Any]]]:
    """Each epoch's rows and style."""
    placed = geometry.assign(depth=pd.factorize(geometry["layer"])[0])
    last = geometry["epoch"].max()
    lines = []
    for epoch in geometry["epoch"].unique().tolist():
        style = epoch_style(epoch, last) | ({"linewidth": 2.6} if epoch == best_epoch else {})
        lines.append((epoch, placed[placed["epoch"] == epoch], style))
    return lines


def _profile(axes: Axes, rows: pd.DataFrame, column: str, **style: Any) -> None:
    axes.plot(rows["depth"], rows[column], **style)


def _label(epoch: int, geometry: pd.DataFrame, best_epoch: int | None) -> str | None:
    if epoch == 0:
        return "untrained"
    if epoch == best_epoch:
        return f"epoch {epoch} (best)"
    epochs = geometry["epoch"].unique().tolist()
    stride = -(-(len(epochs) - 1) // _MAX_LEGEND_EPOCHS)
    return f"epoch {epoch}" if epoch in epochs[::-stride] else None

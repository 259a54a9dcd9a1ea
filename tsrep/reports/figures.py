"""The figures of one run."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from tsrep.folder import Histograms
from tsrep.reports.axes import (
    draw_histograms,
    epoch_label,
    epoch_style,
    label_layers,
    log_axis,
    shared_legend,
)

_MAX_MARKED_EPOCHS = 50


def loss_curves(metrics: pd.DataFrame, monitor: str, best_epoch: int | None) -> Figure:
    figure = Figure(figsize=(10, 2.8), layout="constrained")
    # SMart's masked MSE is only a part of its loss.
    beside = ["train/mse", "val/mse"] if "train/mse" in metrics else ["val/accuracy"]
    groups = [
        list(dict.fromkeys(["train/loss", monitor])),
        [name for name in beside if name in metrics],
    ]
    groups, marker = list(filter(None, groups)), "o" if len(metrics) <= _MAX_MARKED_EPOCHS else ""
    for axes, columns in zip(
        figure.subplots(1, len(groups), squeeze=False)[0], groups, strict=True
    ):
        for column in filter(metrics.__contains__, columns):
            known, colour = metrics.dropna(subset=column), "C0" if "train/" in column else "C1"
            axes.plot(
                known["epoch"], known[column], color=colour, marker=marker, ms=3, label=column
            )
        if best_epoch is not None:
            axes.axvline(best_epoch, color="grey", linestyle=":", label="best checkpoint")
        low, high = axes.yaxis.get_data_interval()
        if high > 10 * low > 0:
            log_axis(axes, "y")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.set_xlabel("epochs completed")
        axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3)
    return figure


def dimension_profiles(geometry: pd.DataFrame, best_epoch: int | None) -> Figure:
    columns = ["id", "id_distinct"] if geometry["id_distinct"].notna().any() else ["id"]
    figure, panels = _panels(geometry, *columns)
    for epoch, rows, style in _lines(geometry, best_epoch):
        for axes, column in zip(panels, columns, strict=True):
            _profile(axes, rows, column, label=_label(epoch, geometry, best_epoch), **style)
    panels[0].set_ylim(0, 1.05 * panels[0].get_ylim()[1])
    shared_legend(figure)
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
    figure = Figure(figsize=(2 + 4 * len(titles), 4), layout="constrained")
    [panels] = figure.subplots(1, len(titles), sharey=True, squeeze=False)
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
    if epoch == best_epoch:
        return f"epoch {epoch} (best)"
    return epoch_label(epoch, geometry["epoch"].unique().tolist())

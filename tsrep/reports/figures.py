"""The figures of one run."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from tsrep.columns import PROFILES, label_of, standard_error
from tsrep.folder import Histograms
from tsrep.reports.axes import (
    Section,
    draw_histograms,
    epoch_label,
    epoch_style,
    label_layers,
    log_axis,
    shared_legend,
)
from tsrep.reports.tables import last_steps

_MAX_MARKED = 50
_PANELS_PER_ROW = 3
_LEAST_TOP = 1.0  # or the rounding in a flat model's curvature would fill the panel
_SQUARE: dict[str, Any] = {"marker": "s", "linestyle": "", "fillstyle": "none"}


def loss_curves(metrics: pd.DataFrame, monitor: str, best_epoch: int | None) -> Figure:
    """Draws the training loss and the validation scores by epoch, and marks the best epoch."""
    figure = Figure(figsize=(10, 2.8), layout="constrained")
    # SMart's masked MSE is only a part of its loss.
    beside = ["train/mse", "val/mse"] if "train/mse" in metrics else ["val/accuracy"]
    groups = [list(dict.fromkeys(["train/loss", monitor]))]
    if others := [name for name in beside if name in metrics]:
        groups.append(others)
    style: dict[str, Any] = {"marker": "o" if len(metrics) <= _MAX_MARKED else "", "ms": 3}
    [panels] = figure.subplots(1, len(groups), squeeze=False)
    for axes, columns in zip(panels, groups, strict=True):
        for column in (name for name in columns if name in metrics):
            known, colour = metrics.dropna(subset=column), "C0" if "train/" in column else "C1"
            axes.plot(known["epoch"], known[column], color=colour, label=column, **style)
        if best_epoch is not None:
            axes.axvline(best_epoch, color="grey", linestyle=":", label="best checkpoint")
        low, high = axes.yaxis.get_data_interval()
        if high > 10 * low > 0:
            log_axis(axes, "y")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.set(xlabel="epochs completed", ylabel=_quantity(columns))
        axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3)
    return figure


def steps_ahead(arrays: Mapping[str, Any]) -> Section:
    """Plots the test MSE of a forecaster and of its baseline against the step ahead."""
    figure = Figure(figsize=(10, 2.6), layout="constrained")
    axes, steps = figure.subplots(), range(1, len(arrays["model"]) + 1)
    style: dict[str, Any] = {"marker": "o" if len(steps) <= _MAX_MARKED else "", "ms": 3}
    axes.plot(steps, arrays["baseline"], "--", color="C1", label="baseline", **style)
    axes.plot(steps, arrays["model"], color="C0", label="model", **style)
    axes.set(xlabel="steps ahead", ylabel="test MSE", ylim=(0, None))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    shared_legend(figure)
    repeats = last_steps(int(arrays.get("period", 1)))
    text = f"Over all test windows, in standardised units. The baseline repeats {repeats}."
    return Section("Error by step ahead", figure, text)


def profiles(
    geometry: pd.DataFrame,
    inputs: pd.DataFrame,
    best_epoch: int | None,
    columns: Sequence[str],
    figure_class: type[Figure] = Figure,
) -> Figure:
    """Draws a panel per column against depth, with a line per epoch and the input first."""
    if geometry["layer"].isin(inputs["layer"]).any():  # it is among the layers already
        inputs = inputs.iloc[:0]
    layers = [*inputs["layer"], *geometry["layer"].unique()]
    placed = geometry.assign(depth=geometry["layer"].map(layers.index))
    epochs = geometry["epoch"].unique().tolist()
    down = math.ceil(len(columns) / _PANELS_PER_ROW)
    across = math.ceil(len(columns) / down)
    figure = figure_class(figsize=(2 + 4 * across, 3.6 * down), layout="constrained")
    for place, column in enumerate(columns, start=1):
        axes = figure.add_subplot(down, across, place)
        axes.set_title(label_of(column))
        axes.set_ylabel(PROFILES[column].in_words or "" if column in PROFILES else "")
        label_layers(axes, layers)
        chosen = PROFILES[column].chosen if column in PROFILES else ()
        placed["changed"] = _changes(geometry, chosen)
        for epoch in epochs:
            rows, style = placed[placed["epoch"] == epoch], epoch_style(epoch, max(epochs))
            if epoch == best_epoch:
                style["linewidth"] = 2.6
            label = _label(epoch, epochs, best_epoch)
            axes.plot(rows["depth"], rows[column], label=label, **style)
            changed = rows[rows["changed"]]
            axes.plot(changed["depth"], changed[column], color=style["color"], **_SQUARE)
            if column == "mapc":
                axes.plot(rows["depth"], rows["mapc_flat"], "x", color=style["color"], markersize=6)
            elif epoch in (0, best_epoch):
                _error_bars(axes, rows, column, style["color"])
        for value in inputs[column].dropna():
            axes.plot(0, value, "D", color="black", markersize=5, label="input", clip_on=False)
            axes.axhline(value, color="black", linewidth=0.6, linestyle=":")
            _error_bars(axes, inputs.assign(depth=0), column, "black")
        if placed["changed"].any():
            label = "d or K changed" if column == "mapc" else "stride or d changed"
            axes.plot([], [], color="black", label=label, **_SQUARE)
        if column == "mapc":
            axes.plot([], [], "x", color="black", label="mapc_flat")
            log_axis(axes, "y")
        elif column == "probe":  # not from 0, since layers may differ by a hundredth
            bottom, top = axes.get_ylim()
            axes.set_ylim(bottom, min(top, 1 + 0.03 * (1 - bottom)))
        else:
            bottom = geometry[column].clip(upper=0).fillna(0).min()
            axes.set_ylim(bottom, 1.05 * max(axes.get_ylim()[1], _LEAST_TOP))
    shared_legend(figure)
    return figure


def _quantity(curves: Sequence[str]) -> str:
    """Returns what an axis with these curves of metrics.csv is called."""
    return {"train/mse": "MSE", "val/accuracy": "accuracy"}.get(curves[0], "loss")


def _error_bars(axes: Axes, rows: pd.DataFrame, column: str, colour: Any) -> None:
    reach = 2 * standard_error(rows, column)
    low, high = rows[column] - reach, rows[column] + reach
    axes.vlines(rows["depth"], low, high, color=colour, alpha=0.35, linewidth=4)


def curvature_histograms(histograms: Histograms, epoch: int) -> Figure | None:
    """Draws each layer's curvature histogram at one epoch, or returns None if there is none."""
    if not (counts := histograms.at(epoch)):
        return None
    figure = Figure(figsize=(10, 3.2), layout="constrained")
    draw_histograms(figure.subplots(), histograms.edges, counts, list(counts))
    shared_legend(figure)
    return figure


def _changes(geometry: pd.DataFrame, columns: Sequence[str]) -> "pd.Series[bool]":
    """Marks the rows that differ in these columns from the layer or the epoch before."""
    chosen = geometry.reindex(columns=list(columns))
    by_layer = chosen.groupby(geometry["epoch"]).diff()
    by_epoch = chosen.groupby(geometry["layer"]).diff()
    return (by_layer.fillna(0).ne(0) | by_epoch.fillna(0).ne(0)).any(axis=1)


def _label(epoch: int, epochs: Sequence[int], best_epoch: int | None) -> str | None:
    if len(epochs) == 1:
        return None
    return f"epoch {epoch} (best)" if epoch == best_epoch else epoch_label(epoch, epochs)

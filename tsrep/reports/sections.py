"""Figures of what a task has saved to show: each takes the arrays of one kind of exhibit."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from tsrep.folder import RunFolder
from tsrep.pipelines.maps.figures import maps_figure
from tsrep.reports.axes import STYLE, Section
from tsrep.reports.html import data_url
from tsrep.tasks.neuralprophet.figures import events, forecast, lags, seasons, trend

_MAX_NAMED_CLASSES = 30


def imputation(arrays: Mapping[str, Any]) -> Section:
    figure = Figure(figsize=(10, 2.8), layout="constrained")
    axes, hidden = figure.subplots(), arrays["hidden"]
    steps = np.arange(1, len(hidden) + 1)
    axes.plot(steps, arrays["truth"], color="#555555", linewidth=1.2, label="series")
    axes.plot(steps[hidden], arrays["recovered"][hidden], "o", color="C1", ms=4, label="recovered")
    for number, step in enumerate(steps[hidden]):
        label = None if number else "hidden"
        axes.axvspan(step - 0.5, step + 0.5, color="C0", alpha=0.13, linewidth=0, label=label)
    axes.set(xlabel="step", ylabel="channel 1")
    figure.legend(loc="outside right upper")
    text = (
        "One series, from validation if the run has any, and what the model makes of its hidden "
        "values. The baseline interpolates them linearly."
    )
    return Section("Hidden values", figure, text)


def recurrence(arrays: Mapping[str, Any]) -> Section:
    figure = Figure(figsize=(10, 3.3), layout="constrained")
    true, (layer, order) = arrays["true"], arrays["pair"]
    plots = {
        "true": true,
        "recovered": arrays["recovered"],
        "recovered, where it is scored": np.where(arrays["scored"], arrays["recovered"], np.nan),
    }
    for axes, (title, plot) in zip(figure.subplots(1, 3), plots.items(), strict=True):
        image = axes.imshow(plot, vmin=0, vmax=true.max() or 1, interpolation="none")
        axes.set(title=title, xlabel="phase point")
        axes.grid(visible=False)
        axes.locator_params(integer=True)
    figure.colorbar(image, ax=figure.axes, label="distance")
    text = (
        f"The distances between that series' runs of {order} steps, recovered from layer {layer} "
        "while values are hidden. Only entries that need a hidden value are trained on."
    )
    return Section("Recurrence plot", figure, text)


def confusion(arrays: Mapping[str, Any]) -> Section:
    counts, classes = arrays["counts"], [name[:20] for name in arrays["classes"]]
    side = min(8, 2.6 + 0.22 * len(classes))
    figure = Figure(figsize=(side + 1, side), layout="constrained")
    axes, shares = figure.subplots(), counts / counts.sum(1, keepdims=True).clip(1)
    image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, interpolation="none")
    if len(classes) <= _MAX_NAMED_CLASSES:
        axes.set_xticks(range(len(classes)), classes, rotation=90 * (max(map(len, classes)) > 3))
        axes.set_yticks(range(len(classes)), classes)
        for row, column in np.argwhere(counts):
            colour = "white" if shares[row, column] > 0.5 else "black"
            axes.text(column, row, counts[row, column], ha="center", va="center", color=colour)
    axes.set(xlabel="predicted", ylabel="true")
    axes.grid(visible=False)
    figure.colorbar(image, label="share of the true class")
    return Section("Classes", figure, "The test series, by true and predicted class.")


def fit(arrays: Mapping[str, Any]) -> Section:
    figure = Figure(figsize=(4.6, 4), layout="constrained")
    axes, truth = figure.subplots(), arrays["truth"]
    axes.plot(
        truth, arrays["prediction"], "o", markersize=3.5, alpha=0.6, rasterized=len(truth) > 999
    )
    axes.axline((np.nanmean(truth),) * 2, slope=1, color="grey", linewidth=1)
    axes.set(xlabel="true", ylabel="predicted")
    text = (
        "The test series, in the labels' units. The baseline predicts the training mean."
        if arrays["of_label"]
        else "Each test series' last step, standardised by the steps before it. The baseline "
        "repeats the last of those."
    )
    return Section("Predictions", figure, text)


def maps(arrays: Mapping[str, Any]) -> Section:
    text = (
        f"{len(arrays['labels']):,} test series, coloured by class. The frozen map and PCA show "
        "the classifier's features as they are; fine-tuning changes a copy of them to suit the map."
    )
    return Section("Maps", maps_figure(arrays), text)


def sections_of(folder: RunFolder) -> list[tuple[str, str, str]]:
    """Each one's title, image and text."""
    with rc_context(STYLE):
        sections = [_SECTIONS[kind](arrays) for kind, arrays in folder.read_figure_data().items()]
        return [(title, data_url(figure), text) for title, figure, text in sections]


_SECTIONS: dict[str, Callable[[Mapping[str, Any]], Section]] = {
    draw.__name__: draw
    for draw in (
        *(imputation, recurrence, confusion, fit, maps),
        *(forecast, trend, seasons, events, lags),
    )
}

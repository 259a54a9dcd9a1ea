"""The figures in a pretraining's report."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from tsrep.reports.axes import Section


def imputation(arrays: Mapping[str, Any]) -> Section:
    """Plots one series with the model's estimates of its hidden values."""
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
    """Draws one series' true recurrence plot beside the recovered one."""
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

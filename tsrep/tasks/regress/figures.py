"""The figures in a regression's report."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from tsrep.reports.axes import Section


def fit(arrays: Mapping[str, Any]) -> Section:
    """Plots the test series' predicted values against their true ones."""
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

"""The figures in a classifier's report."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from tsrep.reports.axes import Section

_MAX_NAMED_CLASSES = 30


def confusion(arrays: Mapping[str, Any]) -> Section:
    """Draws the confusion matrix of the test series."""
    counts, classes = arrays["counts"], [name[:20] for name in arrays["classes"]]
    side = min(8, 2.6 + 0.22 * len(classes))
    figure = Figure(figsize=(side + 1, side), layout="constrained")
    axes, shares = figure.subplots(), counts / counts.sum(1, keepdims=True).clip(1)
    image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, interpolation="none")
    if len(classes) <= _MAX_NAMED_CLASSES:
        rotation = 90 if max(map(len, classes)) > 3 else 0
        axes.set_xticks(range(len(classes)), classes, rotation=rotation)
        axes.set_yticks(range(len(classes)), classes)
        for row, column in np.argwhere(counts):
            colour = "white" if shares[row, column] > 0.5 else "black"
            axes.text(column, row, counts[row, column], ha="center", va="center", color=colour)
    axes.set(xlabel="predicted", ylabel="true")
    axes.grid(visible=False)
    figure.colorbar(image, label="share of the true class")
    return Section("Classes", figure, "The test series, by true and predicted class.")

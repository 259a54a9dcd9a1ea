"""Pictures of a run's layers: how alike they are, and their clouds."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from tsrep.reports.similarity import heat_map

_MAX_CLOUDS = 16
_CLOUDS_PER_ROW = 8
_MAX_POINTS = 1000
_MAX_TITLE = 18
_STAGES = {"before": "before training", "after": "best checkpoint"}


def cka_map(pictures: Mapping[str, Mapping[str, Any]]) -> Figure | None:
    """Draws the CKA between each two layers, or returns None if there are not two."""
    if "cka" not in pictures or len(pictures["cka"]["layers"]) < 2:
        return None
    layers, values = list(pictures["cka"]["layers"]), pictures["cka"]["values"]
    return heat_map(pd.DataFrame(values, layers, layers))


def clouds(pictures: Mapping[str, Mapping[str, Any]]) -> Figure | None:
    """Draws each layer's cloud before training, above the same after it.

    Of many layers it draws an evenly spaced choice. It returns None if there are no clouds.
    """
    stages = [stage for stage in _STAGES if pictures.get(stage)]
    if not stages:
        return None
    layers = list(pictures[stages[-1]])
    chosen = np.linspace(0, len(layers) - 1, min(len(layers), _MAX_CLOUDS)).round().astype(int)
    bands = math.ceil(len(chosen) / _CLOUDS_PER_ROW)
    columns, rows = math.ceil(len(chosen) / bands), bands * len(stages)
    side = min(2, 9.7 / columns)
    size = (0.3 + side * columns, side * rows + 0.35 * bands)
    figure = Figure(figsize=size, layout="constrained")
    grid, colours = figure.add_gridspec(rows, columns), _colours(pictures.get("colour", {}))
    for place, layer in enumerate(layers[index] for index in chosen):
        band, column = divmod(place, columns)
        for row, stage in enumerate(stages):
            axes = figure.add_subplot(grid[band * len(stages) + row, column], xticks=[], yticks=[])
            axes.spines[:].set(visible=True, color="#cccccc")
            if layer in pictures[stage]:
                _scatter(axes, pictures[stage][layer], colours)
            if row == 0:
                title = layer if len(layer) <= _MAX_TITLE else f"…{layer[1 - _MAX_TITLE :]}"
                axes.set_title(title, size=8)
            if column == 0:
                axes.set_ylabel(_STAGES[stage], size=8)
    return figure


def _scatter(axes: Axes, points: NDArray[Any], colours: NDArray[Any] | None) -> None:
    shown = slice(None, None, math.ceil(len(points) / _MAX_POINTS) or 1)
    colour = "C0" if colours is None or len(colours) != len(points) else colours[shown]
    size = float(np.clip(1500 / max(1, len(points)), 2.5, 12))
    axes.scatter(
        points[shown, 0], points[shown, 1], c=colour, s=size, linewidths=0, rasterized=True
    )
    axes.set_aspect("equal", adjustable="datalim")


def _colours(colour: Mapping[str, Any]) -> NDArray[Any] | None:
    """Returns each point's colour. Values go by their rank, so that an outlier takes no range."""
    if "classes" in colour:
        classes, numbers = np.unique(colour["classes"], return_inverse=True)
        if len(classes) <= 10:
            return colormaps["tab10"](numbers)
        return colormaps["turbo"]((numbers + 0.5) / len(classes))
    if "values" in colour:
        values = colour["values"]
        known = np.sort(values[np.isfinite(values)])
        shares = np.searchsorted(known, values) / max(1, len(known))
        shares[np.isnan(values)] = np.nan
        return colormaps["viridis"].with_extremes(bad="grey")(shares)
    return None

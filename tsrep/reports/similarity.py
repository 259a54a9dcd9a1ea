"""Draws the CKA between the layers of one model, or of two."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib import colormaps, rc_context
from matplotlib.figure import Figure

from tsrep.reports.axes import STYLE
from tsrep.utils.writing import replacing

_MAX_NUMBERED_LAYERS = 12
_MAX_LABELS = 24


def heat_map(table: pd.DataFrame) -> Figure:
    """Draws a table of CKA values, whose rows and columns are layers. A missing value is grey."""
    height, width = (min(7.5, 2.4 + 0.28 * count) for count in table.shape)
    figure = Figure(figsize=(width + 1.4, height), layout="compressed")
    axes, values = figure.subplots(), table.to_numpy()
    colours = colormaps["Blues"].with_extremes(bad="#cccccc")
    image = axes.imshow(values, cmap=colours, vmin=0, vmax=1, interpolation="none")
    axes.set_xticks(*_ticks(list(table.columns)), rotation=35, ha="right", rotation_mode="anchor")
    axes.set_yticks(*_ticks(list(table.index)))
    axes.tick_params(labelsize=8)
    axes.grid(visible=False)
    if max(table.shape) <= _MAX_NUMBERED_LAYERS:
        for row, column in np.argwhere(np.isfinite(values)):
            value = values[row, column]
            colour = "white" if value > 0.6 else "black"
            axes.text(column, row, f"{value:z.2f}", ha="center", va="center", color=colour, size=7)
    figure.colorbar(image, label="similarity (linear CKA)")
    return figure


def save_cka_figure(table: pd.DataFrame, names: Sequence[str], file: Path) -> None:
    """Saves what `tsrep.compare` returns as a heat map. `names` are those of the two models."""
    with rc_context(STYLE), replacing(file) as draft:
        figure = heat_map(table)
        figure.axes[0].set(ylabel=names[0], xlabel=names[1])
        figure.savefig(draft, metadata={"CreationDate": None}, bbox_inches="tight")


def _ticks(layers: list[str]) -> tuple[range, list[str]]:
    """Returns the places and names of as many layers as an axis can label."""
    stride = math.ceil(len(layers) / _MAX_LABELS)
    return range(0, len(layers), stride), layers[::stride]

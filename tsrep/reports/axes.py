"""The style and the drawing that one run's figures share with those of many."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

STYLE: Any = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e8e8e8",
    "legend.frameon": False,
    "text.parse_math": False,  # a layer's name is text, even with a $ in it
    "svg.hashsalt": "tsrep",
    "pdf.fonttype": 42,  # journals refuse the default, Type 3
}

_MAX_LAYER_LABELS = 16
_MAX_LEGEND_EPOCHS = 10


class Section(NamedTuple):
    """A figure in a report, with its heading and its caption."""

    title: str
    figure: Figure
    text: str


def panel_grid(panels: int, columns: int = 3, height: float = 2.8) -> Figure:
    """Returns a figure with this many empty panels, in rows of at most `columns`."""
    columns = min(columns, panels)
    rows = math.ceil(panels / columns)
    size = (min(11, 2.5 + 3.5 * columns), 0.2 + height * rows)
    figure = Figure(figsize=size, layout="constrained")
    for place in range(1, panels + 1):
        figure.add_subplot(rows, columns, place)
    return figure


def label_layers(axes: Axes, layers: Sequence[str]) -> None:
    """Writes the layers' names along the x axis, skipping some if many."""
    stride = math.ceil(len(layers) / _MAX_LAYER_LABELS)
    places = range(0, len(layers), stride)
    axes.set_xticks(places, layers[::stride], rotation=35, ha="right", rotation_mode="anchor")
    axes.tick_params(axis="x", labelsize=8)
    axes.set_xlim(-0.3, len(layers) - 0.7)


def epoch_label(epoch: int, epochs: Sequence[int]) -> str | None:
    """Returns an epoch's legend label, or None if it is left out of a crowded legend.

    `epochs` must ascend. The last of them always gets a label.
    """
    if epoch == 0:
        return "before training"
    stride = math.ceil(sum(each > 0 for each in epochs) / _MAX_LEGEND_EPOCHS)
    return f"epoch {epoch}" if epoch in epochs[::-stride] else None


def epoch_style(epoch: int, last: int) -> dict[str, Any]:
    """Returns an epoch's line style: grey and dashed before training, then from light to dark."""
    return {
        "color": colormaps["viridis"](0.9 * (1 - epoch / max(1, last))) if epoch else "#777777",
        "linestyle": "-" if epoch else "--",
        "linewidth": 1.2,
        "marker": "o",
        "markersize": 3,
    }


def log_axis(axes: Axes, which: Literal["x", "y"]) -> None:
    """Makes an axis logarithmic if it has positive data, and gives it plain labels.

    The default labels are written as mathematics, which STYLE turns off.
    """
    axis = axes.xaxis if which == "x" else axes.yaxis
    if not axis.get_data_interval()[1] > 0:
        return
    axes.set(**{f"{which}scale": "log"})
    low, high = axis.get_view_interval()
    fine = (1, 2, 5) if high > 3 * low else np.arange(1, 10, 0.5).tolist()
    axis.set_major_locator(LogLocator(subs=fine if high < 100 * low else (1,)))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter("")


def draw_histograms(
    axes: Axes, edges: Sequence[float], counts: Mapping[str, Any], layers: Sequence[str]
) -> None:
    """Draws each layer's curvature histogram, coloured by its place in `layers`.

    The first bin is left out, since it gathers the unused normal directions.
    """
    colours = colormaps["turbo"](np.linspace(0.05, 0.95, len(layers)))
    shares = {layer: np.divide(each, np.sum(each))[1:] for layer, each in counts.items()}
    for layer, colour in zip(layers, colours, strict=True):
        if layer in shares:
            axes.stairs(shares[layer], edges[1:], color=colour, label=layer)
    highest = np.max(list(shares.values()), axis=0)
    visible = 1 + np.flatnonzero(highest >= 0.02 * highest.max())
    axes.set(xlabel="absolute principal curvature", ylabel="share")
    axes.set_xlim(edges[visible[0]], edges[visible[-1] + 1])
    log_axis(axes, "x")


def shared_legend(figure: Figure) -> None:
    """Adds one legend to the figure, with each label once however many panels have it."""
    entries = {
        label: handle
        for axes in figure.axes
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    columns = 1 + len(entries) // int(5.5 * figure.get_figheight())
    if entries:
        figure.legend(entries.values(), entries.keys(), loc="outside right upper", ncols=columns)

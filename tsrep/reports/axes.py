"""The style and the drawing that one run's figures share with those of many."""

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
    title: str
    figure: Figure
    text: str


def panel_grid(panels: int, columns: int = 3, height: float = 2.8) -> Figure:
    columns = min(columns, panels)
    rows = -(-panels // columns)
    size = (min(11, 2.5 + 3.5 * columns), 0.2 + height * rows)
    figure = Figure(figsize=size, layout="constrained")
    for place in range(1, panels + 1):
        figure.add_subplot(rows, columns, place)
    return figure


def label_layers(axes: Axes, layers: Sequence[str], first: int = 0) -> None:
    stride = 1 + (len(layers) - 1) // _MAX_LAYER_LABELS
    places = range(first, first + len(layers), stride)
    axes.set_xticks(places, layers[::stride], rotation=35, ha="right", rotation_mode="anchor")
    axes.tick_params(axis="x", labelsize=8)
    axes.set_xlim(first - 0.3, first + len(layers) - 0.7)


def epoch_label(epoch: int, epochs: Sequence[int]) -> str | None:
    """Of many ascending `epochs` only some get one, the last among them."""
    if epoch == 0:
        return "untrained"
    stride = -(-sum(each > 0 for each in epochs) // _MAX_LEGEND_EPOCHS)
    return f"epoch {epoch}" if epoch in epochs[::-stride] else None


def epoch_style(epoch: int, last: int) -> dict[str, Any]:
    """Grey and dashed when untrained, then from light to dark."""
    return {
        "color": colormaps["viridis"](0.9 * (1 - epoch / max(1, last))) if epoch else "#777777",
        "linestyle": "-" if epoch else "--",
        "linewidth": 1.2,
        "marker": "o",
        "markersize": 3,
    }


def log_axis(axes: Axes, which: Literal["x", "y"]) -> None:
    """With plain labels: the default ones are written as mathematics, which STYLE turns off."""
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
    """`layers` fixes the colours. The first bin is left out: it gathers the unused normals."""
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
    """One entry for each label, in however many panels it occurs."""
    entries = {
        label: handle
        for axes in figure.axes
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    columns = 1 + len(entries) // int(5.5 * figure.get_figheight())
    if entries:
        figure.legend(entries.values(), entries.keys(), loc="outside right upper", ncols=columns)

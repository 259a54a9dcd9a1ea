"""A classifier's maps side by side, and their scores."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from tsrep.folder import RunFolder
from tsrep.reports.axes import Section
from tsrep.reports.tables import TextTable

_TITLES = {"frozen": "frozen", "map": "fine-tuned", "pca": "PCA", "unsupervised": "unsupervised"}
_MAX_LEGEND_CLASSES = 30


def maps(arrays: Mapping[str, Any]) -> Section:
    """Draws the test series on each map, side by side and coloured by class."""
    labels, classes = arrays["labels"], arrays["classes"]
    shown = {title: arrays[name] for name, title in _TITLES.items() if name in arrays}
    figure = Figure(figsize=(11, 11 / len(shown) + 0.9), layout="constrained", dpi=150)
    colours, size = _colours(len(classes)), np.clip(5000 / len(labels), 1, 14)
    for place, (title, points) in enumerate(shown.items(), start=1):
        projection = "3d" if points.shape[1] == 3 else None
        axes = figure.add_subplot(1, len(shown), place, projection=projection)
        axes.scatter(*points.T, c=colours[labels], s=size, linewidths=0, rasterized=True)  # type: ignore[misc]
        axes.set(title=title, **{f"{axis}ticks": [] for axis in "xyz"[: points.shape[1]]})
        axes.set_aspect("equal", adjustable="datalim")
        axes.spines[:].set(visible=True, color="#bbbbbb")
    if len(classes) <= _MAX_LEGEND_CLASSES:
        dots = [Line2D([], [], color=colour, marker="o", linestyle="") for colour in colours]
        names = [name[:20] for name in classes]
        columns = 130 // (6 + max(map(len, names)))
        figure.legend(
            dots, names, loc="outside lower center", ncols=columns, handletextpad=0, columnspacing=1
        )
    text = (
        f"{len(labels):,} test series, coloured by class. The frozen map and PCA show "
        "the classifier's features as they are; fine-tuning changes a copy of them to suit the map."
    )
    return Section("Maps", figure, text)


def score_tables(summary: Mapping[str, Any]) -> dict[str, TextTable]:
    """Returns the tables of the maps' scores and of the classifier's, by title."""

    def rows(heading: str, titles: Mapping[str, str]) -> TextTable:
        return [
            {heading: title} | scores
            for name, title in titles.items()
            if (scores := _scores_of(name, summary))
        ]

    heads = {"classifier": "as trained", "refit": "fine-tuned, with a new head"}
    return {
        "The maps, on the test series": rows("map", _TITLES),
        "What fine-tuning for the map costs the classifier": rows("classifier", heads),
    }


def map_tables(folder: RunFolder) -> dict[str, TextTable]:
    """Returns the tables of a finished job."""
    return score_tables(folder.read_summary())


def _scores_of(name: str, summary: Mapping[str, Any]) -> dict[str, str]:
    own = {key.partition("/")[2]: x for key, x in summary.items() if key.startswith(f"{name}/")}
    return {key: f"{value:.3f}" for key, value in own.items()}


def _colours(count: int) -> np.ndarray:
    if count > 20:
        return colormaps["turbo"](np.linspace(0.03, 0.97, count))
    return colormaps["tab20"](np.r_[0:20:2, 1:20:2][:count])

"""Lays out panels at a given width. Texts are measured, and the figure grows to hold them."""

import math
import re
import textwrap
from collections.abc import Sequence
from itertools import count, pairwise

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import FixedLocator
from matplotlib.transforms import Bbox

from tsrep.errors import UsageError

# Lengths are in inches.
_NARROWEST, _PAGE, _WIDEST = 2.5, 10, 20
_EDGE = 0.04
_GAP = 0.1
_BETWEEN_LABELS = 0.015
_NAME_LENGTH = 24
_UNLABELLED = re.compile(r"_child\d+|_nolegend_|")


def check_width(width: float | None) -> None:
    """Refuses a width at which figures cannot be laid out."""
    is_number = isinstance(width, int | float)
    if width is not None and not (is_number and _NARROWEST <= width <= _WIDEST):
        raise UsageError(f"width must be from {_NARROWEST} to {_WIDEST} inches, not {width!r}.")


class Sheet:
    """A figure of equal panels, in as many columns as fit. Draw in `panels`, then call `finish`.

    Args:
        panels: How many there are.
        width: The figure's width in inches. By default it suits a web page.
        least: The least width of a panel with its labels, in inches.
    """

    def __init__(self, panels: int, width: float | None, least: float = 2.4) -> None:
        most = min(4, max(1, int((width or _PAGE) / least)))
        self._columns = math.ceil(panels / math.ceil(panels / most))  # the rows are evenly filled
        self._width = width or min(_PAGE, 1.5 + 3.5 * self._columns)
        self._height = min(2.2, max(0.95, 0.62 * self._width / self._columns))
        self._points = 9 if width is None or width >= 8 else 8 if width >= 5 else 7
        self._figure = Figure(figsize=(self._width, self._height), dpi=150)
        self._figure.set_layout_engine("none")  # whatever the user's matplotlibrc says
        FigureCanvasAgg(self._figure)  # keeps one renderer for all the measuring
        self._named: list[Axes] = []
        self.panels = [self._figure.add_axes((0, 0, 1, 1)) for _ in range(panels)]
        for axes in self.panels:
            axes.tick_params(labelsize=self._points, length=2.5, pad=2)
            axes.ticklabel_format(style="plain", useOffset=False)

    @property
    def lowest(self) -> list[Axes]:
        """The last panel of each column, which labels the x axis if the panels share one."""
        return self.panels[-self._columns :]

    def name_layers(self, axes: Axes, layers: Sequence[str]) -> None:
        """Writes the layers' names along a panel's x axis, from position 1."""
        axes.set_xticks(range(1, len(layers) + 1), _shortened(layers))
        axes.set_xlim(0.7, len(layers) + 0.3)
        self._named.append(axes)

    def finish(self, title: str = "") -> Figure:
        """Fits the labels, adds the title and one legend, and returns the figure."""
        lefts, width = self._fit_across()
        heading = self._figure.text(0.5, 1, title, ha="center", va="top", size=self._points + 1)
        self._wrap(heading, self._width - 2 * _GAP)
        top = _EDGE + (self._box(heading).height + _GAP / 2 if title else 0)
        tops, bottom = self._stack(top)
        height = bottom + self._add_legend() + _EDGE

        self._figure.set_figheight(height)
        heading.set_y(1 - _EDGE / height)
        for axes, left, top in zip(self.panels, lefts, tops, strict=True):
            self._place(axes, left, height - top - self._height, width)
        return self._figure

    def _fit_across(self) -> tuple[list[float], float]:
        """Fits the texts to the panels, and returns each panel's left edge and their width."""
        margins = [0.0] * self._columns
        for place, axes in enumerate(self.panels):
            for text in (axes.title, axes.xaxis.label, axes.yaxis.label):
                text.set_fontsize(self._points)
            self._wrap(axes.yaxis.label, self._height)
            self._thin(axes.yaxis)
            column = place % self._columns
            margins[column] = max(margins[column], -self._box(axes.yaxis).x0)
        width = (self._width - _EDGE - sum(margins)) / self._columns - _GAP
        starts = [
            _EDGE + sum(margins[: column + 1]) + column * (width + _GAP)
            for column in range(self._columns)
        ]
        lefts = [starts[place % self._columns] for place in range(len(self.panels))]
        for axes, left in zip(self.panels, lefts, strict=True):
            self._place(axes, left, 0, width)
            self._wrap(axes.title, width)
            self._wrap(axes.xaxis.label, width + _GAP)
            self._thin(axes.xaxis)
        return lefts, width

    def _stack(self, top: float) -> tuple[list[float], float]:
        """Returns the distance from the figure's top to each panel, and to the lowest label."""
        tops: list[float] = []
        bottom = 0.0
        for first in range(0, len(self.panels), self._columns):
            row = self.panels[first : first + self._columns]
            titles = [self._box(axes.title).y1 - self._height for axes in row if axes.get_title()]
            top += max([_EDGE, *titles])
            tops += [top] * len(row)
            ends = {axes: top + self._height - self._box(axes.xaxis).y0 for axes in row}
            bottom = max(bottom, *ends.values())
            # Labels may hang into an empty place in the last row.
            top = _GAP + max((ends[axes] for axes in row if axes not in self.lowest), default=0)
        return tops, bottom

    def _add_legend(self) -> float:
        """Adds each label once at the figure's foot, and returns the height that this takes."""
        entries = {
            label: artist
            for axes in self.panels
            for artist in (*axes.lines, *axes.patches)
            if not _UNLABELLED.fullmatch(label := str(artist.get_label()))
        }
        if not entries:
            return 0
        room, handle = self._width - 2 * _GAP, 4 * self._points / 72
        labels, widest = [], 0.0
        for label in entries:
            text = self._figure.text(0, 0, label, size=self._points)
            self._wrap(text, room - handle)
            labels.append(text.get_text())
            widest = max(widest, self._box(text).width)
            text.remove()
        rows = math.ceil(len(labels) / max(1, int(room / (widest + handle))))
        legend = self._figure.legend(
            entries.values(),
            labels,
            loc="lower center",
            ncols=math.ceil(len(labels) / rows),
            fontsize=self._points,
            columnspacing=1,
            borderaxespad=0,
        )
        return legend.get_window_extent().height / self._figure.dpi + _EDGE

    def _thin(self, axis: Axis) -> None:
        """Fixes the ticks, and keeps every so many labels so that none touches another."""
        axes, is_x = axis.axes, axis is axis.axes.xaxis
        low, high = axis.get_view_interval()
        slack = 1e-9 * abs(high)
        ticks = zip(axis.get_majorticklocs(), axis.get_majorticklabels(), strict=False)
        shown = {place: text for place, text in ticks if low - slack <= place <= high + slack}
        if not shown:
            return

        def clear(boxes: Sequence[Bbox]) -> bool:
            if is_x:
                return all(a.x1 + _GAP / 3 < b.x0 for a, b in pairwise(boxes))
            return all(a.y1 + _BETWEEN_LABELS < b.y0 for a, b in pairwise(boxes))

        right = self._box(axes.patch).x1 + 0.9 * _GAP
        boxes = {place: self._box(text) for place, text in shown.items()}
        if is_x and axes in self._named:
            whole = Bbox.union(list(boxes.values()))
            too_wide = whole.x1 > right or whole.x0 < self._box(axes.patch).x0 - _GAP
            if too_wide or not clear(list(boxes.values())):
                axis.set_tick_params(labelrotation=90)
                boxes = {place: self._box(text) for place, text in shown.items()}
        places = [place for place, box in boxes.items() if not is_x or box.x1 <= right]
        # Counted from the end, so that the last layer is named.
        thinned = (places[::-stride][::-1] for stride in count(1))
        kept = next(each for each in thinned if clear([boxes[place] for place in each]))
        names = [text.get_text() if place in kept else "" for place, text in shown.items()]
        axis.set_major_locator(FixedLocator(list(shown)))
        axis.set_ticklabels(names)

    def _wrap(self, text: Text, room: float) -> None:
        """Breaks a text into lines that are no longer than `room`."""
        words = text.get_text()
        letters = len(words)
        while letters > 1:
            box = self._box(text)
            if (length := box.height if text.get_rotation() else box.width) <= room:
                return
            longest = max(map(len, text.get_text().splitlines()))
            letters = max(1, min(letters - 1, int(longest * room / length)))
            text.set_text(textwrap.fill(words, letters))

    def _place(self, axes: Axes, left: float, bottom: float, width: float) -> None:
        across, up = self._figure.get_size_inches()
        axes.set_position((left / across, bottom / up, width / across, self._height / up))

    def _box(self, artist: Artist) -> Bbox:
        """Returns where an artist is drawn, in inches. An axis without labels is a point at 0."""
        box = artist.get_tightbbox() if isinstance(artist, Axis) else artist.get_window_extent()
        return (box or Bbox.from_bounds(0, 0, 0, 0)).transformed(
            self._figure.dpi_scale_trans.inverted()
        )


def _shortened(names: Sequence[str]) -> list[str]:
    """Cuts the start off long names, but never so much that two become alike."""
    for length in count(_NAME_LENGTH):
        cut = [name if len(name) <= length else "…" + name[1 - length :] for name in names]
        if len(set(cut)) == len(set(names)):
            break
    return cut

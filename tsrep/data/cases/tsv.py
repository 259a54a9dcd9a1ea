"""Reads the UCR archive's .tsv files: a series on each line, after its label."""

import csv
from pathlib import Path

import numpy as np

from tsrep.data.cases.cases import Cases, as_label, checked, kind_of, stray_label, without_padding
from tsrep.data.lines import MISSING, numbered_lines, numbers, on_line
from tsrep.data.table.names import ID_NAMES, LABEL_NAMES
from tsrep.errors import UsageError

_LAYOUT = "each line holds a label and then the values, between tabs, with no header"


def has_header(file: Path, encoding: str | None) -> bool:
    """Returns whether the first line has the names of a table, and not a series."""
    _, line = next(numbered_lines(file, encoding), (0, ""))
    cells = [cell.strip(' "').casefold() for cell in line.split("\t")]
    words = [cell for cell in cells[1:] if cell not in MISSING and kind_of([cell]) == "classes"]
    return 2 * len(words) > len(cells) - 1 > 0 or not {*LABEL_NAMES, *ID_NAMES}.isdisjoint(cells)


def read_tsv(file: Path, encoding: str | None, found: list[str]) -> Cases:
    """Reads the series and labels of a .tsv file, and refuses a header or an index column."""
    series, labels, lines = [], [], []
    for number, line in numbered_lines(file, encoding, found):
        with on_line(number):
            label, *cells = next(csv.reader([line], delimiter="\t"))
            if not cells:
                raise ValueError(f"there is no tab, but {_LAYOUT}")
            try:
                series.append(checked(without_padding(numbers(cells)[:, None]), None))
            except ValueError as error:
                raise ValueError(f"{error}; {_LAYOUT}") from error
            labels.append(as_label(label.strip()))
            lines.append(number)
    if not series:
        raise UsageError("It is empty.")
    if (stray := stray_label(labels)) is not None:
        raise UsageError(
            f"Line {lines[stray]}: the label is {labels[stray]!r}, but most are numbers."
        )
    if _counts_up(series[0][:, 0]) and (labels[0] == "0" or labels.count(labels[0]) == 1):
        raise UsageError(f"Its first line numbers the columns, but {_LAYOUT}.")
    if len(labels) > 5 and labels == list(map(str, range(len(labels)))):
        raise UsageError(f"Its first column numbers the lines, but {_LAYOUT}.")
    return Cases(series, labels, kind_of(labels))


def _counts_up(values: np.ndarray) -> bool:
    """Returns whether the values count up from 0 or 1, like the header that pandas gives arrays."""
    return len(values) > 2 and values[0] in (0, 1) and bool((np.diff(values) == 1).all())

"""Reads a text file line by line, so that a refusal can name its line."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tsrep.data.text import open_text
from tsrep.errors import UsageError

MISSING = frozenset(("", "?", "na", "n/a", "#n/a", "null", "none"))


def numbered_lines(
    file: Path, encoding: str | None = None, found: list[str] | None = None
) -> Iterator[tuple[int, str]]:
    """Yields each line that is not blank, with its number from 1. `found` gets any notes."""
    with open_text(file, encoding, [] if found is None else found) as text:
        for number, line in enumerate(text, start=1):
            if line.strip():
                yield number, line.rstrip("\n")


@contextmanager
def on_line(number: int) -> Iterator[None]:
    """Turns a `ValueError` into a `UsageError` that names this line."""
    try:
        yield
    except ValueError as error:
        raise UsageError(f"Line {number}: {error}.") from error


def numbers(cells: Sequence[str]) -> NDArray[np.float64]:
    """Parses the cells as floats, with NaN for a missing value."""
    try:
        return np.array(cells, dtype=np.float64)
    except ValueError:
        return np.array([number(cell) for cell in cells])


def number(cell: str) -> float:
    """Parses one cell as a float, or as NaN if it marks a missing value."""
    try:
        return np.nan if cell.strip().lower() in MISSING else float(cell)
    except ValueError:
        raise ValueError(f"{cell[:40]!r} is not a number, such as -1.5") from None

"""Reads LOBSTER's order-book files, and labels their rows."""

from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tsrep.data.lines import numbered_lines, numbers, on_line
from tsrep.data.notes import counted
from tsrep.data.orderbook.book import OTHER_FORMATS, UNKNOWN, Book
from tsrep.data.text import open_text
from tsrep.errors import UsageError
from tsrep.utils.limits import MAX_VALUES

_SAMPLE_LINES = 100
_EMPTY = 9_999_999_999
_LAYOUT = "each line has ask price, ask size, bid price and bid size for each level, between commas"


def read_lobster(file: Path) -> Book:
    """Reads one day's order book, without labels.

    Prices stay in the file's units, which float32 holds exactly up to $1,677.
    """
    table = _numbers(file)
    levels = table.reshape(len(table), -1, 2, 2)  # (row, level, side, price or size)
    prices, sizes = levels[..., 0], levels[..., 1]
    prices[np.abs(prices) >= _EMPTY] = np.nan
    if not _is_book(prices, sizes):
        raise UsageError(f"Its columns are not those of an order book: {_LAYOUT}. {OTHER_FORMATS}")
    for level in range(1, prices.shape[1]):  # an empty level offers nothing at the price before it
        own = prices[:, level]
        prices[:, level] = np.where(np.isnan(own), prices[:, level - 1], own)
    mids = prices[:, 0].mean(1)
    empty = np.isnan(mids)
    sizes[:], table[empty] = np.log1p(sizes), np.nan
    breaks, labels = empty | np.roll(empty, 1), np.full(len(table), UNKNOWN)
    return Book(file.name, table.astype(np.float32), mids.astype(np.float32), breaks, labels)


def looks_like_lobster(file: Path) -> bool:
    """Returns whether a file is named as LOBSTER's are, or starts like an order book."""
    if "orderbook" in file.name.lower():
        return True
    try:
        lines = islice(numbered_lines(file), _SAMPLE_LINES)
        table = np.array([numbers(line.replace('"', "").split(",")) for _, line in lines])
        levels = table.reshape(len(table), -1, 2, 2)
    except (ValueError, OSError):
        return False
    prices, sizes = levels[..., 0], levels[..., 1]
    prices[np.abs(prices) >= _EMPTY] = np.nan
    # A label in the first column would pass for a price, but for the spread.
    return _is_book(prices, sizes) and np.nanmedian(prices[:, 0, 1] / prices[:, 0, 0]) > 0.8


def _is_book(prices: NDArray[np.float64], sizes: NDArray[np.float64]) -> bool:
    # From the deepest bid up to the deepest ask, prices only rise.
    crossed = (np.diff(np.hstack([prices[:, ::-1, 1], prices[:, :, 0]])) < 0).any(1)
    return not (crossed.mean() > 0.05 or (sizes < 0).any() or (prices <= 0).any())


def moves(book: Book, horizon: int) -> NDArray[np.float64]:
    """Returns the relative move from each mid-price to the mean of the next `horizon`, or NaN."""
    assert book.mids is not None
    mids = pd.Series(book.mids, dtype=np.float64)
    return (mids.rolling(horizon).mean().shift(-horizon) / mids - 1).to_numpy()


def labelled(book: Book, horizon: int, threshold: float) -> Book:
    """Returns the book with each row labelled up, down or, within `threshold`, stationary."""
    move = moves(book, horizon)
    labels = np.select([np.isnan(move), move > threshold, move < -threshold], [UNKNOWN, 0, 2], 1)
    return replace(book, labels=labels)


def _numbers(file: Path) -> NDArray[np.float64]:
    number, first = next(numbered_lines(file), (1, ""))
    if (width := first.count(",") + 1) % 4:
        raise UsageError(
            f"Line {number} has {counted(width, 'cell')}, but {_LAYOUT}. {OTHER_FORMATS}"
        )
    most = MAX_VALUES // width
    try:
        with open_text(file, None, []) as text:
            read = pd.read_csv(text, header=None, dtype=float, nrows=most + 1)
        table = read.to_numpy(copy=True)
    except ValueError:
        table = np.full((1, 1), np.nan)
    if len(table) > most:
        raise UsageError(f"It exceeds the limit of {MAX_VALUES:,} values.")
    if not np.isfinite(table).all():
        _explain(file, width)
    return np.ascontiguousarray(table)


def _explain(file: Path, width: int) -> None:
    """Raises an error that names the wrong line, which the quicker pandas does not say."""
    for number, line in numbered_lines(file):
        with on_line(number):
            values = numbers(line.replace('"', "").split(","))
            if len(values) != width or not np.isfinite(values).all():
                raise ValueError(f"it must hold {width} numbers, as {_LAYOUT}")
    raise UsageError(f"It is not an order book: {_LAYOUT}.")

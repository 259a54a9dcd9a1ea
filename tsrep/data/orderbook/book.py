"""An order book's rows, and the windows that lie whole within a stretch of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tsrep.data.cases.batches import Batch
from tsrep.data.cases.scaler import SeriesScaler

CLASSES = ["up", "stationary", "down"]
UNKNOWN = -1
OTHER_FORMATS = (
    "Labelled series are read from tables with a header, and from .tsv, .ts and .npz files."
)


@dataclass(frozen=True)
class Book:
    """The rows and labels of one order-book file, or of a part of one."""

    name: str
    rows: NDArray[np.float32]
    """(row, 4 × level): ask price, ask size, bid price and bid size."""
    mids: NDArray[np.float32] | None
    """If given, a window's prices are taken relative to its last mid-price."""
    breaks: NDArray[np.bool_]
    """True for a row that does not follow from the one before."""
    labels: NDArray[np.int64]
    first_row: int = 0

    def cut(self, start: int, stop: int, reach: int) -> Self:
        """Returns the rows from `start` to `stop` as a book of their own.

        Labels look `reach` rows ahead, so those that would see past the cut become unknown.
        """
        labels = self.labels[start:stop].copy()
        if stop < len(self.rows):
            labels[max(0, len(labels) - reach) :] = UNKNOWN
        mids = None if self.mids is None else self.mids[start:stop]
        rows, breaks = self.rows[start:stop], self.breaks[start:stop]
        return type(self)(self.name, rows, mids, breaks, labels, self.first_row + start)

    def window_ends(self, lookback: int, *, labelled: bool) -> NDArray[np.int64]:
        """Returns the last row of each window that has no break and, if `labelled`, has a label."""
        stretch = self.breaks.cumsum()
        ends = np.arange(lookback - 1, len(self.rows))
        whole = stretch[ends] == stretch[ends - lookback + 1]
        known = np.isfinite(self.rows[ends, 0])
        return ends[whole & known & ((self.labels[ends] != UNKNOWN) | (not labelled))]


class BookWindows:
    """The windows of some order books, as one split's examples.

    They are gathered on demand: together they would take `lookback` times the rows' memory.
    """

    scoring_size: ClassVar[int] = 1024

    def __init__(self, books: Sequence[Book], lookback: int, *, labelled: bool = True) -> None:
        ends = [book.window_ends(lookback, labelled=labelled) for book in books]
        offsets = np.cumsum([0, *(len(book.rows) for book in books)])
        self._ends = _joined([each + offset for each, offset in zip(ends, offsets, strict=False)])
        self._rows = _joined([book.rows for book in books])
        mids = [book.mids for book in books if book.mids is not None]
        self._mids = _joined(mids) if mids else None
        self._steps = torch.arange(1 - lookback, 1)
        self._mean, self._std = torch.zeros(()), torch.ones(())
        self.target = _joined([book.labels for book in books])[self._ends]
        self.size = len(self._ends)
        self.places = {
            "file": np.repeat([book.name for book in books], list(map(len, ends))),
            "row": np.concatenate([e + b.first_row + 1 for e, b in zip(ends, books, strict=True)]),
        }

    def scaled_by(self, scaler: SeriesScaler) -> Self:
        """Standardises every window from now on with this scaler, and returns itself."""
        self._mean, self._std = torch.tensor(scaler.mean), torch.tensor(scaler.std)
        return self

    def take(self, cases: Any) -> Batch:
        """Returns the windows at these indices as one batch."""
        ends = self._ends[cases]
        values = self._rows[ends[:, None] + self._steps]
        if self._mids is not None:
            values[..., ::2] -= self._mids[ends, None, None]
        known = torch.ones((), dtype=torch.bool).expand(values.shape)
        values = (values - self._mean) / self._std
        start = ends + self._steps[0]
        return Batch(values, known[..., 0], known, self.target[cases], start=start)

    def split(self) -> Iterator[Batch]:
        """Yields all windows in order, in batches of `scoring_size`."""
        return map(self.take, torch.arange(self.size).split(self.scoring_size))


def _joined(arrays: Sequence[NDArray[Any]]) -> Tensor:
    return torch.from_numpy(np.concatenate(arrays))

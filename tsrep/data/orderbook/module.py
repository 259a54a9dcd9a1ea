"""An order book's training, validation and test windows."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from tsrep.data.cases.metadata import BookLabelling, CaseMetadata
from tsrep.data.cases.scaler import SeriesScaler
from tsrep.data.cases.settings import ClassificationDataConfig
from tsrep.data.examples import ExampleData
from tsrep.data.orderbook import fi2010, lobster
from tsrep.data.orderbook.book import CLASSES, Book, BookWindows
from tsrep.data.orderbook.finding import BookFiles
from tsrep.data.splits import PARTS, USUAL_SHARES, split_by_shares
from tsrep.data.text import reading
from tsrep.errors import UsageError
from tsrep.utils.digests import digest, sha256_of

_LOOKBACK = _HORIZON = 10


class BookData(ExampleData):
    """Serves an order book's labelled windows. No window or label crosses a split or a file."""

    def __init__(self, books: BookFiles, settings: ClassificationDataConfig, seed: int) -> None:
        super().__init__(settings, seed)
        lookback = settings.lookback or _LOOKBACK
        self._labelling = BookLabelling(books.layout, settings.horizon or _HORIZON)
        self._checksums: list[str] = []
        split = self._by_days if books.layout == "FI-2010" else self._by_shares
        parts = dict(zip(PARTS, split(books.files), strict=True))
        windows = {name: BookWindows(each, lookback) for name, each in parts.items() if each}
        for name, each in windows.items():
            if not each.size:
                raise UsageError(
                    f"The {name} rows are too few for a window of {lookback} and its label."
                )

        scaler = _fitted_scaler(windows["training"], lookback)
        scaled = {name: each.scaled_by(scaler) for name, each in windows.items()}
        self.train, self.val, self.test = map(scaled.get, PARTS)
        counts = self.train.target.bincount(minlength=len(CLASSES)).tolist()
        if not all(counts):
            raise UsageError(
                f"No training window is {CLASSES[counts.index(0)]}. Change data.threshold."
            )
        self.metadata = CaseMetadata(
            scaler, classes=list(CLASSES), counts=counts, book=self._labelling
        )
        sizes = ", ".join(f"{each.size:,} for {name}" for name, each in windows.items())
        shares = ", ".join(
            f"{n / sum(counts):.0%} {c}" for c, n in zip(CLASSES, counts, strict=True)
        )
        self.notes += [
            f"Windows of {lookback} rows and {len(scaler.mean)} columns: {sizes}.",
            f"Training labels, {self._labelling.horizon} events ahead: {shares}.",
        ]
        checksum = digest(" ".join(self._checksums))
        self.provenance = {"data/name": books.name, "data/sha256": checksum}

    def index(self, split: str) -> pd.DataFrame:
        windows = getattr(self, split)
        return pd.DataFrame(windows.places | {"label": np.array(CLASSES)[windows.target.numpy()]})

    def _read(self, file: Path) -> Book:
        book = _read_book(file, self._labelling)
        self._checksums.append(sha256_of(file))
        return book

    def _by_days(self, files: Sequence[Path]) -> list[list[Book]]:
        """Splits FI-2010 by its published days."""
        settings, horizon = self.settings, self._labelling.horizon
        if settings.split or settings.threshold is not None:
            raise UsageError(
                "FI-2010 has its own days and labels: no data.split or data.threshold."
            )
        fi2010.check_horizon(horizon)
        training, day, tests = fi2010.files_by_day(files[0], validate=settings.validation > 0)
        train, val = self._read(training), [self._read(day)] if day else []
        held = day.name if day else f"the last {settings.validation:.0%} of it"
        if settings.validation and not day:
            rows, reach = len(train.rows), horizon // fi2010.EVENTS_PER_SAMPLE
            cut = round(rows * (1 - settings.validation))
            train, val = train.cut(0, cut, reach), [train.cut(cut, rows, reach)]
        tests = tests if settings.test else []
        tested = ", ".join(file.name for file in tests) or "nothing"
        self.notes.append(
            f"Training on {training.name}, validating on {held}, testing on {tested}."
        )
        return [[train], val, list(map(self._read, tests))]

    def _by_shares(self, files: Sequence[Path]) -> list[list[Book]]:
        """Splits LOBSTER's rows in time, and labels them."""
        settings, horizon = self.settings, self._labelling.horizon
        if settings.validation != ClassificationDataConfig.validation:
            raise UsageError("An order book is split in time: set data.split, not data.validation.")
        days = list(map(self._read, files))
        if len({day.rows.shape[1] for day in days}) > 1:
            raise UsageError("These order books differ in depth.")
        starts = [0, *accumulate(len(day.rows) for day in days)]
        cuts = [0, *accumulate(split_by_shares(starts[-1], settings.split or USUAL_SHARES))]
        parts = [
            [
                day.cut(max(0, first - start), stop - start, horizon)
                for day, start in zip(days, starts, strict=False)
                if max(first, start) < min(stop, start + len(day.rows))
            ]
            for first, stop in pairwise(cuts)
        ]
        moves = np.abs(np.concatenate([[], *(lobster.moves(day, horizon) for day in parts[0])]))
        if not np.isfinite(moves).any():
            raise UsageError(f"The training rows are too few to look {horizon} events ahead.")
        threshold = settings.threshold
        if threshold is None:
            threshold = float(np.nanquantile(moves, 1 / 3))
        self._labelling.threshold = threshold
        self.notes.append(f"A move within {threshold:.3g} of the mid-price is stationary.")
        parts[2] = parts[2] if settings.test else []
        return [[lobster.labelled(day, horizon, threshold) for day in part] for part in parts]


def windows_to_predict(books: BookFiles, metadata: CaseMetadata, *, is_new: bool) -> BookWindows:
    """Returns every window of these files, or of FI-2010's test days unless a file `is_new`."""
    labelling, scaler, files = metadata.book, metadata.scaler, books.files
    assert labelling
    if books.layout != labelling.layout:
        raise UsageError(f"The model reads {labelling.layout} files, not {books.layout}.")
    if books.layout == "FI-2010" and not is_new:
        files = fi2010.files_by_day(files[0], validate=False)[2] or files
    days = [_read_book(file, labelling) for file in files]
    if labelling.threshold is not None:
        days = [lobster.labelled(day, labelling.horizon, labelling.threshold) for day in days]
    if any(day.rows.shape[1] != len(scaler.mean) for day in days):
        raise UsageError(f"The model reads books of {len(scaler.mean) // 4} levels.")
    if not (windows := BookWindows(days, scaler.steps, labelled=False)).size:
        raise UsageError(f"A window needs {scaler.steps} rows.")
    return windows.scaled_by(scaler)


def _read_book(file: Path, labelling: BookLabelling) -> Book:
    with reading(file):
        if labelling.layout == "FI-2010":
            return fi2010.read_fi2010(file, labelling.horizon)
        return lobster.read_lobster(file)


def _fitted_scaler(windows: BookWindows, lookback: int) -> SeriesScaler:
    """Fits each column's mean and standard deviation over all steps of the windows."""
    count = windows.size * lookback
    mean = torch.stack([b.values.double().sum((0, 1)) for b in windows.split()]).sum(0) / count
    squares = torch.stack([(b.values - mean).square().sum((0, 1)) for b in windows.split()])
    std = (squares.sum(0) / count).sqrt()
    return SeriesScaler(lookback, 1, mean.tolist(), std.where(std > 1e-9, 1).tolist())

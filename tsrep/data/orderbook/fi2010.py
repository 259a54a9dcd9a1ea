"""Reads FI-2010 (Ntakaris et al., arXiv:1705.03233): a line per feature, a column per sample."""

import re
from pathlib import Path

import numpy as np

from tsrep.data.lines import numbered_lines, numbers, on_line
from tsrep.data.orderbook.book import OTHER_FORMATS, Book
from tsrep.errors import UsageError, unknown

EVENTS_PER_SAMPLE = 10
_HORIZONS = (10, 20, 30, 50, 100)
_LINES, _FEATURES, _STOCKS = 149, 40, 5
_TRAINING_FILE = re.compile(r"Train_(Dst_\w+_CF_)(\d)\.txt")


def check_horizon(horizon: int) -> None:
    """Raises a `UsageError` unless FI-2010 has labels for this horizon."""
    if horizon not in _HORIZONS:
        raise unknown("FI-2010 horizon", str(horizon), map(str, _HORIZONS))


def read_fi2010(file: Path, horizon: int) -> Book:
    """Reads the prices, sizes and one horizon's labels, without parsing the other lines."""
    label_line = _LINES - len(_HORIZONS) + _HORIZONS.index(horizon)
    kept, count = [], 0
    for count, (number, line) in enumerate(numbered_lines(file), start=1):
        if count > _LINES:
            break
        if count <= _FEATURES or count - 1 == label_line:
            with on_line(number):
                values = numbers(line.split()).astype(np.float32)
                kept.append(values)
                if len(values) != len(kept[0]) or not np.isfinite(values).all():
                    raise ValueError(f"it must hold {len(kept[0]):,} finite numbers, as the first")
                if count > _FEATURES and not np.isin(values, (1, 2, 3)).all():
                    raise ValueError("its labels must be 1, 2 or 3")
    if count != _LINES:
        raise UsageError(f"An FI-2010 file has {_LINES} lines, one for each feature and horizon.")
    rows = np.stack(kept[:-1], axis=1)
    # Nothing marks where one stock ends, but the best ask jumps furthest there.
    jumps = np.abs(np.diff(rows[:, 0], prepend=rows[0, 0]))
    breaks = np.isin(np.arange(len(rows)), np.argsort(jumps)[1 - _STOCKS :])
    return Book(file.name, rows, None, breaks, kept[-1].astype(np.int64) - 1)


def files_by_day(training: Path, *, validate: bool) -> tuple[Path, Path | None, list[Path]]:
    """Returns the training file, the validation file if there is one, and the test files.

    Train k holds days 1 to k, and Test k holds day k + 1.
    """
    if not (match := _TRAINING_FILE.fullmatch(training.name)):
        raise UsageError(
            f"To train on FI-2010, name its folder or a Train_Dst file, not {training}. "
            + OTHER_FORMATS
        )
    stem, days = match[1], int(match[2])
    own = training.parent
    folders = [own, own.with_name(own.name.replace("Training", "Testing"))]

    def test_file(number: int) -> Path | None:
        files = (folder / f"Test_{stem}{number}.txt" for folder in folders)
        return next(filter(Path.is_file, files), None)

    tests = list(filter(None, map(test_file, range(days, 10))))
    shorter, last_day = training.with_name(f"Train_{stem}{days - 1}.txt"), test_file(days - 1)
    if validate and last_day and shorter.is_file():
        return shorter, last_day, tests
    return training, None, tests

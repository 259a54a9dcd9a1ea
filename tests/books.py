"""Generated order books in the real layouts."""

import numpy as np


def lobster_rows(count, levels=2, seed=0):
    """The next move follows the imbalance of the best sizes."""
    random = np.random.default_rng(seed)
    sizes = random.integers(1, 500, (count, levels, 2))
    steps = np.sign(np.trunc((sizes[:, 0, 1] - sizes[:, 0, 0]) / 100)).astype(int)
    mids = 5_850_000 + 100 * np.r_[0, steps[:-1].cumsum()]
    prices = mids[:, None, None] + 100 * np.arange(1, levels + 1)[:, None] * [1, -1]
    return np.stack([prices, sizes], axis=-1).reshape(count, -1)


def write_lobster(folder, rows, day=21, ticker="AAPL"):
    folder.mkdir(exist_ok=True)
    file = folder / f"{ticker}_2012-06-{day}_34200000_57600000_orderbook_{rows.shape[1] // 4}.csv"
    np.savetxt(file, rows, fmt="%d", delimiter=",")
    return file


def write_fi2010(file, count, seed=0):
    """Five stocks of equal length. Line 1 is the column's number."""
    random = np.random.default_rng(seed)
    lines = random.normal(size=(149, count))
    lines[0] = 10 * (np.arange(count) * 5 // count) + lines[0] / 100
    lines[1], lines[144:] = np.arange(count), random.integers(1, 4, (5, count))
    file.parent.mkdir(parents=True, exist_ok=True)
    np.savetxt(file, lines, fmt="%16.7e", delimiter="")
    return lines

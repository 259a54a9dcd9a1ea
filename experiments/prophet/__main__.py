"""Compares the defaults with the original's. `python -m experiments.prophet ORIGINAL`.

ORIGINAL is the folder that `experiments.prophet.original` has written its forecasts to.
"""

import sys
from pathlib import Path
from statistics import geometric_mean

import pandas as pd

from experiments.prophet.protocol import WINDOWS, origins, read
from experiments.prophet.scoring import forecasts, scores


def compared(
    table: pd.DataFrame, fitted: int, window: tuple[int, int], original: Path
) -> dict[str, float]:
    """Returns both MAEs on the targets that both forecast, and the scores of tsrep's interval."""
    theirs = pd.read_csv(original, parse_dates=["ds"])
    both = forecasts(table, fitted, *window, quantiles=False).merge(theirs, on=["ds", "step"])
    interval = scores(forecasts(table, fitted, *window, quantiles=True), unit=1)
    return interval | {
        "mae": (both["y"] - both["actual"]).abs().mean(),
        "original": (both["forecast"] - both["actual"]).abs().mean(),
    }


def main(original: Path) -> None:
    """Prints each file's means over its origins, and then the means over the files."""
    rows = [
        {"file": name, "lags": bool(window[0])}
        | compared(table[:stop], fitted, window, original / f"{name}-{window[0]}-{fitted}.csv")
        for name, table in zip(WINDOWS, map(read, WINDOWS), strict=True)
        for window in ((0, 1), WINDOWS[name])
        for fitted, stop in origins(len(table))
    ]
    means = pd.DataFrame(rows).groupby(["lags", "file"]).mean()
    means["ratio"] = means["mae"] / means["original"]
    print(means.round(3).to_string())
    print(means.groupby("lags").agg({"ratio": geometric_mean, "coverage": "mean"}).round(3))
    print(f"MAE over the original's, geometric mean: {geometric_mean(means['ratio']):.3f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))

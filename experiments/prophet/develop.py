"""Scores the defaults on the series that they were chosen on.

`python -m experiments.prophet.develop`. None is among the six files of the comparison.
"""

from collections.abc import Iterator
from statistics import geometric_mean

import pandas as pd

from experiments.prophet.protocol import file_of, origins
from experiments.prophet.scoring import forecasts, scores

# Each file's columns, the step that they are averaged to, the most rows, and the window with lags.
_SERIES = (
    ("ETTh1", ["HUFL", "LULL", "OT"], "h", 8760, (24, 24)),
    ("ETTh2", ["MUFL", "LUFL"], "h", 8760, (24, 24)),
    ("ETTh2", ["HULL", "OT"], "D", 730, (28, 7)),
    ("ETTm1", ["MUFL", "OT"], "15min", 6000, (36, 12)),
    ("weather", ["T (degC)", "rh (%)", "Tlog (degC)"], "h", 8760, (24, 24)),
    ("national_illness", ["% WEIGHTED ILI", "NUM. OF PROVIDERS"], "W", 1000, (12, 4)),
    ("national_illness", ["ILITOTAL", "OT"], "MS", 220, (12, 3)),
    ("exchange_rate", ["1", "5"], "D", 3000, (28, 7)),
)


def cases() -> Iterator[tuple[str, pd.DataFrame, tuple[int, int]]]:
    """Yields each series' name, its `ds` and `y`, and its window with lags."""
    for name, columns, step, rows, window in _SERIES:
        table = pd.read_csv(file_of(name), index_col=0, parse_dates=True)
        for column in columns:
            y = table[column].resample(step).mean().dropna()[:rows]
            yield (
                f"{name} {column} {step}",
                pd.DataFrame({"ds": y.index, "y": y.to_numpy()}),
                window,
            )


def main() -> None:
    """Prints each series' MAE over its spread, its coverage, and their means."""
    rows = [
        {"series": name, "lags": bool(lookback)}
        | scores(
            forecasts(table[:stop], fitted, lookback, horizon, quantiles=True), table["y"].std()
        )
        for name, table, window in cases()
        for lookback, horizon in ((0, 1), window)
        for fitted, stop in origins(len(table))
    ]
    means = pd.DataFrame(rows).groupby(["lags", "series"]).mean()
    print(means.round(3).to_string())
    print(means[["mae", "pinball"]].groupby("lags").agg(geometric_mean).round(4))
    print(means["coverage"].groupby("lags").agg(["min", "mean"]).round(3))


if __name__ == "__main__":
    main()

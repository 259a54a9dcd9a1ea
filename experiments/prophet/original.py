"""Scores neuralprophet 0.9.0. `python -m experiments.prophet.original OUT`, in its own environment.

It saves every forecast, so that both are scored on the same origins and times.
"""

import sys
import time
import warnings
from importlib import import_module
from pathlib import Path

import pandas as pd

from experiments.prophet.protocol import WINDOWS, origins, read


def forecasts(table: pd.DataFrame, fitted: int, lookback: int, horizon: int) -> pd.DataFrame:
    """Fits the first rows on the defaults, and returns the rest's forecast for each step ahead."""
    original = import_module("neuralprophet")
    original.set_log_level("ERROR")
    original.set_random_seed(0)
    model = original.NeuralProphet(n_lags=lookback, n_forecasts=horizon, drop_missing=True)
    started = time.perf_counter()
    model.fit(table[:fitted], minimal=True)
    print(f"fitted {fitted} rows with {lookback} lags in {time.perf_counter() - started:.1f} s")
    # Its own filling of a long hole fails in predict, so the holes are filled beforehand.
    inputs = table.set_index("ds").asfreq(model.data_freq).interpolate().reset_index()
    wide = model.predict(inputs, decompose=False).drop(columns="y")
    long = wide.melt("ds", var_name="step", value_name="forecast").dropna()
    long["step"] = long["step"].str.removeprefix("yhat").astype(int)
    return long[long["ds"] >= table["ds"][fitted]]


def main(out: Path) -> None:
    """Writes a file for each case that has none yet."""
    out.mkdir(exist_ok=True)
    for name, window in WINDOWS.items():
        table = read(name)
        for lookback, horizon in ((0, 1), window):
            for fitted, stop in origins(len(table)):
                if not (file := out / f"{name}-{lookback}-{fitted}.csv").exists():
                    forecasts(table[:stop], fitted, lookback, horizon).to_csv(file, index=False)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(Path(sys.argv[1]))

"""How the test score goes with the last layer's MAPC."""

import math

import numpy as np
import pandas as pd

from tsrep.reports.collection import CELL

_LEAST_POINTS = 3


def last_layers(tested: pd.DataFrame) -> pd.DataFrame:
    """Returns the last layer's row of each run that has both a MAPC there and a score."""
    return tested.groupby("run", sort=False).tail(1).dropna(subset=["mapc", "score"])


def correlations(tested: pd.DataFrame) -> pd.DataFrame:
    """Returns Pearson's r between the score and the last MAPC, for each variant and data set.

    It is taken over the horizons' means, as in the paper, and also within horizons.
    """
    rows = []
    for (variant, data), runs in last_layers(tested).groupby(CELL[:2], sort=False):
        by_horizon = runs.groupby("horizon")[["mapc", "score"]]
        means = by_horizon.mean()
        deviations = runs[["mapc", "score"]] - by_horizon.transform("mean")
        rows.append(
            {
                "variant": variant,
                "data": data,
                "layer": runs["layer"].iloc[0],
                "runs": len(runs),
                "horizons": len(means),
                "dims": ", ".join(map(str, sorted(runs["dim"].dropna().unique()))),
                "r_over_horizons": _pearson(means, len(means)),
                # Each horizon's mean uses up one run.
                "r_within_horizons": _pearson(deviations, len(runs) - len(means) + 1),
            }
        )
    return pd.DataFrame(rows)


def _pearson(pairs: pd.DataFrame, independent: int) -> float:
    """Returns Pearson's r, or NaN for constant values or under three independent points.

    Two points always lie on a line.
    """
    if independent < _LEAST_POINTS or (pairs.std() == 0).any():
        return math.nan
    return float(np.corrcoef(pairs.to_numpy(float).T)[0, 1])

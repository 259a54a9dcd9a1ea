"""How the test score goes with the last layer's measures, after training and before it."""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tsrep.reports.collection import CELL

MEASURES = ("mapc", "id_distinct", "curvature_x_radius", "probe")
"""The columns that a report correlates with the score."""
KINDS = ("over_horizons", "within_horizons")
"""The two ways in which r is taken."""
LEAST_POINTS = 4
"""Fisher's interval needs this many independent points."""
FITTED_DIMENSION = {"mapc": "dim", "curvature_x_radius": "curvature_dim"}
"""The column with the dimension d of a measure's fit, which moves the measure too."""

_NORMAL_95 = NormalDist().inv_cdf(0.975)
_ROUNDING = 1e-9


class Correlation(NamedTuple):
    """A correlation and the ends of its 95% interval, or NaN for all three."""

    r: float = math.nan
    low: float = math.nan
    high: float = math.nan

    def as_columns(self, name: str) -> dict[str, float]:
        """Returns the three numbers as NAME, NAME_low and NAME_high."""
        return {name: self.r, f"{name}_low": self.low, f"{name}_high": self.high}


def with_interval(r: float, points: float) -> Correlation:
    """Returns r with Fisher's interval for this many independent points, or NaN if too few."""
    if points <= LEAST_POINTS - 1 or math.isnan(r):
        return Correlation()
    # tanh(atanh(r) ± z), in a form that also holds at r = ±1.
    reach = math.tanh(_NORMAL_95 / math.sqrt(points - 3))
    return Correlation(r, (r - reach) / (1 - r * reach), (r + reach) / (1 + r * reach))


def columns_of(kind: str) -> list[str]:
    """Returns the columns of one kind of r: it and its interval, then the untrained model's."""
    names = (f"r_{kind}", f"untrained_r_{kind}")
    return [column for name in names for column in Correlation().as_columns(name)]


def last_layers(tested: pd.DataFrame, measure: str = "mapc") -> pd.DataFrame:
    """Returns the last layer's row of each run that has both the measure there and a score."""
    return tested.groupby("run", sort=False).tail(1).dropna(subset=[measure, "score"])


def correlations(tested: pd.DataFrame, measures: Sequence[str] = MEASURES) -> pd.DataFrame:
    """Returns Pearson's r between the score and the last layer, by measure, variant and data set.

    It is taken over the horizons' means, as in the paper, and also within horizons. Each r comes
    with its interval and with the r that the same runs' `untrained/MEASURE` has with the same
    scores. Where any of these cannot be had, all are NaN and `reason` says why.
    """
    rows = [
        {"variant": variant, "data": data, "measure": measure} | _correlate(runs, measure)
        for measure in measures
        for (variant, data), runs in last_layers(tested, measure).groupby(CELL[:2], sort=False)
    ]
    described = ["variant", "data", "measure", "layer", "runs", "horizons", "dims"]
    numbers = [column for kind in KINDS for column in columns_of(kind)]
    return pd.DataFrame(rows, columns=[*described, *numbers, "reason"])


def _correlate(runs: pd.DataFrame, measure: str) -> dict[str, Any]:
    """Returns the row of one measure for the runs of one variant on one data set."""
    layer, untrained = runs["layer"].iloc[0], f"untrained/{measure}"
    runs = runs.dropna(subset=untrained)
    values = runs[["score", measure, untrained]].astype(float)
    by_horizon = values.groupby(runs["horizon"])
    means = by_horizon.mean()
    fitted = FITTED_DIMENSION.get(measure)
    dims = sorted(runs[fitted].dropna().unique()) if fitted else []
    row = {"layer": layer, "runs": len(runs), "horizons": len(means)}
    row["dims"] = ", ".join(map(str, dims))
    if runs.empty:
        return row | {"reason": "not measured before training"}

    samples = {
        "over_horizons": (means, len(means)),
        # A partial correlation given the horizon: each horizon after the first uses up one run.
        "within_horizons": (values - by_horizon.transform("mean"), len(runs) - len(means) + 1),
    }
    reasons = []
    for kind, (sample, points) in samples.items():
        if points < LEAST_POINTS:
            reasons.append(f"{kind}: too few points")
        elif (constant := sample.std() <= _ROUNDING * values.abs().max()).any():
            reasons.append(f"{kind}: {constant.idxmax()} does not vary")
        else:
            _, after, before = np.corrcoef(sample.to_numpy().T)[0].tolist()
            row |= with_interval(after, points).as_columns(f"r_{kind}")
            row |= with_interval(before, points).as_columns(f"untrained_r_{kind}")
    return row | {"reason": "; ".join(reasons)}

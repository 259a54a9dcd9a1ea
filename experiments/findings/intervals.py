"""Means and correlations, with intervals that hold together at 95% over a family of tests."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tsrep.reports.significance import errors_needed

_SPEARMAN_VARIANCE = 1.06  # of Fisher's z, in units of Pearson's (Fieller et al. 1957)


class Estimate(NamedTuple):
    """A value on the scale where its error is symmetric, or NaN if the runs are too few."""

    runs: int
    value: float = math.nan
    error: float = math.nan
    freedom: float = math.inf


def mean(values: pd.Series, groups: pd.Series | None = None) -> Estimate:
    """Returns the mean of the groups' means, with its error from the spread within them.

    There is none if a group has no value, since the others would pass for the whole.
    """
    is_whole = groups is None or values.groupby(groups).count().all()
    values = values.dropna()
    grouped = values.groupby(np.zeros(len(values)) if groups is None else groups)
    sizes = grouped.size()
    if (freedom := len(values) - len(sizes)) < 1 or not is_whole:
        return Estimate(len(values))
    variance = ((values - grouped.transform("mean")) ** 2).sum() / freedom
    error = math.sqrt(variance * (1 / sizes).sum()) / len(sizes)
    return Estimate(len(values), grouped.mean().mean(), error, freedom)


def correlation(
    first: pd.Series, second: pd.Series, given: pd.DataFrame, *, ranks: bool
) -> Estimate:
    """Returns Fisher's z of the partial correlation. A column of text in `given` is a category."""
    table = pd.concat(
        [first.to_frame(), second.to_frame(), given], axis=1, ignore_index=True
    ).dropna()
    if ranks:
        table = _ranked(table)
    pair = table.iloc[:, :2].to_numpy(float)
    design = pd.get_dummies(table.iloc[:, 2:].assign(one=1.0)).to_numpy(float)
    weights, _, rank, _ = np.linalg.lstsq(design, pair)
    residuals, freedom = pair - design @ weights, len(table) - 2 - rank
    if freedom < 1 or np.isclose(residuals, 0).all(0).any():
        return Estimate(len(table))
    variance = (_SPEARMAN_VARIANCE if ranks else 1) / freedom
    return Estimate(len(table), np.arctanh(np.corrcoef(residuals.T)[0, 1]), math.sqrt(variance))


def family(
    tests: Mapping[Any, Estimate], names: list[str], scale: Callable[[Any], Any]
) -> pd.DataFrame:
    """Returns a row per test, with Bonferroni's interval. `scale` maps values back for reading."""
    table = pd.DataFrame(tests.values(), pd.MultiIndex.from_tuples(tests, names=names))
    reach = table["error"] * table["freedom"].map(lambda each: errors_needed(len(table), each))
    value = table["value"]
    return table[["runs"]].assign(
        value=scale(value), low=scale(value - reach), high=scale(value + reach)
    )


def _ranked(table: pd.DataFrame) -> pd.DataFrame:
    return table.apply(lambda each: each.rank() if pd.api.types.is_numeric_dtype(each) else each)

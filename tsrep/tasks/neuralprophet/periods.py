"""Finds whether a long step's stamp starts or ends its period, by where the events show."""

from collections.abc import Sequence
from dataclasses import replace
from typing import get_args

import numpy as np
import pandas as pd

from tsrep.data.series import Series
from tsrep.tasks.neuralprophet.calendar import Period, usual_period
from tsrep.tasks.neuralprophet.design import event_features
from tsrep.tasks.neuralprophet.metadata import Term

# In twice the log-likelihood. Chance hardly gives this much, even among a dozen holidays.
_CLEAR_GAIN = 25
_MOST_SERIES = 50


def likeliest_period(training: Sequence[Series], terms: Sequence[Term]) -> Period:
    """Returns the usual period for such stamps, unless another fits the events clearly better."""
    usual, step = usual_period(training[0]), training[0].step
    if not terms or step is None or step.length is None or step.length < pd.Timedelta(days=2):
        return usual
    misfits = {
        period: _misfit(training[:_MOST_SERIES], terms, period) for period in get_args(Period)
    }
    misfits[usual] -= _CLEAR_GAIN
    return min(misfits, key=misfits.__getitem__)


def _misfit(training: Sequence[Series], terms: Sequence[Term], period: Period) -> float:
    """Returns how badly the events explain the jumps from row to row, in which trends are small."""
    jumps, features = [], []
    for series in training:
        flags = [event_features(replace(term, stamps=period), series) for term in terms]
        features.append(np.diff(np.hstack(flags).astype(float), axis=0))
        jumps.append(np.diff(series.values[:, 0]) / series.values[:, 0].std())
    x, y = np.vstack(features), np.concatenate(jumps)
    misses = y - x @ np.linalg.lstsq(x, y)[0]
    return len(y) * float(np.log(np.mean(misses**2) + 1e-12))

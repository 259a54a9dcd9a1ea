"""Calendar features in [−0.5, 0.5], as the forecasting benchmarks define them."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

_FEATURES: dict[str, Callable[[pd.DatetimeIndex], Any]] = {
    "second": lambda times: times.second / 59,
    "minute": lambda times: times.minute / 59,
    "hour": lambda times: times.hour / 23,
    "weekday": lambda times: times.day_of_week / 6,
    "day": lambda times: (times.day - 1) / 30,
    "day_of_year": lambda times: (times.day_of_year - 1) / 365,
    "week": lambda times: (times.isocalendar().week - 1) / 52,
    "month": lambda times: (times.month - 1) / 11,
}

_DAILY = ["weekday", "day", "day_of_year"]
_BELOW_STEP = {
    pd.Timedelta(minutes=1): ["second", "minute", "hour", *_DAILY],
    pd.Timedelta(hours=1): ["minute", "hour", *_DAILY],
    pd.Timedelta(days=1): ["hour", *_DAILY],
    pd.Timedelta(days=7): _DAILY,
    pd.Timedelta(days=28): ["day", "week"],
}


def features_for(step: pd.Timedelta | None) -> list[str]:
    """Returns the names of the calendar features that suit a step of this length."""
    if step is None:
        return []
    return next((list(names) for limit, names in _BELOW_STEP.items() if step < limit), ["month"])


def calendar_features(times: Any, names: Sequence[str]) -> NDArray[np.float64]:
    """Returns the named features of a DatetimeIndex, as (rows, features)."""
    return np.column_stack([np.asarray(_FEATURES[name](times), float) for name in names]) - 0.5

"""The distance from one row of a series to the next."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

_DAY = 86_400
_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_NAMED_LENGTHS = {"week": 7 * _DAY, "day": _DAY, "hour": 3600, "minute": 60}


@dataclass(frozen=True)
class Step:
    """The interval between rows, held as plain values so that a checkpoint can keep it."""

    size: float
    unit: Literal["second", "workday", "month", "number"]
    """The unit of `size`. "number" is for times that are not dates."""
    workdays: str = ""

    @classmethod
    def of(cls, times: "pd.Index[Any]") -> "Step":
        """Infers the usual step between two or more ascending times."""
        if not isinstance(times, pd.DatetimeIndex):
            return cls(_median(np.diff(times)), "number")
        seconds = _seconds_between(times)
        usual, months = _median(seconds), np.diff(_month_numbers(times))
        if usual >= 28 * _DAY and months.min() > 0 and np.ptp(seconds / months) > 0:
            return cls(_median(months), "month")
        days = np.unique(times.day_of_week)
        if round(usual / _DAY, 1) == 1 and len(days) < 7 and seconds.sum() >= 14 * _DAY:
            return cls(1, "workday", " ".join(_WEEKDAYS[day] for day in days))
        return cls(round(usual) if usual >= 10 else usual, "second")  # loggers' clocks jitter

    @property
    def length(self) -> pd.Timedelta | None:
        """The step's duration: approximate for months and workdays, and None for numbers."""
        if self.unit == "number":
            return None
        seconds = {"second": 1, "workday": _DAY, "month": 30 * _DAY}[self.unit]
        return pd.Timedelta(seconds=self.size * seconds)

    def between(self, times: "pd.Index[Any]") -> NDArray[np.float64]:
        """Returns how many steps lie between each time and the next."""
        if not isinstance(times, pd.DatetimeIndex):
            return np.diff(times) / self.size
        if self.unit == "month":
            return np.diff(_month_numbers(times)) / self.size
        if self.unit == "workday":
            days = times.to_numpy().astype("datetime64[D]")
            return np.busday_count(days[:-1], days[1:], weekmask=self.workdays).astype(float)
        return _seconds_between(times) / self.size

    def after(self, times: "pd.Index[Any]", counts: NDArray[np.int64]) -> "pd.Index[Any]":
        """Returns each time moved forward by its count of steps."""
        if not isinstance(times, pd.DatetimeIndex):
            return pd.Index(np.asarray(times) + counts * self.size)
        if self.unit == "second":
            return times + pd.to_timedelta(np.round(counts * self.size * 1e6), unit="us")
        days = times.to_numpy().astype("datetime64[D]")
        if self.unit == "workday":
            later = np.busday_offset(days, counts, roll="backward", weekmask=self.workdays)
        else:
            months = days.astype("datetime64[M]") + counts * int(self.size)
            last_days = (months + 1).astype("datetime64[D]") - 1
            day = np.where(times.is_month_end, 31, times.day)
            later = np.minimum(months.astype("datetime64[D]") + (day - 1), last_days)
        return times + np.where(counts > 0, later - days, 0)

    def __str__(self) -> str:
        size, unit = self.size, str(self.unit)
        if unit == "number":
            return f"{size:g}"
        if unit == "workday":
            return f"1 working day ({self.workdays})"
        for name, seconds in _NAMED_LENGTHS.items():
            if unit == "second" and size % seconds == 0:
                size, unit = size / seconds, name
        return f"{size:g} {unit}{'' if size == 1 else 's'}"


def _median(values: NDArray[Any]) -> float:
    return float(np.quantile(values, 0.5, method="lower"))


def _seconds_between(times: pd.DatetimeIndex) -> NDArray[np.float64]:
    return np.diff(times.to_numpy()) / np.timedelta64(1, "s")


def _month_numbers(times: pd.DatetimeIndex) -> NDArray[np.int64]:
    return np.asarray(12 * times.year + times.month, np.int64)

"""The distance from one row of a series to the next, and the pattern that its times follow."""

from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BeforeValidator

from tsrep.data import patterns
from tsrep.data.patterns import DAY, WEEKDAYS, MonthlyPattern, WeeklyPattern

_NAMED_LENGTHS = {"week": 7 * DAY, "day": DAY, "hour": 3600, "minute": 60}


@dataclass(frozen=True)
class Step:
    """The interval between rows, held as plain values so that a checkpoint can keep it."""

    size: float
    unit: Literal["second", "month", "number"]
    """The unit of `size`. "number" is for times that are not dates."""
    weekly: WeeklyPattern | None = None
    """The steps of a week that have rows, if others have none, as at night or at weekends."""
    monthly: MonthlyPattern | None = None
    """The days of a month that have rows, if they are always the same."""

    @classmethod
    def of(cls, times: "pd.Index[Any]") -> "Step":
        """Infers the usual step between two or more ascending times."""
        if not isinstance(times, pd.DatetimeIndex):
            return cls(_median(np.diff(times)), "number")
        seconds, months = np.diff(patterns.seconds_of(times)), np.diff(patterns.months_of(times))
        usual = _median(seconds)
        monthly = MonthlyPattern.of(times) if usual >= 9 * DAY else None
        if monthly:
            return cls(max(1, _median(months)), "month", monthly=monthly)
        if usual >= 28 * DAY and months.min() > 0 and np.ptp(seconds / months) > 0:
            return cls(_median(months), "month")
        size = round(usual) if usual >= 10 else usual  # loggers' clocks jitter
        # Monday, Wednesday and Friday are days apart, of which only some are open.
        is_some_days = 0.9 * DAY < usual < 6.5 * DAY and np.ptp(seconds) > DAY / 2
        weekly = WeeklyPattern.of(times, DAY if is_some_days else size)
        return cls(DAY if weekly and is_some_days else size, "second", weekly)

    @staticmethod
    def migrated(saved: Any) -> Any:
        """Returns a saved step in today's form. Format 1 had a unit for working days."""
        if not isinstance(saved, dict) or saved["unit"] != "workday":
            return saved
        days = [WEEKDAYS.index(name) for name in saved["workdays"].split()]
        return Step(DAY, "second", WeeklyPattern.open_at(np.array(days)))

    @property
    def length(self) -> pd.Timedelta | None:
        """The step's duration: approximate for months, and None for numbers."""
        if self.unit == "number":
            return None
        month = 30 * DAY / (self.monthly.count if self.monthly else 1)
        return pd.Timedelta(seconds=self.size * (month if self.unit == "month" else 1))

    def without_pattern(self) -> "Step":
        """Returns the step for times that may fall on any day or hour."""
        return replace(self, weekly=None, monthly=None)

    def places(self, times: "pd.Index[Any]") -> NDArray[np.float64]:
        """Returns the times in steps, from any origin. One that is off the pattern is half-way."""
        if not isinstance(times, pd.DatetimeIndex):
            return np.asarray(times, float) / self.size
        if self.monthly:
            return self.monthly.places(times) / self.size
        if self.unit == "month":
            return patterns.months_of(times) / self.size
        if self.weekly:
            return self.weekly.places(times, self.size)
        return np.asarray((times - times.min()) / pd.Timedelta(seconds=1)) / self.size

    def between(self, times: "pd.Index[Any]") -> NDArray[np.float64]:
        """Returns how many steps lie between each time and the next."""
        return np.diff(self.places(times))

    def fits(self, times: "pd.Index[Any]") -> bool:
        """Returns whether nearly all of these times lie on the pattern, if there is one."""
        if not (self.weekly or self.monthly):
            return True
        places = self.places(times) * (self.size if self.monthly else 1)
        return bool((places % 1 == 0).mean() >= patterns.NEARLY_ALL)

    def after(self, times: "pd.Index[Any]", counts: NDArray[np.int64]) -> "pd.Index[Any]":
        """Returns each time moved forward by its count of steps."""
        if not isinstance(times, pd.DatetimeIndex):
            is_whole = times.dtype.kind in "iu" and self.size % 1 == 0
            return pd.Index(
                np.asarray(times) + counts * (int(self.size) if is_whole else self.size)
            )
        if self.unit == "second":
            steps = self.weekly.steps_to(times, self.size, counts) if self.weekly else counts
            return times + pd.to_timedelta(np.round(steps * self.size * 1e6), unit="us")
        days = times.to_numpy().astype("datetime64[D]")
        if self.monthly:
            later = self.monthly.after(times, counts * int(self.size))
        else:
            months = days.astype("datetime64[M]") + counts * int(self.size)
            later = patterns.day_in(months, np.where(times.is_month_end, 31, times.day))
        return times + np.where(counts != 0, later - days, 0)

    def __str__(self) -> str:
        size, unit = self.size, str(self.unit)
        if unit == "number":
            return f"{size:g}"
        for name, seconds in _NAMED_LENGTHS.items():
            if unit == "second" and size % seconds == 0:
                size, unit = size / seconds, name
        text = f"{size:g} {unit}{'' if size == 1 else 's'}"
        if self.weekly:
            return f"{text} ({self.weekly.in_words(self.size)})"
        return f"{text} ({self.monthly})" if self.monthly else text


SavedStep: TypeAlias = Annotated[Step, BeforeValidator(Step.migrated)]
"""A step as a checkpoint of any format holds it."""


def _median(values: NDArray[Any]) -> float:
    return float(np.quantile(values, 0.5, method="lower"))

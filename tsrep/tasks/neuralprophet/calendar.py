"""The days of a country's holidays, and the rows that days fall on."""

import re
from collections.abc import Sequence
from datetime import date
from functools import cache
from typing import Literal, TypeAlias

import holidays
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tsrep.data.series import Series
from tsrep.errors import UsageError

Period: TypeAlias = Literal["calendar", "start", "end"]
"""Whether a stamp stands for its calendar week or month, or the period that it starts or ends."""

_ESTIMATED = re.compile(r"\*? \(\*?estimated\)|, estimated")
_SAME_DAY_WITHIN = 7


@cache
def holiday_dates(place: str, first: int, last: int, *, merged: bool) -> dict[str, list[str]]:
    """Returns each holiday's dates from the first year to the last, by its name.

    `place` is a country's code, or one with its subdivision's, such as US-CA. Where they are
    `merged`, a holiday has all its dates under each name that it has had, estimated ones included.
    """
    country, _, subdivision = place.upper().partition("-")
    if country not in holidays.list_supported_countries():
        raise UsageError(f"model.holidays={place} is not a country's ISO code, such as US or NOR.")
    try:
        # The names identify the coefficients, so they must not follow the machine's language.
        years = range(first, last + 1)
        known = holidays.country_holidays(country, subdivision or None, years, language="en_US")
    except NotImplementedError as error:
        raise UsageError(f"model.holidays={place}: {error}.") from error
    days: dict[str, list[date]] = {}
    for day in sorted(known):
        for name in known.get_list(day):
            days.setdefault(_ESTIMATED.sub("", name) if merged else name, []).append(day)
    if merged:
        days = _with_renamed(days)
    return {name: [day.isoformat() for day in own] for name, own in days.items()}


def _with_renamed(days: dict[str, list[date]]) -> dict[str, list[date]]:
    """Joins a holiday that ends to the one that begins on about its day of the next year."""
    joined = dict(days)
    for new, later in days.items():  # in the order of their first days
        for old, earlier in days.items():
            follows = abs((later[0] - earlier[-1]).days - 365) <= _SAME_DAY_WITHIN
            if (
                follows
                and ("observed" in old) == ("observed" in new)
                and joined[old][-1] < later[0]
            ):
                both = joined[old] + later
                joined |= {
                    name: both for name in days if joined[name] is joined[old] or name == new
                }
                break
    return joined


class Days:
    """The calendar days that each row of a series covers.

    A row covers its local day or, if steps are longer, a `period`.
    """

    def __init__(self, series: Series, period: Period) -> None:
        times, step = series.local_times, series.step
        if not isinstance(times, pd.DatetimeIndex) or step is None or step.length is None:
            raise UsageError("Holidays and an event's dates need a time column of dates.")
        self.years = [times.year.min() - 1, times.year.max() + 1]
        days, length = times.to_numpy().astype("datetime64[D]"), max(1, step.length.days)
        if step.unit == "month" and period == "calendar":
            # A stamp late in its month ends its period, and an early one starts it.
            months = days.astype("datetime64[M]") - np.where(times.day > 20, int(step.size) - 1, 0)
            self._first = months.astype(days.dtype)
            self._stop = (months + int(step.size)).astype(days.dtype)
        elif step.unit == "month":
            moves = np.full(len(times), 1 if period == "start" else -1)
            other = step.after(times, moves).to_numpy().astype(days.dtype)
            self._first, self._stop = (days, other) if period == "start" else (other + 1, days + 1)
        else:
            weekday = times.day_of_week.to_numpy() if length == 7 else 0
            self._first = days - {"calendar": weekday, "start": 0, "end": length - 1}[period]
            self._stop = self._first + length

    def flags(self, dates: Sequence[str], offset: int) -> NDArray[np.bool_]:
        """Returns which rows cover a day that lies `offset` days after one of these dates."""
        days = np.sort(np.array(dates, "datetime64[D]")) + offset
        return days.searchsorted(self._first) < days.searchsorted(self._stop)


def usual_period(series: Series) -> Period:
    """Returns what such stamps most often stand for. A week starts on Monday, and else ends."""
    step, times = series.step, series.local_times
    if not isinstance(times, pd.DatetimeIndex) or step is None:
        return "calendar"
    if step.unit == "month":
        several_a_month = step.monthly and step.monthly.count > 1
        return ("start" if times.day.min() == 1 else "end") if several_a_month else "calendar"
    return "end" if step.size % (7 * 86_400) == 0 and times[0].day_of_week else "start"

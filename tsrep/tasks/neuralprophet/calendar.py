"""The days of a country's holidays, and the rows that days fall on."""

from collections.abc import Iterable, Sequence

import holidays
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tsrep.data.series import Series
from tsrep.errors import UsageError


def holiday_dates(place: str, years: Iterable[int]) -> dict[str, list[str]]:
    """Returns each holiday's dates in these years, by its name.

    `place` is a country's code, or one with its subdivision's, such as US-CA.
    """
    country, _, subdivision = place.upper().partition("-")
    if country not in holidays.list_supported_countries():
        raise UsageError(f"model.holidays={place} is not a country's ISO code, such as US or NOR.")
    try:
        # The names identify the coefficients, so they must not follow the machine's language.
        known = holidays.country_holidays(country, subdivision or None, years, language="en_US")
    except NotImplementedError as error:
        raise UsageError(f"model.holidays={place}: {error}.") from error
    dates: dict[str, list[str]] = {}
    for day in sorted(known):
        for name in known.get_list(day):
            dates.setdefault(name, []).append(day.isoformat())
    return dates


class Days:
    """The calendar days that each row of a series covers.

    A row covers its local day or, if steps are longer, its week or its months.
    """

    def __init__(self, series: Series) -> None:
        times, step = series.local_times, series.step
        if not isinstance(times, pd.DatetimeIndex) or step is None or step.length is None:
            raise UsageError("Holidays and an event's dates need a time column of dates.")
        self.years = range(times.year.min() - 1, times.year.max() + 2)
        days, length = times.to_numpy().astype("datetime64[D]"), max(1, step.length.days)
        if step.unit == "month":
            # A stamp late in its month ends its period, and an early one starts it.
            months = days.astype("datetime64[M]") - np.where(times.day > 20, int(step.size) - 1, 0)
            self._first = months.astype(days.dtype)
            self._stop = (months + int(step.size)).astype(days.dtype)
        else:
            self._first = days - times.day_of_week.to_numpy() if length == 7 else days
            self._stop = self._first + length

    def flags(self, dates: Sequence[str], offset: int) -> NDArray[np.bool_]:
        """Returns which rows cover a day that lies `offset` days after one of these dates."""
        days = np.sort(np.array(dates, "datetime64[D]")) + offset
        return days.searchsorted(self._first) < days.searchsorted(self._stop)

"""The days of a country's holidays, and the rows that days fall on."""

from collections.abc import Iterable, Sequence

import holidays
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tsrep.data.series import Series
from tsrep.errors import UsageError


def holiday_dates(place: str, years: Iterable[int]) -> dict[str, list[str]]:
    """By name. `place` is a country's code, or one with its subdivision's, such as US-CA."""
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
    """A row covers its local day, or all the days of a step that is longer."""

    def __init__(self, series: Series) -> None:
        times, step = series.times, series.step
        if not isinstance(times, pd.DatetimeIndex) or step is None or step.length is None:
            raise UsageError("Holidays and an event's dates need a time column of dates.")
        local = times.tz_localize("UTC").tz_convert(series.zone) if series.zone else times
        self._first = local.tz_localize(None).to_numpy().astype("datetime64[D]")
        self._stop = self._first + 1
        if step.length >= pd.Timedelta(days=2):
            self._stop = (
                step.after(times, np.ones(len(times), np.int64)).to_numpy().astype("datetime64[D]")
            )
        self.years = range(local.year.min() - 1, local.year.max() + 2)

    def flags(self, dates: Sequence[str], offset: int) -> NDArray[np.bool_]:
        days = np.sort(np.array(dates, "datetime64[D]")) + offset
        return days.searchsorted(self._first) < days.searchsorted(self._stop)

"""The times that a series' rows fall on: some steps of each week, or some days of each month."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

DAY = 86_400
WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
NEARLY_ALL = 0.95

_A_MONDAY = np.datetime64("1970-01-05")
_JITTER = 0.26  # a little over a quarter, so that no stamp at a quarter to lies on the border
_MOST_DAYS_A_MONTH = 3
_LEAST_MONTHS = 4
_RULES = {"BMS": "first working day", "BME": "last working day"}
_RULES |= {
    f"WOM-{number}{day.upper()}": f"{place} {day}"
    for number, place in enumerate(("first", "second", "third", "fourth"), start=1)
    for day in WEEKDAYS
}


@dataclass(frozen=True)
class WeeklyPattern:
    """Opening hours, working days or certain weekdays."""

    runs: list[tuple[int, int]]
    """The first and the last step of each open stretch, counted from Monday's midnight."""

    @classmethod
    def open_at(cls, steps: NDArray[np.int64]) -> Self:
        """Returns the pattern in which these ascending steps of the week are open."""
        runs = np.split(steps, np.flatnonzero(np.diff(steps) > 1) + 1)
        return cls([(int(run[0]), int(run[-1])) for run in runs])

    @classmethod
    def of(cls, times: pd.DatetimeIndex, size: float) -> Self | None:
        """Returns the pattern of ascending times, or None if they miss steps only by chance."""
        if size < 1 or DAY % size:
            return None
        steps, per_day = _steps(times, size), int(DAY // size)
        is_open = np.ones((7, per_day), bool)
        is_open &= _open_steps(steps, per_day, np.ones(per_day, bool))
        days = np.unique(steps // per_day)
        is_open &= _open_steps(days, 7, np.ones(7, bool))[:, None]
        is_open = _open_steps(steps, 7 * per_day, is_open.ravel())  # such as a short Saturday
        return None if is_open.all() else cls.open_at(np.flatnonzero(is_open))

    def places(self, times: pd.DatetimeIndex, size: float) -> NDArray[np.float64]:
        """Returns the number of open steps before each time, less a half if its own is closed."""
        weeks, within = np.divmod(_steps(times, size), int(7 * DAY // size))
        opens = self._opens()
        return weeks * len(opens) + opens.searchsorted(within) - ~np.isin(within, opens) / 2

    def steps_to(
        self, times: pd.DatetimeIndex, size: float, counts: NDArray[np.int64]
    ) -> NDArray[np.int64]:
        """Returns how many steps, open or not, lead from each time past `counts` open ones."""
        opens = self._opens()
        weeks, within = np.divmod(
            np.floor(self.places(times, size)).astype(int) + counts, len(opens)
        )
        later = weeks * int(7 * DAY // size) + opens[within]
        return np.where(counts > 0, later - _steps(times, size), 0)

    def in_words(self, size: float) -> str:
        """Returns the open weekdays and, for steps within a day, how many a day has at most."""
        days, counts = np.unique(self._opens() * int(size) // DAY, return_counts=True)
        names = " ".join(WEEKDAYS[day] for day in days)
        return names if size == DAY else f"{counts.max():,} a day, {names}"

    def _opens(self) -> NDArray[np.int64]:
        return np.concatenate([np.arange(first, last + 1) for first, last in self.runs])


@dataclass(frozen=True)
class MonthlyPattern:
    """Fixed days of the month, or one that a rule names."""

    days: list[int]
    """A month that is too short for a day has its last instead."""
    rule: str = ""
    """A frequency of pandas, in place of `days`."""

    @classmethod
    def of(cls, times: pd.DatetimeIndex) -> Self | None:
        """Returns the pattern that nearly all of the times lie on, if there is one."""
        if (months := len(np.unique(months_of(times)))) < _LEAST_MONTHS:
            return None
        count = min(round(len(times) / months), _MOST_DAYS_A_MONTH)
        with_ends = np.where(times.is_month_end, 31, times.day)
        commonest = (np.bincount(days).argsort()[-count:] for days in (with_ends, times.day))
        likely = [cls(sorted(days.tolist())) for days in commonest]
        ordinal = f"WOM-{(times[0].day + 6) // 7}{WEEKDAYS[times[0].day_of_week].upper()}"
        likely += [cls([], rule) for rule in ("BMS", "BME", ordinal) if rule in _RULES]
        shares = [(each.places(times) % 1 == 0).mean() for each in likely]
        return likely[int(np.argmax(shares))] if max(shares) >= NEARLY_ALL else None

    @property
    def count(self) -> int:
        """The rows in a month."""
        return len(self.days) or 1

    def places(self, times: pd.DatetimeIndex) -> NDArray[np.float64]:
        """Returns the times in steps of the pattern, from the year 1970."""
        first, grid = self._grid(times, 0)
        days = times.to_numpy().astype("datetime64[D]")
        return first + np.interp(days.astype(float), grid.astype(float), np.arange(len(grid)))

    def after(self, times: pd.DatetimeIndex, counts: NDArray[np.int64]) -> NDArray[Any]:
        """Returns the days that lie `counts` steps after the times."""
        first, grid = self._grid(times, int(abs(counts).max(initial=0)))
        return grid[np.floor(self.places(times) + _JITTER).astype(int) - first + counts]

    def _grid(self, times: pd.DatetimeIndex, ahead: int) -> tuple[int, NDArray[Any]]:
        """Returns the pattern's days around the times, and the place of the first."""
        numbers = months_of(times)
        months = np.arange(numbers.min() - ahead - 1, numbers.max() + ahead + 2).astype(
            "datetime64[M]"
        )
        if self.rule:
            days = pd.date_range(months[0], periods=len(months), freq=self.rule).to_numpy()
        else:
            days = day_in(months[:, None], np.array(self.days)).ravel()
        return int(numbers.min() - ahead - 1) * self.count, days.astype("datetime64[D]")

    def __str__(self) -> str:
        days = ("last" if day == 31 else str(day) for day in self.days)
        return _RULES[self.rule] if self.rule else f"day {' and '.join(days)}"


def seconds_of(times: pd.DatetimeIndex) -> NDArray[np.float64]:
    """Returns the seconds since the first of the times."""
    return np.asarray((times - times[0]) / pd.Timedelta(seconds=1))


def months_of(times: pd.DatetimeIndex) -> NDArray[np.int64]:
    """Returns the months since January 1970."""
    return times.to_numpy().astype("datetime64[M]").astype(np.int64)


def day_in(months: NDArray[Any], days: NDArray[Any]) -> NDArray[Any]:
    """Returns the date of this day in each month, or the month's last if it is too short."""
    last = (months + 1).astype("datetime64[D]") - 1
    return np.minimum(months.astype("datetime64[D]") + (days - 1), last)


def _steps(times: pd.DatetimeIndex, size: float) -> NDArray[np.int64]:
    """Returns the number of each time's step, from a Monday's midnight."""
    seconds = (times.to_numpy() - _A_MONDAY) / np.timedelta64(1, "s")
    return np.floor(seconds / size + (_JITTER if size < DAY else 0)).astype(np.int64)


def _open_steps(
    steps: NDArray[np.int64], period: int, known: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    """Returns which steps of a period are open, of those `known` to be so far.

    One is closed if it has no more than a stray row, and holes at random would not explain that.
    """
    seen = np.bincount(steps % period, minlength=period)
    phases = np.arange(period)
    chances = (steps[-1] - phases) // period - (steps[0] - 1 - phases) // period
    if chances.min() < 2:
        return known
    rates = seen / chances
    is_closed = known & (seen <= 1) & (rates <= 0.1 * np.quantile(rates[seen > 0], 0.9))
    is_open = known & ~is_closed
    missed = 1 - min(1, seen[is_open].sum() / max(1, chances[is_open].sum()))
    by_chance = (missed**chances)[known].sum()
    return is_open if is_closed.sum() > 10 * by_chance else known

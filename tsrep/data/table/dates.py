"""Reads a column of text as dates, and refuses those that could be read in two ways."""

import re
import warnings
from datetime import tzinfo
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.tseries.api import guess_datetime_format

from tsrep.data import notes
from tsrep.data.table.numbers import Texts, is_number
from tsrep.data.table.options import NONE, TableOptions
from tsrep.errors import UsageError

Owners: TypeAlias = NDArray[np.int64]
"""The number of each row's series."""

_CLOCK = r"(?i)\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]m)?|\d\d\.\d\d\.00"
_OFFSET = r"(:\d\d(?:\.\d+)?) ?(?:Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)$"
_DAY_AND_MONTH = r"^(?:[A-Za-z]+,? )?(\d{1,2})[./-](\d{1,2})[./-]\d"
_END_OF_DAY = r"([ T])24:00(?::00)?\b"
_WEEK = r"(\d{4})[ -]?W(\d\d?)"
# How statistics offices write months and quarters, and how the parser does.
_PERIODS = {r"^(\d{4})[ -]?M(\d\d?)$": r"\1-\2"} | {
    spelling: rf"\1-{3 * quarter - 2:02}"
    for quarter in range(1, 5)
    for spelling in (rf"^(\d{{4}})[ /-]?Q{quarter}$", rf"^Q{quarter}[ /-]?(\d{{4}})$")
}
_KNOWN_DATE = pd.Timestamp("2023-04-05 07:43:29", tz="UTC")
_SAMPLE_ROWS = 200
_MAX_UNREAD_SHARE = 0.1


class Times(NamedTuple):
    """Each row's time, and the columns that it was read from."""

    values: "pd.Series[Any]"
    """Timestamps without a zone, or plain numbers; missing where a row has none."""
    columns: list[str]
    zone: tzinfo | None = None
    """The file's zone, if `values` were converted from it to UTC."""
    wall: "pd.Series[Any] | None" = None
    """What the local clock showed, if there is a zone."""


def is_date(cells: Texts) -> "pd.Series[bool]":
    """Returns which cells can be read as a date."""
    # The parser would put a bare time of day on today's date.
    cells = cells.str.replace(_END_OF_DAY, r"\g<1>00:00", regex=True)
    likely = cells.str.contains(r"\d.*\d") & ~is_number(cells) & ~cells.str.fullmatch(_CLOCK)
    return parsed(cells.where(likely)).notna()


def repeat(values: "pd.Series[Any]", owners: Owners) -> bool:
    """Returns whether many values repeat within a series; across series they do anyway."""
    return bool(pd.DataFrame({"value": values, "owner": owners}).duplicated().mean() >= 0.4)


def read_dates(table: pd.DataFrame, name: str, options: TableOptions, owners: Owners) -> Times:
    """Reads the dates in one column, with the times of day in another if they need them."""
    cells, columns = table[name].astype("str"), [name]
    sample: pd.DataFrame = table.iloc[:_SAMPLE_ROWS, :_SAMPLE_ROWS].select_dtypes("str")
    clocks = [other for other in sample if sample[other].str.fullmatch(_CLOCK).mean() > 0.5]
    if name in clocks and options.time_format is None:
        raise UsageError(
            f"{name!r} holds times of day without a date.\nSet data.time_format, such as "
            f"'%H:%M:%S', if they lie within one day, or else data.time_column={NONE}."
        )
    # Beside dates that do not repeat, a time of day is something else, such as the sunrise.
    if clocks and not cells.str.contains(":").any() and repeat(cells, owners):
        clock = table[clocks[0]].str.replace(r"^(\d+)\.(\d+)\.", r"\1:\2:", regex=True)
        cells, columns = cells + " " + clock, [name, str(clocks[0])]
    cells = cells.where(cells.str.contains(r"\d"))
    # The parser takes GMT+1 for an hour behind, as POSIX does and nobody else.
    cells = cells.str.replace(r"(?:GMT|UTC)([+-])", r"\1", regex=True)

    next_day = pd.to_timedelta(cells.str.count(_END_OF_DAY), unit="D")
    cells = cells.str.replace(_END_OF_DAY, lambda hour: hour[0].replace("24", "00"), regex=True)

    day_first = options.time_format is None and _day_first(cells, options.day_first)
    values = parsed(cells, options.time_format, day_first) + next_day
    _check_dates(cells, values, options, owners)
    zoned = cells[values.notna()].str.count(_OFFSET) > 0
    if not zoned.any():
        return Times(values.dt.tz_convert(None), columns)
    if not zoned.all():
        rows = notes.rows(zoned.index[~zoned])
        raise UsageError(f"{name!r} has time zones, but not in {rows}. Give every row one.")

    wall_cells = cells.str.replace(_OFFSET, r"\1", regex=True)
    wall_format = re.sub(" ?(%z|%Z|Z$)", "", options.time_format or "")
    wall = parsed(wall_cells, wall_format, day_first).dt.tz_convert(None)
    if are_daily(values):  # local midnights are a day apart even when the clocks change
        return Times(wall, columns)
    latest = pd.to_datetime(cells[values.idxmax()], format=options.time_format or "mixed")
    return Times(values.dt.tz_convert(None), columns, latest.tzinfo, wall + next_day)


def parsed(cells: Texts, form: str | None = None, day_first: bool = False) -> "pd.Series[Any]":
    """Returns the cells as times in UTC, with NaT for those that cannot be read."""
    if not form:
        if cells.str.fullmatch(_WEEK).mean() > 0.5:
            return parsed(cells.str.replace(_WEEK, r"\1-\2-1", regex=True), "%G-%V-%u")
        if cells.str.contains(r"\dM|Q").any():
            for spelling, plain in _PERIODS.items():
                cells = cells.str.replace(spelling, plain, regex=True)
        # With the day first, the parser would also swap the day and the month of an ISO date.
        if day_first and (is_iso := cells.str.match(r"\d{4}\D")).any():
            return parsed(cells.where(is_iso)).fillna(parsed(cells.mask(is_iso), None, True))
    # Each date is parsed once, however many series have it.
    places, distinct = cells.factorize(use_na_sentinel=False)
    parse: Any = partial(pd.to_datetime, distinct, dayfirst=day_first, utc=True, errors="coerce")
    with warnings.catch_warnings(action="ignore"):  # on spellings that it reads all the same
        try:
            likely = None if form else _likely_format(cells, day_first)
            dates = parse(format=form or likely or "mixed")
            if likely and (dates.isna() & pd.notna(distinct)).any():
                dates = parse(format="mixed")
        except (ValueError, re.error) as error:
            raise UsageError(f"Bad data.time_format: {error}") from error
    return pd.Series(dates.as_unit("us" if dates.unit == "s" else dates.unit)[places], cells.index)


def _likely_format(cells: Texts, day_first: bool) -> str | None:
    """Returns the first date's format, which parses many times faster than "mixed", if it has one.

    pandas may take the hour for the day where they are equal, so it is tried on a known date.
    """
    form = guess_datetime_format(next(iter(cells.dropna()[:1]), ""), dayfirst=day_first)
    if form is None:
        return None
    read = partial(pd.to_datetime, _KNOWN_DATE.strftime(form), utc=True, errors="coerce")
    return form if read(format=form) == read(format="mixed", dayfirst=day_first) else None


def _day_first(cells: Texts, given: bool | None) -> bool:
    """Decides for the whole column whether the day comes first, as a number above 12 shows.

    The parser would decide that row by row.
    """
    both = cells[cells.str.count(_DAY_AND_MONTH) > 0].str.extract(_DAY_AND_MONTH).astype(int)
    if both.empty:
        return False
    shown = {True: both.index[both[0] > 12], False: both.index[both[1] > 12]}  # by day first
    possible = [first for first in (True, False) if shown[not first].empty]
    if given is not None and given not in possible:
        row = shown[not given][0]
        raise UsageError(f"{cells[row]!r} in row {row} contradicts data.day_first={given}.")
    if not possible:
        raise UsageError(
            f"{cells.name!r} has the day first in row {shown[True][0]} and the month first in row "
            f"{shown[False][0]}. Write all dates alike, or set data.time_format."
        )
    if given is None and len(possible) == 2 and len(unclear := both.index[both[0] != both[1]]):
        raise UsageError(
            f"{cells[unclear[0]]!r} in row {unclear[0]} may have the day or the month first.\n"
            "Set data.day_first=true or data.day_first=false."
        )
    return possible[0] if given is None else given


def _check_dates(
    cells: Texts, values: "pd.Series[Any]", options: TableOptions, owners: Owners
) -> None:
    advice = (
        "Set data.time_format to its strptime form, such as '%y/%m/%d', or "
        f"data.time_column={NONE} to take the rows as consecutive steps."
    )
    unread = cells[cells.notna() & (values.isna() | (values.dt.year < 1000))]
    if len(unread) > _MAX_UNREAD_SHARE * len(cells) or values.isna().all():
        example = f", such as {unread.iloc[0]!r} in row {unread.index[0]}" if len(unread) else ""
        raise UsageError(f"The time column has cells that are not dates{example}.\n{advice}")
    # With two digits, the century and the year's place are guesses. A wrong one breaks the order.
    days = values.dropna().dt.normalize()
    changes = days.groupby(owners[values.notna()]).diff().dropna() / pd.Timedelta(days=1)
    ordered = (changes >= 0).all() or (changes <= 0).all()
    yearly = days.dt.year.nunique() == days.nunique() > 2  # or the day was taken for the year
    short = options.time_format is None and not cells.str.contains(r"\d{4}").any()
    if short and (yearly or not ordered):
        raise UsageError(f"Dates such as {cells.dropna().iloc[0]!r} have no clear year.\n{advice}")


def are_daily(values: "pd.Series[Any]") -> bool:
    """Returns whether the times are usually a day or more apart."""
    return bool(values.drop_duplicates().sort_values().diff().median() >= pd.Timedelta(hours=23))

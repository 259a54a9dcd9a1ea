"""Finds a table's time column, and reads it."""

import re
import warnings
from datetime import tzinfo
from typing import Any, NamedTuple, TypeAlias

import pandas as pd

from tsrep.data import notes
from tsrep.data.table.numbers import Texts, is_missing, is_number, read_numbers
from tsrep.data.table.options import NO_TIME, TableOptions
from tsrep.errors import UsageError, unknown

_TIME_NAME = re.compile(
    r"(unix|epoch|elapsed)?[ _]?(date|time|date[ _]?time|time[ _]?stamp|datum|zeit|ds|ts)"
    r"([ _]*[(\[]?(utc|s|ms|idx)[)\]]?)?|unix|epoch|step|year|(?-i:t)",
    re.IGNORECASE,
)
_CLOCK = r"(?i)\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]m)?|\d\d\.\d\d\.00"
_OFFSET = r"(:\d\d(?:\.\d+)?) ?(?:Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)$"
_DAY_AND_MONTH = r"^(?:[A-Za-z]+,? )?(\d{1,2})[./-](\d{1,2})[./-]\d"
_TIME_WORD = re.compile(r"(?i)time|date|stamp|epoch|millis|yyyy|^$")
_PARTS = {part: part for part in ("year", "month", "day", "hour", "minute", "second")}
_PARTS |= {"yr": "year", "yyyy": "year", "mo": "month", "mnth": "month", "dy": "day", "hr": "hour"}
Ids: TypeAlias = "pd.Series[str] | None"
"""Each row's series, if a table holds several."""

_END_OF_DAY = r"([ T])24:00(?::00)?\b"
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


def is_time_name(name: str) -> bool:
    """Returns whether this is a usual name for a time column, such as "date" or "timestamp"."""
    return bool(_TIME_NAME.fullmatch(name))


def is_calendar_part(name: str) -> bool:
    """Returns whether this names a part of a date, such as "year" or "hr"."""
    return name.lower() in _PARTS


def looks_like_time(numbers: "pd.Series[float]") -> bool:
    """Returns whether a numeric column is named like a time and mostly runs one way.

    A channel may be called "t" or "response time" too, but it goes up and down.
    """
    name, change = str(numbers.name), numbers.dropna().diff()[1:]
    named = is_time_name(name) or bool(_TIME_WORD.search(name))
    return named and max((change > 0).mean(), (change < 0).mean()) > 0.9


def is_date(cells: Texts) -> "pd.Series[bool]":
    """Returns which cells can be read as a date."""
    # The parser would put a bare time of day on today's date.
    cells = cells.str.replace(_END_OF_DAY, r"\g<1>00:00", regex=True)
    likely = cells.str.contains(r"\d.*\d") & ~is_number(cells) & ~cells.str.fullmatch(_CLOCK)
    return _parsed(cells.where(likely)).notna()


def read_times(
    table: pd.DataFrame,
    options: TableOptions,
    delimiter: str | None,
    found: list[str],
    ids: Ids = None,
) -> Times | None:
    """Reads the given or the likeliest time column, or returns None if there is none."""
    name = options.time_column
    if name == NO_TIME:
        return None
    if name is not None and name not in table:
        raise unknown("time column", name, [*table.columns, NO_TIME])
    if name is None:
        name = _likeliest(table, options)
        if name is None or is_calendar_part(name):
            if times := _from_parts(table):
                return times
            if name is None:
                return None

    column = table[name]
    if column.dtype.kind == "M":
        zone = column.dt.tz
        if zone is None or _daily(column):
            return Times(column.dt.tz_localize(None), [name])
        return Times(column.dt.tz_convert(None), [name], zone, column.dt.tz_localize(None))
    if options.time_format is None and _mostly_numbers(column):
        numbers = read_numbers(table[[name]], options.decimal, delimiter)[name]
        return _with_hours(Times(_from_numbers(numbers, found), [name]), table, ids)
    return _with_hours(_from_text(table, name, options, ids), table, ids)


def _repeat(values: "pd.Series[Any]", ids: Ids) -> bool:
    """Returns whether many values repeat within a series; across series they do anyway."""
    return bool(pd.DataFrame({"value": values, "id": ids}).duplicated().mean() >= 0.4)


def _with_hours(times: Times, table: pd.DataFrame, ids: Ids) -> Times:
    """Adds a column of hours to dates that repeat."""
    hours = [name for name in table.columns if _PARTS.get(name.lower()) == "hour"]
    values = times.values
    if not hours or values.dtype.kind != "M" or not _repeat(values, ids):
        return times
    later = pd.to_timedelta(pd.to_numeric(table[hours[0]], errors="coerce"), unit="h")
    return Times(values + later, [*times.columns, hours[0]], times.zone)


def _likeliest(table: pd.DataFrame, options: TableOptions) -> str | None:
    """Returns the column of dates that varies most, or else one that looks like a time."""
    sample = _sample(table)
    dated = [
        name
        for name in table.columns
        if table[name].dtype.kind == "M"
        or (not _mostly_numbers(sample[name]) and is_date(sample[name]).mean() > 0.5)
    ]
    if dated:
        return max(dated, key=lambda name: (table[name].nunique(), is_time_name(name)))
    for name in sorted(filter(None, table.columns), key=is_time_name, reverse=True):
        cells = sample[name].astype("str")
        if is_time_name(name) and (options.time_format or not _mostly_numbers(cells)):
            return name  # to be refused if unreadable, rather than silently ignored
        if looks_like_time(pd.to_numeric(cells.str.replace(",", "."), errors="coerce")):
            return name
    return None


def _sample(table: pd.DataFrame) -> pd.DataFrame:
    return table[:: 1 + len(table) // _SAMPLE_ROWS]


def _mostly_numbers(column: "pd.Series[Any]") -> bool:
    if column.dtype.kind in "iuf":
        return True
    head = column[:_SAMPLE_ROWS]
    return bool(2 * is_number(head).sum() > (~is_missing(head)).sum())


def _from_parts(table: pd.DataFrame) -> Times | None:
    parts = {name: _PARTS[name.lower()] for name in filter(is_calendar_part, table.columns)}
    kinds = list(parts.values())
    if not {"year", "month"} <= set(kinds) or len(set(kinds)) < len(kinds):
        return None
    numbers = table[list(parts)].rename(columns=parts).apply(pd.to_numeric, errors="coerce")
    values = pd.to_datetime(numbers.assign(day=numbers.get("day", 1)), errors="coerce")
    return Times(values, list(parts)) if values.notna().mean() > 0.5 else None


def _from_numbers(numbers: "pd.Series[float]", found: list[str]) -> "pd.Series[Any]":
    """Converts numbers in the range of a usual date encoding to dates, and leaves any others."""
    low, high, name = numbers.min(), numbers.max(), str(numbers.name)
    for digits, form in ((6, "%Y%m"), (8, "%Y%m%d"), (10, "%Y%m%d%H"), (12, "%Y%m%d%H%M")):
        if 18 * 10 ** (digits - 2) <= low <= high < 22 * 10 ** (digits - 2):
            dates = pd.to_datetime(numbers.map("{:.0f}".format), format=form, errors="coerce")
            if dates.count() == numbers.count():
                return dates
    for unit, scale in (("s", 1), ("ms", 1e3), ("us", 1e6), ("ns", 1e9)):
        if 1e8 * scale <= low <= high < 1e10 * scale:
            found.append(f"{name!r} is read as Unix time in {unit}.")
            return pd.to_datetime((numbers * (1e6 / scale)).round(), unit="us")
    if re.search("(?i)dat(e|um)", name) and 10_000 <= low <= high < 80_000:
        found.append(f"{name!r} is read as a spreadsheet's days since 1899-12-30.")
        return pd.to_datetime(numbers, unit="D", origin="1899-12-30").dt.round("s")
    return numbers


def _from_text(table: pd.DataFrame, name: str, options: TableOptions, ids: Ids) -> Times:
    cells, columns = table[name].astype("str"), [name]
    sample: pd.DataFrame = _sample(table).select_dtypes("str")
    clocks = [other for other in sample if sample[other].str.fullmatch(_CLOCK).mean() > 0.5]
    if name in clocks and options.time_format is None:
        raise UsageError(
            f"{name!r} holds times of day without a date.\nSet data.time_format, such as "
            f"'%H:%M:%S', if they lie within one day, or else data.time_column={NO_TIME}."
        )
    # Beside dates that do not repeat, a time of day is something else, such as the sunrise.
    if clocks and not cells.str.contains(":").any() and _repeat(cells, ids):
        clock = table[clocks[0]].str.replace(r"^(\d+)\.(\d+)\.", r"\1:\2:", regex=True)
        cells, columns = cells + " " + clock, [name, str(clocks[0])]
    cells = cells.where(cells.str.contains(r"\d"))
    # The parser takes GMT+1 for an hour behind, as POSIX does and nobody else.
    cells = cells.str.replace(r"(?:GMT|UTC)([+-])", r"\1", regex=True)

    next_day = pd.to_timedelta(cells.str.count(_END_OF_DAY), unit="D")
    cells = cells.str.replace(_END_OF_DAY, lambda hour: hour[0].replace("24", "00"), regex=True)

    day_first = options.time_format is None and _day_first(cells, options.day_first)
    values = _parsed(cells, options.time_format, day_first) + next_day
    _check_dates(cells, values, options)
    zoned = cells[values.notna()].str.count(_OFFSET) > 0
    if not zoned.any():
        return Times(values.dt.tz_convert(None), columns)
    if not zoned.all():
        rows = notes.rows(zoned.index[~zoned])
        raise UsageError(f"{name!r} has time zones, but not in {rows}. Give every row one.")

    wall_cells = cells.str.replace(_OFFSET, r"\1", regex=True)
    wall_format = re.sub(" ?(%z|%Z|Z$)", "", options.time_format or "")
    wall = _parsed(wall_cells, wall_format, day_first).dt.tz_convert(None)
    if _daily(values):  # local midnights are a day apart even when the clocks change
        return Times(wall, columns)
    latest = pd.to_datetime(cells[values.idxmax()], format=options.time_format or "mixed")
    return Times(values.dt.tz_convert(None), columns, latest.tzinfo, wall + next_day)


def _parsed(cells: Texts, form: str | None = None, day_first: bool = False) -> "pd.Series[Any]":
    with warnings.catch_warnings(action="ignore"):  # on spellings that it reads all the same
        try:
            return pd.to_datetime(
                cells, format=form or "mixed", dayfirst=day_first, utc=True, errors="coerce"
            )
        except (ValueError, re.error) as error:
            raise UsageError(f"Bad data.time_format: {error}") from error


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


def _check_dates(cells: Texts, values: "pd.Series[Any]", options: TableOptions) -> None:
    advice = (
        "Set data.time_format to its strptime form, such as '%y/%m/%d', or "
        f"data.time_column={NO_TIME} to take the rows as consecutive steps."
    )
    unread = cells[cells.notna() & (values.isna() | (values.dt.year < 1000))]
    if len(unread) > _MAX_UNREAD_SHARE * len(cells) or values.isna().all():
        example = f", such as {unread.iloc[0]!r} in row {unread.index[0]}" if len(unread) else ""
        raise UsageError(f"The time column has cells that are not dates{example}.\n{advice}")
    # With two digits, the century and the year's place are guesses. A wrong one breaks the order.
    days = values.dropna().dt.normalize()
    ordered = days.is_monotonic_increasing or days.is_monotonic_decreasing
    yearly = days.dt.year.nunique() == days.nunique() > 2  # or the day was taken for the year
    short = options.time_format is None and not cells.str.contains(r"\d{4}").any()
    if short and (yearly or not ordered):
        raise UsageError(f"Dates such as {cells.dropna().iloc[0]!r} have no clear year.\n{advice}")


def _daily(values: "pd.Series[Any]") -> bool:
    """Returns whether the times are usually a day or more apart."""
    return bool(values.drop_duplicates().sort_values().diff().median() >= pd.Timedelta(hours=23))

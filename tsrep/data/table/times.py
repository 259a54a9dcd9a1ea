"""Finds a table's time column by its values, and reads it."""

import re
from collections.abc import Collection
from typing import Any

import pandas as pd

from tsrep.data.table.cells import Cells
from tsrep.data.table.dates import Owners, Times, are_daily, is_date, parsed, read_dates, repeat
from tsrep.data.table.names import CALENDAR_PARTS, is_index_name, is_time_name
from tsrep.data.table.numbers import is_missing, is_number, read_numbers
from tsrep.data.table.options import NONE, PLAIN_NUMBERS, TableOptions
from tsrep.data.table.order import Changes, is_shuffled_grid
from tsrep.errors import UsageError, unknown

_SAMPLE_ROWS = 200
_ORDERED = 0.9
_OF_DAYS = re.compile(r"(?i)dat(e|um)|^(ds|dt|day)$")


def read_times(
    cells: Cells, options: TableOptions, owners: Owners, others: Collection[str], found: list[str]
) -> Times | None:
    """Reads the given or the likeliest time column, or returns None if there is none.

    The `others` are known to be something else.
    """
    table, name = cells.table, options.time_column
    if name == NONE:
        return None
    if name is not None and name not in table:
        raise unknown("time column", name, [*table.columns, NONE])
    if name is None:
        free = table.drop(columns=list(others)) if others else table
        text, numbers = _text_and_numbers(free, options)
        dated, plain = _candidates(text, numbers, options, owners)
        if not dated and options.time_format is None and (times := _from_parts(free)):
            return times
        is_alone = table.shape[1] == 1
        # One that is named as a time is refused if it is unreadable, and not silently ignored.
        is_told = options.time_format not in (None, PLAIN_NUMBERS)
        unread = filter(is_time_name, free.columns if is_told else text.columns)
        best = sorted(dated, key=lambda name: _rank(name, dated[name], owners), reverse=True)
        name = next(iter([*best, *unread, *plain]), None)
        if name is None or (is_alone and not is_time_name(name)):
            if not is_alone:
                _ask_about_order(text, numbers, owners)
            return None

    column = table[name]
    if column.dtype.kind == "M":
        zone = column.dt.tz
        if zone is None and repeat(column, owners) and (column == column.dt.normalize()).all():
            as_text = table.assign(
                **{name: column.dt.strftime("%Y-%m-%d")}
            )  # its clock may be apart
            return _with_hours(read_dates(as_text, name, TableOptions(), owners), table, owners)
        if zone is None or are_daily(column):
            return _with_hours(Times(column.dt.tz_localize(None), [name]), table, owners)
        return Times(column.dt.tz_convert(None), [name], zone, column.dt.tz_localize(None))
    if options.time_format in (None, PLAIN_NUMBERS) and _mostly_numbers(column):
        values = read_numbers(table[[name]], options.decimal, cells.delimiter)[name]
        values = values if options.time_format else _decoded(values, found)
        return _with_hours(Times(values, [name]), table, owners)
    if options.time_format == PLAIN_NUMBERS:
        raise UsageError(
            f"The times in {name!r} must be plain numbers, as the model's are not dates."
        )
    return _with_hours(read_dates(table, name, options, owners), table, owners)


def _text_and_numbers(
    table: pd.DataFrame, options: TableOptions
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Returns the columns that are no numbers, and the rest as numbers that keep their order."""
    numbers = read_numbers(table, options.decimal, ",", strict=False)
    return table[table.columns.difference(numbers.columns, sort=False)], numbers


def _candidates(
    text: pd.DataFrame, numbers: pd.DataFrame, options: TableOptions, owners: Owners
) -> tuple[dict[str, "pd.Series[Any]"], list[str]]:
    """Returns the columns of dates, and those of other numbers that may be times, likeliest first.

    Numbers without a time's name must rise in every row, since only a name may reorder the rows.
    """
    sample = text[:: 1 + len(text) // _SAMPLE_ROWS]
    dated = {
        name: text[name]
        for name in text.columns
        if text[name].dtype.kind == "M" or is_date(sample[name]).mean() > 0.5
    }
    changes = Changes(numbers, owners)
    is_ordered, is_even, rises = changes.one_way() > _ORDERED, changes.even(), changes.rising()
    named, unnamed = [], []
    for name, column in numbers.items():
        is_named = is_time_name(name := str(name)) or bool(_OF_DAYS.search(name))
        if not (is_ordered[name] or (is_named and is_shuffled_grid(column, owners))):
            continue
        # Any large number could be a Unix time, but only a clock steps by exactly one amount.
        is_clock = is_named or (is_even[name] and changes.is_exact(name))
        is_encoded = _decoded(column, [], unix=is_clock).dtype.kind == "M"
        if name == "ds" or (is_encoded and (is_named or not repeat(column, owners))):
            dated[name] = column
        elif is_named:
            named.append(name)
        elif is_even[name] and rises[name]:
            unnamed.append(name)
    if options.time_format == PLAIN_NUMBERS and (named or unnamed):
        dated = {name: column for name, column in dated.items() if name == "ds"}
    named.sort(key=lambda name: (repeat(numbers.loc[:, name], owners), not is_time_name(name)))
    return dated, [*named, *sorted(unnamed, key=is_index_name)]


def _rank(name: str, column: "pd.Series[Any]", owners: Owners) -> tuple[float, bool, float]:
    """Ranks a column of dates: by how seldom it repeats, its name, and how even its steps are."""
    distinct = 1 - pd.DataFrame({"value": column, "owner": owners}).duplicated().mean()
    head = column[owners == owners[0]][:_SAMPLE_ROWS]
    if head.dtype == "str":
        head = parsed(head)
    steps = head.sort_values().diff().value_counts(normalize=True)
    return round(5 * distinct), is_time_name(name), steps.max() if len(steps) else 0


def _ask_about_order(text: pd.DataFrame, numbers: pd.DataFrame, owners: Owners) -> None:
    """Refuses a table without times if one of its columns may be them after all."""
    changes = Changes(numbers, owners)
    is_ordered = ((changes.one_way() > 0.99) & (changes.moving() > _ORDERED)) | changes.even()
    unsure = [name for name in numbers.columns[is_ordered] if not is_index_name(name)]
    for name in text.columns:
        is_numbered = text[name].str.contains(r"\d").mean() > _ORDERED
        if is_numbered and text[name].groupby(owners).nunique().sum() > _ORDERED * len(text):
            unsure.append(name)
    if unsure and len(numbers) >= 10:
        raise UsageError(
            f"No column is clearly the time, but {unsure[0]!r} may be.\nIf it is, name it with "
            "data.time_column, and give data.time_format if it holds dates. If the rows are "
            f"consecutive steps, set data.time_column={NONE}."
        )


def _mostly_numbers(column: "pd.Series[Any]") -> bool:
    if column.dtype.kind in "iuf":
        return True
    head = column[:_SAMPLE_ROWS]
    return bool(2 * is_number(head).sum() > (~is_missing(head)).sum())


def _with_hours(times: Times, table: pd.DataFrame, owners: Owners) -> Times:
    """Adds a column of hours to dates that repeat."""
    hours = [name for name in table.columns if CALENDAR_PARTS.get(name.lower()) == "hour"]
    values = times.values
    if not hours or values.dtype.kind != "M" or not repeat(values, owners):
        return times
    numbers = pd.to_numeric(table[hours[0]], errors="coerce")
    if numbers.max() > 25:
        return times
    return Times(
        values + pd.to_timedelta(numbers, unit="h"), [*times.columns, hours[0]], times.zone
    )


def _from_parts(table: pd.DataFrame) -> Times | None:
    parts = {
        name: CALENDAR_PARTS[name.lower()]
        for name in table.columns
        if name.lower() in CALENDAR_PARTS
    }
    numbers = table[list(parts)].apply(pd.to_numeric, errors="coerce")
    for name in (name for name in parts if parts[name] == "month" and numbers[name].isna().all()):
        numbers[name] = pd.to_datetime(table[name].str[:3], format="%b", errors="coerce").dt.month
    # HR may be a heart rate, too.
    parts = {
        name: part for name, part in parts.items() if part != "hour" or numbers[name].max() < 25
    }
    kinds = list(parts.values())
    if not {"year", "month"} <= set(kinds) or len(set(kinds)) < len(kinds):
        return None
    numbers = numbers[list(parts)].rename(columns=parts)
    values = pd.to_datetime(numbers.assign(day=numbers.get("day", 1)), errors="coerce")
    return Times(values, list(parts)) if values.notna().mean() > 0.5 else None


def _decoded(
    numbers: "pd.Series[float]", found: list[str], *, unix: bool = True
) -> "pd.Series[Any]":
    """Converts numbers in the range of a usual date encoding to dates, and leaves any others."""
    low, high, name = numbers.min(), numbers.max(), str(numbers.name)
    for digits, form in ((6, "%Y%m"), (8, "%Y%m%d"), (10, "%Y%m%d%H"), (12, "%Y%m%d%H%M")):
        if 18 * 10 ** (digits - 2) <= low <= high < 22 * 10 ** (digits - 2):
            dates = pd.to_datetime(numbers.map("{:.0f}".format), format=form, errors="coerce")
            if dates.count() == numbers.count():
                return dates
    otherwise = f"If it is not, set data.time_format={PLAIN_NUMBERS}."
    for unit, scale in (("s", 1), ("ms", 1e3), ("us", 1e6), ("ns", 1e9)):
        if unix and 1e8 * scale <= low <= high < 1e10 * scale:
            found.append(f"{name!r} is read as Unix time in {unit}. {otherwise}")
            return pd.to_datetime((numbers * (1e6 / scale)).round(), unit="us")
    if _OF_DAYS.search(name) and 10_000 <= low <= high < 80_000:
        found.append(f"{name!r} is read as a spreadsheet's days since 1899-12-30. {otherwise}")
        return pd.to_datetime(numbers, unit="D", origin="1899-12-30").dt.round("s")
    return numbers

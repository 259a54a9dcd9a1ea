"""The usual names of a table's columns. A name only chooses among columns whose values fit."""

import re

ID_NAMES = ("unique_id", "item_id", "id")
LABEL_NAMES = ("label", "class", "target")
CALENDAR_PARTS = {part: part for part in ("year", "month", "day", "hour", "minute", "second")}
CALENDAR_PARTS |= {"yr": "year", "yyyy": "year", "mo": "month", "mnth": "month"}
CALENDAR_PARTS |= {"dy": "day", "hr": "hour"}

_TIME = re.compile(
    r"(unix|epoch|elapsed)?[ _]?(date|time|date[ _]?time|time[ _]?stamp|datum|zeit|ds|ts)"
    r"([ _]*[(\[]?(utc|s|ms|idx)[)\]]?)?|unix|epoch|step|year|(?-i:t)",
    re.IGNORECASE,
)
_INDEX = re.compile(r"(?i)|#|index|idx|id|row|record|nr|no\.?|unnamed: ?\d+")


def plain(name: str) -> str:
    """Returns a name as code would spell it, such as unique_id for "Unique ID"."""
    return re.sub(r"[ -]", "_", name.casefold())


def is_time_name(name: str) -> bool:
    """Returns whether this is a usual name for a time column, such as "date" or "timestamp"."""
    return bool(_TIME.fullmatch(name))


def is_index_name(name: str) -> bool:
    """Returns whether this is a usual name for a column of row numbers, or is no name at all."""
    return bool(_INDEX.fullmatch(name))

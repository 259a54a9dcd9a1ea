"""The `data.*` keys that settle what a file leaves open."""

from dataclasses import dataclass
from typing import Literal

NONE = "none"
"""Says that a table has no such column."""
PLAIN_NUMBERS = "number"


@dataclass
class TableOptions:
    """The keys that say how to read a table where the file itself is ambiguous."""

    time_column: str | None = None
    """The column of times; by default it is found. `none` takes the rows as consecutive steps."""
    id_column: str | None = None
    """The column that tells series apart; by default unique_id, item_id or ID. `none` for one."""
    time_format: str | None = None
    """A strptime format, for dates that are not recognised, or `number` for plain numbers."""
    day_first: bool | None = None
    """Whether 01/02/2024 has the day first. It is needed where no date has a number above 12."""
    decimal: Literal["point", "comma"] | None = None
    """The decimal mark, `point` or `comma`. It is needed where no number shows which is meant."""
    missing: list[float] | None = None
    """The file's own codes for a missing value, such as [-200]. With [] every number is real."""
    encoding: str | None = None
    """The encoding of a text file, such as cp1250; by default UTF-8, UTF-16 or Windows-1252."""
    sheet: str | None = None
    """The sheet of an .xlsx file. It is needed where several hold data."""


@dataclass
class SeriesOptions(TableOptions):
    """The keys of a table whose rows are put on a grid of times."""

    max_fill: int = 5
    """The most steps for which a value is carried forward. A longer hole is a gap."""

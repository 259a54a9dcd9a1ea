"""The `data.*` keys that settle what a file leaves open."""

from dataclasses import dataclass
from typing import Literal

NO_TIME = "none"


@dataclass
class TableOptions:
    """The keys that say how to read a table where the file itself is ambiguous."""

    time_column: str | None = None
    """The column of times; by default it is found. `none` takes the rows as consecutive steps."""
    time_format: str | None = None
    """A strptime format, for dates that are not recognised."""
    day_first: bool | None = None
    """Whether 01/02/2024 has the day first. It is needed where no date has a number above 12."""
    decimal: Literal["point", "comma"] | None = None
    """The decimal mark, `point` or `comma`. It is needed where no number shows which is meant."""
    max_fill: int = 5
    """The most steps for which a value is carried forward. A longer hole is a gap."""

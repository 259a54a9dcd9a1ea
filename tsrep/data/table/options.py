"""The `data.*` keys that settle what a file leaves open."""

from dataclasses import dataclass
from typing import Literal

NO_TIME = "none"


@dataclass
class TableOptions:
    time_column: str | None = None
    """By default it is found. "none" takes the rows as consecutive steps."""
    time_format: str | None = None
    """A strptime format, for dates that are not recognised."""
    day_first: bool | None = None
    decimal: Literal["point", "comma"] | None = None
    max_fill: int = 5
    """The most steps for which a value is carried forward. A longer hole is a gap."""

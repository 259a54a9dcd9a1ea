"""Words for telling the user what was found in a file, and where."""

from collections.abc import Collection, Iterable
from itertools import islice

_SHOWN = 8


def counted(count: int, noun: str) -> str:
    """Returns the count with its noun, such as "1 row" or "1,200 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def rows(numbers: Collection[int]) -> str:
    """Lists the first few row numbers for a message, such as "rows 3, 7"."""
    return f"row{'' if len(numbers) == 1 else 's'} {_first_few(map(str, numbers), len(numbers))}"


def names(columns: Collection[str]) -> str:
    """Lists the first few names for a message, in quotes."""
    # Quoted and escaped, so that a name cannot pass for a message or steer the terminal.
    return _first_few(map(repr, columns), len(columns))


def _first_few(texts: Iterable[str], total: int) -> str:
    shown = ", ".join(islice(texts, _SHOWN))
    return shown if total <= _SHOWN else f"{shown} and {total - _SHOWN:,} more"

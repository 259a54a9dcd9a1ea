"""Nested settings under the dotted keys of the command line."""

from collections.abc import Iterator, Mapping
from typing import Any


def dotted(
    values: Mapping[Any, Any], prefix: str = "", *, keep_empty: bool = False
) -> Iterator[tuple[str, Any]]:
    """Yields each nested value with its dotted key. Empty sections count if `keep_empty` is set."""
    for key, value in values.items():
        if isinstance(value, Mapping) and (value or not keep_empty):
            yield from dotted(value, f"{prefix}{key}.", keep_empty=keep_empty)
        else:
            yield f"{prefix}{key}", value

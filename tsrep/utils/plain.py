"""Turns dataclasses into the plain values that a checkpoint may hold, and back."""

from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter

Typed = TypeVar("Typed")

_adapter: Any = cache(TypeAdapter)


def to_plain(value: object) -> dict[str, Any]:
    """Returns a dataclass as nested dicts and lists, under the names that are stored."""
    return _adapter(type(value)).dump_python(value, by_alias=True)


def from_plain(kind: type[Typed], values: Any) -> Typed:
    """Builds a dataclass from plain values. A key that an older version lacked gets its default."""
    return _adapter(kind).validate_python(values)

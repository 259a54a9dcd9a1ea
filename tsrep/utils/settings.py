"""Lets a config's field say what it changes, so that no other list of keys is needed.

Resuming, caching, pooling runs in a report and inheriting from `init` all ask here.
"""

from dataclasses import dataclass, field, fields, is_dataclass
from enum import Enum, auto
from functools import cache
from typing import Any, Literal, get_type_hints

_type_hints: Any = cache(get_type_hints)


class Effect(Enum):
    """What a setting changes."""

    DATA = auto()
    """What a model is trained and tested on."""
    TRAINING = auto()
    """The weights that it ends with."""
    GEOMETRY = auto()
    """The values that are measured, but no weight."""
    COVERAGE = auto()
    """Which measurements and checkpoints it keeps, but no value in them."""
    NONE = auto()
    """No result."""


ON_WEIGHTS = (Effect.DATA, Effect.TRAINING)
ON_RECORD = (*ON_WEIGHTS, Effect.GEOMETRY, Effect.COVERAGE)


@dataclass(frozen=True)
class Role:
    """How a setting bears on a run."""

    effect: Effect = Effect.TRAINING
    checksummed: bool = False
    """Whether it only names data, which is recognised by its checksum."""
    inherited: Literal["always", "with the same data", "never"] = "with the same data"
    """When a `data.*` key is taken from the run in `init`."""


def setting(default: Any, effect: Effect, **role: Any) -> Any:
    """Returns a dataclass field with this role. Any other field has its section's `effect`."""
    metadata = {"role": Role(effect, **role)}
    if isinstance(default, list):
        return field(default_factory=default.copy, metadata=metadata)
    return field(default=default, metadata=metadata)


def role_of(schema: Any, key: str) -> Role:
    """Returns the role of a dotted key in a config class.

    A key within a section that has no schema, such as `trainer`, is looked up in the class's
    `free_keys`. One that is not found is taken to change the training.
    """
    if key in getattr(schema, "free_keys", {}):
        return schema.free_keys[key]
    role = Role()
    for name in key.split("."):
        own = {each.name: each for each in fields(schema)} if is_dataclass(schema) else {}
        if name not in own:
            break
        role = own[name].metadata.get("role", Role(getattr(schema, "effect", role.effect)))
        schema = _type_hints(schema)[name]
    return role

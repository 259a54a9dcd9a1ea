"""Lists a recipe's keys with their values and meanings, which it takes from the docstrings."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from inspect import Parameter, signature
from typing import Any, NamedTuple

import docstring_parser
from omegaconf import OmegaConf

from tsrep.config.loading import recipe_values
from tsrep.config.schema import Config, config_class
from tsrep.registry import MODELS, model_class


class Key(NamedTuple):
    """One setting, as the help shows it."""

    name: str
    value: str
    meaning: str


def keys_of(recipe: str, overrides: Mapping[str, str]) -> list[Key]:
    """Returns every key that the recipe takes, with the value that it gives it."""
    values = recipe_values(recipe, overrides)
    schema = config_class(values.get("task", Config.task))
    return list(_keys(schema, values, ""))


def meanings(kind: type) -> dict[str, str]:
    """Returns what a class and its bases say of their fields and arguments, by name."""
    found: dict[str, str] = {}
    for base in reversed(kind.__mro__):
        if base.__module__.startswith("tsrep."):
            for each in docstring_parser.parse_from_object(base).params:
                found[each.arg_name] = " ".join((each.description or "").split())
    return found


def _keys(schema: Any, values: Mapping[str, Any], prefix: str) -> Iterator[Key]:
    defaults: Any = OmegaConf.to_container(OmegaConf.structured(schema))
    said = meanings(schema)
    for field in fields(schema):
        name, default = prefix + field.name, defaults[field.name]
        given = values.get(field.name, default)
        section = schema.model_schema if name == "model" else field.type
        if is_dataclass(section):
            yield from _keys(section, default | given, f"{name}.")
        elif name == "model":
            yield from _model_keys(given)
        elif name == "trainer":
            for key, value in (default | given).items():
                yield Key(f"trainer.{key}", _shown(value), "")
            yield Key("trainer.*", "", said[name])
        else:
            yield Key(name, _shown(given), said.get(field.name, ""))


def _model_keys(values: Mapping[str, Any]) -> Iterator[Key]:
    name = str(values.get("name"))
    yield Key("model.name", name, "A bundled model, or your own as FILE.py:Class or module:Class.")
    if name in MODELS:  # help imports no code of the user's
        said = meanings(model_class(name))
        for key, parameter in signature(model_class(name)).parameters.items():
            if parameter.kind is Parameter.KEYWORD_ONLY:
                value = values.get(key, parameter.default)
                yield Key(f"model.{key}", _shown(value), said.get(key, ""))


def _shown(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))

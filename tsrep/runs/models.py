"""Finds the class that `model.name` names, and checks `model.*` against its arguments."""

import sys
from collections.abc import Mapping
from dataclasses import asdict, field, make_dataclass
from inspect import Parameter, signature
from typing import Any

from omegaconf import MISSING
from torch import nn

from tsrep.config.loading import typed_section
from tsrep.errors import UsageError, check_choice
from tsrep.registry import MODELS, PRETRAINED, model_class
from tsrep.utils.importing import code_checksum, import_code

_PLAIN = (bool, int, float, str)
_CHECKED = [*_PLAIN, *(kind | None for kind in _PLAIN)]


def network_class(name: str) -> type[nn.Module]:
    """Returns the class of a bundled model, or the user's `FILE.py:Class` or `module:Class`."""
    if name in MODELS:
        return model_class(name)
    where, _, class_name = name.rpartition(":")
    module = import_code(where, "model.name")
    classes = {
        key: value
        for key, value in vars(module).items()
        if isinstance(value, type) and issubclass(value, nn.Module)
    }
    check_choice(f"nn.Module in {where}", class_name, classes)
    return classes[class_name]


def warn_if_edited(name: str, summary: Mapping[str, Any]) -> None:
    """Prints a warning if the file of the user's model has changed since the run began."""
    if summary and summary["model/sha256"] != code_checksum(name):
        print(f"tsrep: The file of {name} has been edited since the run began.", file=sys.stderr)


def model_arguments(
    kind: type[nn.Module], model: Mapping[str, Any], supplied: tuple[str, ...]
) -> dict[str, Any]:
    """Checks `model.*` against the class's arguments, and returns it with their defaults.

    The arguments in `supplied` are left out, since the data decides them.
    """
    parameters = signature(kind).parameters
    fields: dict[str, tuple[Any, Any]] = {"name": (str, "")}
    if model["name"] in PRETRAINED:
        supplied = (*supplied, "blueprint")
    if any(parameter.kind is Parameter.VAR_KEYWORD for parameter in parameters.values()):
        fields |= dict.fromkeys(model.keys() - {"name", *supplied}, (Any, None))
    for name, parameter in parameters.items():
        if name in supplied or parameter.kind in (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD):
            continue
        default = MISSING if parameter.default is Parameter.empty else parameter.default
        if default is MISSING and name not in model:
            raise UsageError(
                f"{kind.__name__} needs model.{name}=. The data supplies only the arguments named "
                f"{', '.join(supplied)}."
            )
        # A default that YAML cannot hold, such as an activation, stays in the code.
        if isinstance(default, (*_PLAIN, type(None))):
            hint = parameter.annotation if parameter.annotation in _CHECKED else Any
            fields[name] = (hint | None if default is None and hint is not Any else hint, default)
        elif name in model:
            fields[name] = (Any, None)
    schema = make_dataclass(
        "Model", [(name, hint, field(default=default)) for name, (hint, default) in fields.items()]
    )
    return asdict(typed_section("model", schema, model))

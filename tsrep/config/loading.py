"""Turns a recipe and `key=value` overrides into a checked config, and back into YAML."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, is_dataclass, make_dataclass
from functools import partial
from itertools import product, takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, cast, get_origin, get_type_hints

from omegaconf import DictConfig, ListConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import ScalarNode, SequenceNode, YAMLError, compose

from tsrep.config.inheritance import inherited
from tsrep.config.recipes import bundled_recipes, read_recipe
from tsrep.config.schema import Config, config_class
from tsrep.errors import UsageError, unknown
from tsrep.utils.dotted import dotted

if TYPE_CHECKING:
    from tsrep.folder import RunFolder

SWEEP_SECTIONS = ("grid", "arms", "sweep", "slurm")
_CYCLE = "optim.cycle"
_REPLACED_BY_CYCLE = ("hold", "decay", "patience", "min_delta", "plateau", "min_lr")
_LISTS = (list[str], list[int], list[str] | None, list[float] | None)


def load_config(arguments: Sequence[str]) -> Any:
    """Returns the config that `conf=RECIPE` and `key=value` arguments describe."""
    return config_from(split_settings(arguments))


def config_from(settings: Mapping[str, str]) -> Any:
    """Returns the config of a recipe, named by `conf`, under the other settings.

    This needs no torch, so `model.*` is checked later.
    """
    overrides = dict(settings)
    recipe = overrides.pop("conf", None)
    if recipe is None and "resume" in overrides and "out" in overrides:
        recipe = str(Path(overrides["out"], "config.yaml"))
    if recipe is None:
        raise UsageError(
            f"Name a recipe with conf=.\nValid choices: {', '.join(bundled_recipes())}"
        )
    if any(key in SWEEP_SECTIONS for layer in read_recipe(recipe) for key in layer):
        raise UsageError(f"{recipe} holds a grid of runs. Start it with tsrep sweep.")
    return merged_config([recipe], overrides)


def saved_config(folder: "RunFolder", overrides: Mapping[str, str] | None = None) -> Any:
    """Returns the config of the run or job in a folder, with any overrides applied."""
    return merged_config([str(folder.config)], overrides or {})


def stage_config(recipe: str, *settings: Mapping[str, Any]) -> Any:
    """Returns the config of a recipe with nested settings applied. Later settings win."""
    with _explained():
        layers = [*read_recipe(recipe), *(OmegaConf.create(_escaped(each)) for each in settings)]
    _check_cycle(layers)
    return _typed(_schema_of(layers), [_with_one_source(layer) for layer in layers])


def split_settings(arguments: Sequence[str]) -> dict[str, str]:
    """Returns `key=value` arguments as a dict of texts."""
    return dict(map(_split, arguments))


def typed_section(name: str, schema: type, values: Mapping[str, Any]) -> Any:
    """Checks a section's values against a dataclass, and returns an instance of it."""
    whole = make_dataclass("Config", [(name, schema)])
    return getattr(_typed(whole, [OmegaConf.create({name: _escaped(values)})]), name)


def as_yaml(config: Config) -> str:
    """Returns the config as YAML that reads back as the same config."""
    return OmegaConf.to_yaml(_escaped(asdict(config)))


def split_list(key: str, text: str) -> list[str]:
    """Returns the items of a list such as `[a,b]`, each as it was typed."""
    with _explained(key):
        node = compose(text)
    if not isinstance(node, SequenceNode):
        raise UsageError(f"{key} is a list: write '{key}=[{text}]'.")
    return [
        item.value
        if isinstance(item, ScalarNode)
        else text[item.start_mark.index : item.end_mark.index]
        for item in node.value
    ]


def recipe_sections(recipe: str, names: Sequence[str]) -> dict[str, str]:
    """Returns these sections of a recipe as they would be typed on the command line."""
    with _explained():
        merged: Any = OmegaConf.to_container(OmegaConf.merge(*read_recipe(recipe)), resolve=True)
    sections = {name: merged[name] for name in names if merged.get(name)}
    return {
        key: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for key, value in dotted(sections, keep_empty=True)
    }


def recipe_values(recipe: str, overrides: Mapping[str, str]) -> dict[str, Any]:
    """Returns what a recipe and overrides set, nested, without any check."""
    with _explained():
        given = OmegaConf.from_dotlist([f"{key}={_escaped(x)}" for key, x in overrides.items()])
        merged: Any = OmegaConf.to_container(OmegaConf.merge(*read_recipe(recipe), given))
    return merged


def merged_config(
    recipes: Sequence[str], overrides: Mapping[str, str], without: Sequence[str] = ()
) -> Any:
    """Merges recipes and overrides into the checked config of the task that they name.

    Later recipes win over earlier ones, and overrides over all. The recipes' top-level keys in
    `without` are ignored.
    """
    with _explained():
        layers = [
            OmegaConf.masked_copy(layer, [str(key) for key in layer if key not in without])
            for recipe in recipes
            for layer in read_recipe(recipe)
        ]
    if overrides.keys() >= {"data.name", "data.path"}:
        raise UsageError("Set data.name or data.path, not both.")
    schema = _schema_of([*layers, {"task": overrides.get("task")}])
    for key in sorted(overrides, key=lambda key: key == _CYCLE):  # its place must not matter
        with _explained(key):
            layers.append(_override(schema, key, overrides[key]))
    _check_cycle(layers)
    layers = [inherited(schema, partial(_last, layers)), *layers]
    for layer, key in product(layers, schema.listed_by_name):
        if isinstance(names := _last([layer], key), ListConfig | str):
            listed = [names] if isinstance(names, str) else names
            OmegaConf.update(layer, key, {str(name): {} for name in listed}, merge=False)
    return _typed(schema, [_with_one_source(layer) for layer in layers])


def _last(layers: Sequence[Any], key: str) -> Any:
    """Returns the key's value in the last layer that sets it, or None."""
    with _explained(key):
        values = (OmegaConf.select(OmegaConf.create(layer), key) for layer in reversed(layers))
        return next((value for value in values if value is not None), None)


def _check_cycle(layers: Sequence[Any]) -> None:
    """Refuses a key that is set over a recipe whose cycle would ignore it."""
    if not _last(layers, _CYCLE):
        return
    later = list(takewhile(lambda layer: _last([layer], _CYCLE) is None, reversed(layers)))
    for key in _REPLACED_BY_CYCLE:
        if _last(later, f"optim.{key}") is not None:
            raise UsageError(
                f"optim.{key} has no effect, since the recipe sets optim.cycle=true. Leave it out, "
                "or set optim.cycle=false."
            )


def _schema_of(layers: Sequence[Any]) -> type[Config]:
    return config_class(str(_last(layers, "task") or Config.task))


def _with_one_source(layer: DictConfig) -> DictConfig:
    """Makes a layer's `data.path` clear the `data.name` of earlier layers, and vice versa."""
    with _explained("data"):
        data = layer.get("data")
        if isinstance(data, DictConfig) and (data.get("name") or data.get("path")):
            data.setdefault("name", None)
            data.setdefault("path", None)
    return layer


def _split(argument: str) -> tuple[str, str]:
    key, equals, text = argument.partition("=")
    if not equals or not all(part.isidentifier() for part in key.split(".")):
        raise UsageError(f"Write settings as key=value, such as seed=1, not '{argument}'.")
    return key, text


def _override(schema: type, key: str, text: str) -> DictConfig:
    kind: Any = schema
    for part in key.split("."):
        kind = get_type_hints(kind).get(part) if is_dataclass(kind) else None
    if kind not in (str, str | None) or text == "null":
        return OmegaConf.from_dotlist([f"{key}={_escaped(text)}"])
    # Text stays as typed: YAML would read 007 as 7, and "a #b" as "a".
    layer = OmegaConf.create()
    OmegaConf.update(layer, key, _escaped(text))
    return layer


def _typed(schema: Any, layers: Sequence[DictConfig]) -> Any:
    with _explained():
        for layer in layers:
            _check_keys(schema, cast(dict[str, Any], OmegaConf.to_container(layer)), prefix="")
        return OmegaConf.to_object(OmegaConf.merge(OmegaConf.structured(schema), *layers))


def _check_keys(schema: Any, values: Mapping[str, Any], prefix: str) -> None:
    """Refuses unknown keys and misplaced values. OmegaConf would too, but lists no choices."""
    hints = get_type_hints(schema).items()
    kinds = {name: kind for name, kind in hints if get_origin(kind) is not ClassVar}
    for key, value in values.items():
        if key not in kinds:
            for section, kind in kinds.items():
                if is_dataclass(kind) and key in get_type_hints(kind):
                    raise unknown("key", f"{prefix}{key}", [f"{prefix}{section}.{key}"])
            raise unknown("key", f"{prefix}{key}", (prefix + name for name in kinds))
        kind = kinds[key]
        if (is_dataclass(kind) or get_origin(kind) is dict) and not isinstance(value, dict):
            example = f"{key}.{next(iter(get_type_hints(kind))) if is_dataclass(kind) else 'KEY'}"
            raise UsageError(f"{prefix}{key} is a section: set a key in it, such as {example}=.")
        if is_dataclass(kind):
            _check_keys(kind, value, f"{prefix}{key}.")
        elif kind in _LISTS and not isinstance(value, list | None):
            raise UsageError(f"{prefix}{key} is a list: write {prefix}{key}='[{value}]'.")


def _escaped(value: Any) -> Any:
    """Keeps `${...}` as text. OmegaConf would evaluate it, environment variables included."""
    if isinstance(value, str):
        return re.sub(r"(\\*)\$\{", r"\1\1\\${", value)
    if isinstance(value, Mapping):
        return {key: _escaped(item) for key, item in value.items()}
    return [_escaped(item) for item in value] if isinstance(value, list) else value


@contextmanager
def _explained(key: str = "the config") -> Iterator[None]:
    """Turns an error of OmegaConf or YAML into a `UsageError` that names the key."""
    try:
        yield
    except (OmegaConfBaseException, YAMLError) as error:
        where = getattr(error, "full_key", None) or key
        raise UsageError(f"Bad value for {where}: {str(error).splitlines()[0]}") from error

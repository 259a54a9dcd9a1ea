"""What a config takes from the run in `init`, unless it says otherwise."""

from collections.abc import Callable, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any, get_type_hints

from omegaconf import DictConfig, OmegaConf

from tsrep.config.recipes import read_recipe
from tsrep.config.schema import source_of
from tsrep.data.location import absolute
from tsrep.errors import UsageError
from tsrep.utils.settings import role_of


def inherited(schema: type, given: Callable[[str], Any]) -> DictConfig:
    """Returns the seed, model and data settings of the run in `init`.

    `given(key)` returns what the new config sets itself, or None.
    """
    file = Path(str(given("init")), "config.yaml").expanduser()
    if given("init") is None or not file.is_file():
        return OmegaConf.create()
    saved: Any = OmegaConf.to_container(read_recipe(str(file))[-1])
    return OmegaConf.create(
        {
            "seed": saved.get("seed", 0),
            "model": _model(saved.get("model", {}), given("model.name")),
            "data": _data(saved.get("data", {}), schema, given),
        }
    )


def _model(saved: Mapping[str, Any], chosen: Any) -> Mapping[str, Any]:
    """Returns the saved model's settings, unless the new config has chosen another model."""
    name = str(saved.get("name"))
    if chosen is not None:
        return saved if (source_of(str(chosen)) or chosen) == (source_of(name) or name) else {}
    check_trusted(name)
    return saved


def check_trusted(name: str) -> None:
    """Refuses a saved config's model if its code lies inside a run's or a job's folder."""
    from tsrep.folder import RunFolder  # which is slow to import

    if (code := source_of(name)) and any(RunFolder(path).is_run() for path in code.parents):
        raise UsageError(
            f"The run's model is code that came with the folder: {name}.\n"
            "If you trust it, add that as model.name= to the command."
        )


def _data(saved: Mapping[str, Any], schema: type, given: Callable[[str], Any]) -> dict[str, Any]:
    """Returns the `data.*` settings to inherit.

    The same data keeps its split, or rows that `init` trained on would be tested.
    """
    path = given("data.path")
    chosen = [given("data.name"), absolute(str(path)) if path else path]
    is_same = chosen in ([None, None], [saved.get("name"), saved.get("path")])
    taken = ("always", "with the same data") if is_same else ("always",)
    keys = {field.name for field in fields(get_type_hints(schema)["data"])}
    return {
        key: value
        for key, value in saved.items()
        if key in keys and role_of(schema, f"data.{key}").inherited in taken
    }

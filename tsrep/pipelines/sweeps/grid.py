"""Expands a sweep's arguments into a config for each run. Needs no torch."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from math import prod
from pathlib import Path
from typing import NamedTuple, TypeAlias

from tsrep.config.loading import (
    SWEEP_SECTIONS,
    merged_config,
    recipe_sections,
    split_list,
    split_settings,
)
from tsrep.config.schema import RunConfig
from tsrep.errors import UsageError, at_least, check_choice
from tsrep.folder import RunFolder
from tsrep.registry import JOBS
from tsrep.utils.digests import digest
from tsrep.utils.limits import MAX_SWEEP_RUNS

Settings: TypeAlias = dict[str, str]
"""Settings by dotted key, with their values as they are typed on the command line."""

_MAX_NAME = 120


@dataclass(frozen=True)
class Member:
    """One run of a sweep."""

    name: str
    config: RunConfig

    @property
    def folder(self) -> RunFolder:
        """The folder that the run writes to."""
        return RunFolder(Path(str(self.config.out)))


@dataclass(frozen=True)
class Sweep:
    """A sweep's runs, and how to start them."""

    out: Path
    members: list[Member]
    parallel: int | None
    """The most runs at one time, if `sweep.jobs` is set."""
    slurm: dict[str, str]
    """Options for submitit. With none, the runs are local."""
    only_check: bool
    """Whether to check the runs without starting them."""


class _Grid(NamedTuple):
    axes: dict[str, list[str]]
    fixed: Settings


def read_sweep(arguments: Sequence[str]) -> Sweep:
    """Returns the sweep that the command's arguments and its recipe describe."""
    given = split_settings(arguments)
    recipe = given.pop("conf", None)
    written = recipe_sections(recipe, SWEEP_SECTIONS) if recipe else {}
    own, slurm = (_take(written, name) | _take(given, name) for name in ("sweep", "slurm"))
    if not (out := given.pop("out", None)):
        raise UsageError("Name the sweep's folder with out=, so that it can be started again.")
    folder = Path(out).expanduser().absolute()

    grids = [_grid(layers, recipe) for layers in _by_arm(written, given)]
    if (size := sum(prod(map(len, grid.axes.values())) for grid in grids)) > MAX_SWEEP_RUNS:
        raise UsageError(f"The grid has {size:,} runs, and the limit is {MAX_SWEEP_RUNS:,}.")
    members = [member for grid in grids for member in _members(grid, recipe, folder)]
    parallel, only_check = _own_settings(own)
    return Sweep(folder, members, parallel, slurm, only_check)


def _by_arm(written: Settings, given: Settings) -> Iterator[list[Settings]]:
    """Yields each arm's settings as a list of layers, of which the later win."""
    chosen = given.pop("grid.arm", written.pop("grid.arm", None))
    in_recipe, in_command = _take(written, "arms"), _take(given, "arms")
    names = _arm_names(in_recipe) or _arm_names(in_command)
    wanted = names if chosen is None else _axis("arm", chosen)
    for name in [*wanted, *_arm_names(in_command)]:
        check_choice("arm", name, names)
    if not names:
        yield [written, given]
    for name in wanted:
        own, typed = _take(in_recipe, name), _take(in_command, name)
        yield [written, own, given, typed, {"grid.arm": f"['{name}']"}]


def _arm_names(arms: Settings) -> list[str]:
    for key, text in arms.items():
        name, _, below = key.partition(".")
        if not name.isidentifier() or not (below or text == "{}"):
            raise UsageError(f"arms.{name} must be one word, with settings below it.")
    return list(dict.fromkeys(key.partition(".")[0] for key in arms))


def _grid(layers: Sequence[Settings], recipe: str | None) -> _Grid:
    """Merges layers of settings into the axes that vary and the settings that are fixed."""
    axes: dict[str, list[str]] = {}
    fixed: Settings = {}
    for layer in map(dict, layers):
        listed = _take(layer, "grid")
        for key in listed.keys() & {"out", "resume", *layer}:
            raise UsageError(f"{key} is fixed, so grid.{key} cannot vary it.")
        # An axis that is set to one value stays an axis, so that its runs keep their folders.
        axes |= {key: [text] for key, text in layer.items() if key in axes}
        axes |= {key: _axis(key, text) for key, text in listed.items()}
        fixed = {key: text for key, text in (fixed | layer).items() if key not in axes}
    if not axes:
        raise UsageError("Give the sweep something to vary, such as 'grid.seed=[0,1,2]'.")
    if "conf" in axes | fixed:
        if "model.name" in fixed | (recipe_sections(recipe, ["model"]) if recipe else {}):
            raise UsageError("conf= or model.name= fixes the model, so grid.conf cannot vary it.")
    elif recipe is None:
        raise UsageError("Name a recipe with conf=, or several with grid.conf=[A,B].")
    return _Grid(dict(sorted(axes.items())), fixed)


def _members(grid: _Grid, recipe: str | None, folder: Path) -> Iterator[Member]:
    for values in product(*grid.axes.values()):
        point = dict(zip(grid.axes, values, strict=True))
        name = _folder_name(point)
        settings = grid.fixed | {key: text for key, text in point.items() if key != "arm"}
        recipes = [each for each in (settings.pop("conf", None), recipe) if each]
        try:
            config = merged_config(recipes, settings, without=SWEEP_SECTIONS)
        except UsageError as error:
            raise UsageError(f"In the run {name}: {error}") from error
        if config.task in JOBS:
            raise UsageError(f"A sweep holds runs, and task={config.task} is a job: use tsrep run.")
        wandb = replace(config.wandb, group=config.wandb.group or folder.name)
        yield Member(name, replace(config, out=str(folder / name), resume=True, wandb=wandb))


def _take(settings: Settings, section: str) -> Settings:
    """Removes a section's keys from the settings, and returns them without its prefix."""
    keys = [key for key in settings if key.startswith(f"{section}.")]
    return {key.removeprefix(f"{section}."): settings.pop(key) for key in keys}


def _axis(key: str, text: str) -> list[str]:
    values = split_list(f"grid.{key}", text)
    if not 0 < len(set(values)) == len(values):
        raise UsageError(f"grid.{key} must list at least one value, and each only once.")
    return values


def _own_settings(own: Settings) -> tuple[int | None, bool]:
    """Returns the values of `sweep.jobs` and `sweep.check`."""
    jobs, check = own.pop("jobs", "null"), own.pop("check", "false").lower()
    if own or not (jobs == "null" or jobs.isdecimal()) or check not in ("true", "false"):
        raise UsageError(
            "The sweep's keys are sweep.jobs, the number of runs at one time, and sweep.check=true."
        )
    parallel = None if jobs == "null" else int(jobs)
    at_least(1, "sweep", jobs=parallel)
    return parallel, check == "true"


def _folder_name(point: Mapping[str, str]) -> str:
    """Names a run's folder from its own values alone, so that a grid can grow."""
    plain = ",".join(f"{key}={value}" for key, value in point.items())
    readable = plain.replace("conf=forecast/", "conf=")
    name = re.sub(r"[^A-Za-z0-9_.,=+-]", "_", readable)[:_MAX_NAME]
    return name if name == readable else f"{name}-{digest(plain)[:6]}"

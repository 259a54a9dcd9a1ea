"""Expands a sweep's arguments into a config for each run. Needs no torch."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from math import prod
from pathlib import Path
from typing import NamedTuple

from tsrep.digests import digest
from tsrep.errors import UsageError, at_least, unknown
from tsrep.folder import RunFolder
from tsrep.limits import MAX_SWEEP_RUNS
from tsrep.registry import JOBS
from tsrep.runs.config import (
    SWEEP_SECTIONS,
    merged_config,
    recipe_sections,
    split_list,
    split_settings,
)
from tsrep.runs.schema import RunConfig

_MAX_NAME = 120


@dataclass(frozen=True)
class Member:
    """One run of a sweep."""

    name: str
    config: RunConfig

    @property
    def folder(self) -> RunFolder:
        return RunFolder(Path(str(self.config.out)))


@dataclass(frozen=True)
class Sweep:
    out: Path
    members: list[Member]
    parallel: int | None
    slurm: dict[str, str]
    """Options for submitit. With none, the runs are local."""
    only_check: bool


class _Grid(NamedTuple):
    axes: dict[str, list[str]]
    fixed: dict[str, str]


def read_sweep(arguments: Sequence[str]) -> Sweep:
    given = split_settings(arguments)
    recipe = given.pop("conf", None)
    written = recipe_sections(recipe, SWEEP_SECTIONS) if recipe else {}
    own, slurm = (_take(written, name) | _take(given, name) for name in ("sweep", "slurm"))
    if not (out := given.pop("out", None)):
        raise UsageError("Name the sweep's folder with out=, so that it can be started again.")
    folder = Path(out).expanduser().absolute()

    grids = [_grid(settings, recipe) for settings in _by_arm(written, given)]
    if (size := sum(prod(map(len, grid.axes.values())) for grid in grids)) > MAX_SWEEP_RUNS:
        raise UsageError(f"The grid has {size:,} runs, and the limit is {MAX_SWEEP_RUNS:,}.")
    members = [member for grid in grids for member in _members(grid, recipe, folder)]
    parallel, only_check = _own_settings(own)
    return Sweep(folder, members, parallel, slurm, only_check)


def _by_arm(written: dict[str, str], given: dict[str, str]) -> Iterator[dict[str, str]]:
    """An arm's settings win over the shared ones, and the command line over the recipe."""
    sources = [(_take(settings, "arms"), settings) for settings in (written, given)]
    names = list(dict.fromkeys(key.partition(".")[0] for arms, _ in sources for key in arms))
    chosen = (written | given).get("grid.arm")
    if not names and chosen is None:
        yield written | given
    for name in names if chosen is None else _axis("arm", chosen):
        if name not in names:
            raise unknown("arm", name, names)
        settings: dict[str, str] = {}
        for arms, shared in sources:
            if not name.isidentifier() or arms.get(name, "{}") != "{}":
                raise UsageError(f"arms.{name} must be one word, with settings below it.")
            settings |= shared | _take(arms, name)
        yield settings | {"grid.arm": f"['{name}']"}


def _grid(settings: dict[str, str], recipe: str | None) -> _Grid:
    listed = _take(settings, "grid")
    if not listed:
        raise UsageError("Give the sweep something to vary, such as 'grid.seed=[0,1,2]'.")
    axes = {key: _axis(key, listed[key]) for key in sorted(listed)}
    for key in axes.keys() & {"out", "resume", *settings}:
        raise UsageError(f"{key} is fixed, so grid.{key} cannot vary it.")
    if "conf" in axes | settings:
        if "model.name" in settings | (recipe_sections(recipe, ["model"]) if recipe else {}):
            raise UsageError("conf= or model.name= fixes the model, so grid.conf cannot vary it.")
    elif recipe is None:
        raise UsageError("Name a recipe with conf=, or several with grid.conf=[A,B].")
    return _Grid(axes, settings)


def _members(grid: _Grid, recipe: str | None, folder: Path) -> Iterator[Member]:
    for values in product(*grid.axes.values()):
        point = dict(zip(grid.axes, values, strict=True))
        name, settings = _folder_name(point), grid.fixed | point
        settings.pop("arm", None)
        recipes = [each for each in (settings.pop("conf", None), recipe) if each]
        try:
            config = merged_config(recipes, settings, without=SWEEP_SECTIONS)
        except UsageError as error:
            raise UsageError(f"In the run {name}: {error}") from error
        if config.task in JOBS:
            raise UsageError(f"A sweep holds runs, and task={config.task} is a job: use tsrep run.")
        wandb = replace(config.wandb, group=config.wandb.group or folder.name)
        yield Member(name, replace(config, out=str(folder / name), resume=True, wandb=wandb))


def _take(settings: dict[str, str], section: str) -> dict[str, str]:
    keys = [key for key in settings if key.startswith(f"{section}.")]
    return {key.removeprefix(f"{section}."): settings.pop(key) for key in keys}


def _axis(key: str, text: str) -> list[str]:
    values = split_list(f"grid.{key}", text)
    if not 0 < len(set(values)) == len(values):
        raise UsageError(f"grid.{key} must list at least one value, and each only once.")
    return values


def _own_settings(own: dict[str, str]) -> tuple[int | None, bool]:
    jobs, check = own.pop("jobs", "null"), own.pop("check", "false").lower()
    if own or not (jobs == "null" or jobs.isdecimal()) or check not in ("true", "false"):
        raise UsageError(
            "The sweep's keys are sweep.jobs, the number of runs at one time, and sweep.check=true."
        )
    parallel = None if jobs == "null" else int(jobs)
    at_least(1, "sweep", jobs=parallel)
    return parallel, check == "true"


def _folder_name(point: Mapping[str, str]) -> str:
    """The same whatever else the grid holds, so that a grid can grow."""
    plain = ",".join(f"{key}={value}" for key, value in point.items())
    readable = plain.replace("conf=forecast/", "conf=")
    name = re.sub(r"[^A-Za-z0-9_.,=+-]", "_", readable)[:_MAX_NAME]
    return name if name == readable else f"{name}-{digest(plain)[:6]}"

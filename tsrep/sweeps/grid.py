"""Expands a sweep's arguments into a config for each run. Needs no torch."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

from tsrep.errors import UsageError, at_least
from tsrep.folder import RunFolder
from tsrep.limits import MAX_SWEEP_RUNS
from tsrep.registry import JOBS
from tsrep.runs.config import merged_config, recipe_sections, split_list, split_settings
from tsrep.runs.schema import RunConfig

SECTIONS = ("grid", "sweep", "slurm")
_MAX_NAME = 120


@dataclass(frozen=True)
class Job:
    name: str
    config: RunConfig

    @property
    def folder(self) -> RunFolder:
        return RunFolder(Path(str(self.config.out)))


@dataclass(frozen=True)
class Sweep:
    out: Path
    jobs: list[Job]
    parallel: int | None
    slurm: dict[str, str]
    """Options for submitit. With none, the runs are local."""


def read_sweep(arguments: Sequence[str]) -> Sweep:
    given = split_settings(arguments)
    recipe = given.pop("conf", None)
    settings = (recipe_sections(recipe, SECTIONS) if recipe else {}) | given
    grid, own, slurm = (_take_section(settings, name) for name in SECTIONS)
    if not (out := settings.pop("out", None)):
        raise UsageError("Name the sweep's folder with out=, so that it can be started again.")
    folder = Path(out).expanduser().absolute()
    axes = {key: split_list(f"grid.{key}", grid[key]) for key in sorted(grid)}
    _check_axes(axes, settings)
    if recipe is None and "conf" not in axes:
        raise UsageError("Name a recipe with conf=, or several with grid.conf=[A,B].")

    shared = settings | (recipe_sections(recipe, ["model"]) if recipe else {})
    if "conf" in axes and "model.name" in shared:
        raise UsageError("conf= or model.name= fixes the model, so grid.conf cannot vary it.")

    jobs = []
    for values in product(*axes.values()):
        point = dict(zip(axes, values, strict=True))
        name = _folder_name(point)
        recipes = [each for each in (point.pop("conf", None), recipe) if each]
        try:
            config = merged_config(recipes, settings | point, without=SECTIONS)
        except UsageError as error:
            raise UsageError(f"In the run {name}: {error}") from error
        if config.task in JOBS:
            raise UsageError(f"A sweep holds runs, and task={config.task} is a job: use tsrep run.")
        wandb = replace(config.wandb, group=config.wandb.group or folder.name)
        jobs.append(Job(name, replace(config, out=str(folder / name), resume=True, wandb=wandb)))
    return Sweep(folder, jobs, _parallel(own), slurm)


def _take_section(settings: dict[str, str], name: str) -> dict[str, str]:
    keys = [key for key in settings if key.startswith(f"{name}.")]
    return {key.removeprefix(f"{name}."): settings.pop(key) for key in keys}


def _check_axes(axes: Mapping[str, list[str]], fixed: Mapping[str, Any]) -> None:
    if not axes:
        raise UsageError("Give the sweep something to vary, such as 'grid.seed=[0,1,2]'.")
    for key, values in axes.items():
        if key in fixed or key in ("out", "resume"):
            raise UsageError(f"{key} is fixed for the whole sweep, so grid.{key} cannot vary it.")
        if not 0 < len(set(values)) == len(values):
            raise UsageError(f"grid.{key} must list at least one value, and each only once.")
    if (size := prod(map(len, axes.values()))) > MAX_SWEEP_RUNS:
        raise UsageError(f"The grid has {size:,} runs, and the limit is {MAX_SWEEP_RUNS:,}.")


def _parallel(own: dict[str, str]) -> int | None:
    text = own.pop("jobs", None)
    if own or not (text is None or text.isdecimal()):
        raise UsageError("The sweep's only key is sweep.jobs, the number of runs at one time.")
    if text is not None:
        at_least(1, "sweep", jobs=int(text))
    return None if text is None else int(text)


def _folder_name(point: Mapping[str, str]) -> str:
    """The same whatever else the grid holds, so that a grid can grow."""
    plain = ",".join(f"{key}={value}" for key, value in point.items())
    readable = plain.replace("conf=forecast/", "conf=")
    name = re.sub(r"[^A-Za-z0-9_.,=+-]", "_", readable)[:_MAX_NAME]
    return name if name == readable else f"{name}-{hashlib.sha256(plain.encode()).hexdigest()[:6]}"

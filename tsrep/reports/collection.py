"""Gathers the runs below a folder into one tidy table."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from tsrep.config.schema import config_class
from tsrep.errors import UsageError
from tsrep.folder import RunFolder, is_cache
from tsrep.registry import JOBS, TASKS
from tsrep.utils.settings import ON_WEIGHTS, Effect, role_of

# These have columns of their own. Runs that differ in any other key with an effect are not pooled.
_AXES = ("seed", "model.name", "data.name", "data.path", "data.horizon")
CELL = ["variant", "data", "horizon"]
NO_HORIZON = 0
"""Stands for the horizon of a task that does not forecast."""


@dataclass(frozen=True)
class Collection:
    """The finished runs below a folder, as tables."""

    root: Path
    runs: pd.DataFrame
    """A row per finished run: `run`, the CELL columns, `seed`, `best_epoch` and its scores.

    `score` repeats the task's main one.
    """
    geometry: pd.DataFrame
    """The same with a row per epoch and layer, and the layer's `depth` from 1."""
    inputs: pd.DataFrame
    """The geometry of the input, by `run`."""
    left_out: list[str]
    """A line for each run that is not in the tables, which says why."""

    @property
    def tested(self) -> pd.DataFrame:
        """The rows of `geometry` at each run's best epoch, which is the one that was tested."""
        return self.geometry[self.geometry["epoch"] == self.geometry["best_epoch"]]

    @property
    def tested_and_untrained(self) -> pd.DataFrame:
        """`tested`, with the same run's and layer's columns at epoch 0 as `untrained/COLUMN`."""
        untrained = self.geometry[self.geometry["epoch"] == 0].set_index(["run", "layer"])
        return self.tested.join(untrained.add_prefix("untrained/"), on=["run", "layer"])

    def tidy(self) -> pd.DataFrame:
        """Returns a row per run and layer at the tested epoch. A run without geometry has one."""
        layers = self.tested.drop(columns=["epoch", *self.runs.columns.drop("run")])
        table = self.runs.merge(layers, on="run", how="left").drop(columns=["score", "score_name"])
        horizons = table["horizon"].astype("Int64")
        return table.assign(horizon=horizons.mask(horizons == NO_HORIZON))

    def folder(self, run: str) -> RunFolder:
        """Returns the folder of the run with this name."""
        return RunFolder(self.root / run)


def find_folders(root: Path) -> list[RunFolder]:
    """Returns the runs and jobs in or below `root`, damaged ones included.

    A cache is searched only if it is the root itself.
    """
    paths = {file.parent for name in ("config.yaml", "summary.json") for file in root.rglob(name)}
    folders = [
        folder
        for path in sorted(paths)
        if (folder := RunFolder(path)).is_run()
        and not any(is_cache(root / part) for part in (path / "_").relative_to(root).parents[:-1])
    ]
    if not folders:
        raise UsageError(f"There is no run in or below {root}.")
    return folders


def find_runs(root: Path) -> list[RunFolder]:
    """Returns the runs in or below `root`. A job is left out, but the runs within it are not."""
    if runs := [folder for folder in find_folders(root) if not _is_job(folder)]:
        return runs
    raise UsageError(f"There is no run in or below {root}.")


def _is_job(folder: RunFolder) -> bool:
    try:
        return folder.read_summary()["task"] in JOBS
    except UsageError:  # whoever reads it next will say why
        return False


def collect(root: Path) -> Collection:
    """Reads the finished runs below `root`, and names variants by the settings that differ."""
    records, settings, left_out, geometries, inputs = [], [], [], {}, {}
    for folder in find_runs(root):
        name = folder.path.relative_to(root).as_posix()
        try:
            if (summary := folder.read_summary())["status"] != "finished":
                raise UsageError(summary["status"])
            folder.check_whole()
            own, geometry = folder.read_settings(), folder.read_geometry()
            inputs[name] = folder.read_input()
        except UsageError as error:
            left_out.append(f"{name}: {error}")
            continue
        code = "".join((summary.get(f"{part}/sha256") or "")[:6] for part in ("model", "loss"))
        weights = summary.get("model/revision", "")[:6]
        own["earlier_cycles"] = summary.get("earlier_cycles", "none")
        settings.append(own | {"code": code, "init": summary.get("init/kind"), "weights": weights})
        records.append(_record(name, summary, settings[-1]))
        geometry.insert(2, "depth", geometry.groupby("epoch").cumcount() + 1)
        geometries[name] = geometry.assign(run=name)
    if not records:
        raise UsageError("\n".join([f"No run below {root} has finished.", *left_out]))

    runs = pd.DataFrame(records)
    _tell_files_apart(runs)
    _name_variants(runs, settings)
    _name_by_arms(runs)
    # Of runs that repeat one another, the one with the most measurements counts.
    measured = runs["run"].map(lambda name: -geometries[name].count().sum())
    fullest_first = runs.loc[measured.sort_values(kind="stable").index]
    repeats = fullest_first.duplicated([*CELL, "seed"]).sort_index()
    for name in runs["run"][repeats]:
        left_out.append(f"{name}: repeats another run's settings and seed")
    runs = runs[~repeats].sort_values([*CELL, "seed"], ignore_index=True)
    geometry = pd.concat(geometries.values(), ignore_index=True)
    by_run = pd.concat(inputs[name].assign(run=name) for name in runs["run"])
    return Collection(root, runs, runs.merge(geometry, on="run"), by_run, left_out)


def _record(name: str, summary: dict[str, Any], settings: dict[str, Any]) -> dict[str, Any]:
    task = summary["task"]
    return {
        "run": name,
        "model": ("" if task in ("forecast", "prophet") else f"{task}/") + summary["model"],
        "task": task,
        "data": summary["data/name"],
        "sha256": summary["data/sha256"] or "",
        "horizon": settings.get("data.horizon") or NO_HORIZON,
        "seed": summary["seed"],
        "best_epoch": summary["best_epoch"],
        "score_name": TASKS[task].score,
        "score": summary.get(TASKS[task].score, math.nan),
        **{key: value for key, value in summary.items() if key.startswith(("val/", "test/"))},
    }


def _tell_files_apart(runs: pd.DataFrame) -> None:
    """Adds a checksum to the data's name where different files have the same name."""
    checksums = runs.pop("sha256")
    shared_name = checksums.groupby([runs["data"], runs["task"]]).transform("nunique") > 1
    runs["data"] = runs["data"].mask(shared_name, runs["data"] + " " + checksums.str[:6])


def _name_variants(runs: pd.DataFrame, settings: list[dict[str, Any]]) -> None:
    """Adds every setting that differs to the data's name or, if it is the model's, to `variant`."""
    table = pd.DataFrame([{key: str(value) for key, value in each.items()} for each in settings])
    effects = {
        key: role_of(config_class(task), key).effect
        for task, each in zip(runs["task"], settings, strict=True)
        for key in each
        if key not in _AXES
    }
    keys = [key for key, effect in effects.items() if effect in (*ON_WEIGHTS, Effect.GEOMETRY)]
    of_data = [key for key in keys if effects[key] is Effect.DATA]
    table = table[keys].fillna("unset")

    data = runs["data"].copy()
    for _, rows in table[of_data].groupby([data, runs["task"]]):
        for key in rows.columns[rows.nunique() > 1]:
            runs.loc[rows.index, "data"] += f", {key.removeprefix('data.')}=" + rows[key]
    runs.insert(2, "variant", runs["model"])
    for _, rows in table.drop(columns=of_data).groupby(runs["model"]):
        for key in rows.columns[rows.groupby(runs["data"]).nunique().max() > 1]:
            runs.loc[rows.index, "variant"] += f", {key}=" + rows[key]


def _name_by_arms(runs: pd.DataFrame) -> None:
    """Names a variant by its sweep's arm, where that tells it from the model's other variants."""
    named = runs["model"] + ", arm " + runs["run"].str.extract(r"(?:^|[/,])arm=(\w+)")[0]
    one_arm = named.fillna("").groupby(runs["variant"]).transform("nunique") == 1
    one_variant = runs["variant"].groupby(named).transform("nunique") == 1
    by_arm = one_arm & one_variant & (runs["variant"] != runs["model"])
    runs["variant"] = named.where(by_arm, runs["variant"])

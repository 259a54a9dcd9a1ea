"""What each of SMart's parts adds, on several targets and seeds."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from rich.console import Console

from tsrep.errors import UsageError
from tsrep.folder import RunFolder
from tsrep.pipelines.transfer.ablation_tables import ablation_tables
from tsrep.pipelines.transfer.cache import complete
from tsrep.pipelines.transfer.config import AblationConfig
from tsrep.pipelines.transfer.pairs import Pair
from tsrep.pipelines.transfer.selection import Selection, run_selection_job
from tsrep.pipelines.transfer.sets import DataSet
from tsrep.pipelines.transfer.stages import Trial
from tsrep.reports.terminal import print_tables
from tsrep.runs.runner import plan

_SCORES = {"classify": ("test/accuracy",), "regress": ("test/mae", "test/baseline_mae")}


class Arm(NamedTuple):
    """One variant of the method, on one target with one seed."""

    name: str
    target: DataSet
    seed: int
    sources: Sequence[DataSet] | None
    """The other sets that it pretrains on, or None if it is trained from scratch."""
    trial: Trial


def run_ablation(config: AblationConfig, console: Console) -> None:
    """Trains every arm on every target and seed, and writes the labels and the test scores."""
    selection = Selection(config, config.targets)
    plans = {target: _plans_for(target, config) for target in selection.targets}
    pairs = {number: selection.pairs(number) for number in sorted(set().union(*plans.values()))}
    unseen = {target: [Pair(each, target) for each in selection.groups.pool] for target in plans}
    planned = [part for parts in pairs.values() for part in parts.values()]
    every = [pair for part in (*planned, *unseen.values()) for pair in part]
    fixed = [arm for target in plans for arm in _fixed_arms(selection, target, config.seeds)]
    for target in plans:
        _check(selection, target)

    def work(folder: RunFolder) -> dict[str, Any]:
        trials = selection.own_models(every) + selection.labelling.trials(every)
        complete(trials + [arm.trial for arm in fixed], "Labels and arms", config.jobs, console)

        labels, selected = [], []
        for number, parts in pairs.items():
            selector = selection.trained(parts)
            targets = [target for target in plans if number in plans[target]]
            tested = {"unseen": [pair for target in targets for pair in unseen[target]]}
            labels.append(selection.labels(selector, parts | tested).assign(plan=number))
            for target in targets:
                sources = selection.chosen(selection.scores(selector, target))
                name = f"selected, plan {number}"
                selected += [_arm(selection, name, target, seed, sources) for seed in config.seeds]
        complete([arm.trial for arm in selected], "Selected sources", config.jobs, console)

        folder.write_table("labels", pd.concat(labels))
        folder.write_table("results", pd.DataFrame(map(_row, fixed + selected)))
        trials += [arm.trial for arm in fixed + selected]
        runs = {trial.folder(task) for trial in trials for task in trial.runs}
        seconds = sum(run.read_summary()["seconds/total"] for run in runs)
        print_tables(ablation_tables(folder), console)
        return {"runs": len(runs), "seconds/runs": seconds}

    run_selection_job(config, selection, work, console)


def _plans_for(target: DataSet, config: AblationConfig) -> list[int]:
    plans = config.plans if target.channels > 1 else [config.selector.plan]
    for number in plans:
        config.selector.check_plan(number)
    return plans


def _check(selection: Selection, target: DataSet) -> None:
    if target.files.test() is None:
        raise UsageError(f"The target {target.name} has no TEST file.")
    for goal in target.goals:
        plan(selection.stages.finetuning(goal, target, None, 0, test=True))


def _fixed_arms(selection: Selection, target: DataSet, seeds: Sequence[int]) -> Iterator[Arm]:
    """Yields the arms that need no selector. The random one draws half of the pool per seed."""
    pool = selection.groups.pool
    for seed in seeds:
        order = np.random.default_rng([seed, *target.name.encode()]).permutation(len(pool))
        half = [pool[number] for number in sorted(order[: math.ceil(len(pool) / 2)])]
        yield _arm(selection, "scratch", target, seed, None)
        yield _arm(selection, "TST", target, seed, (), weight=0.0, literal=False)
        for mode in ("RATE", "RS", "RPW"):
            yield _arm(selection, mode, target, seed, (), mode=mode)
        yield _arm(selection, "all", target, seed, pool)
        yield _arm(selection, "random", target, seed, half)


def _arm(
    selection: Selection,
    name: str,
    target: DataSet,
    seed: int,
    sources: Sequence[DataSet] | None,
    **recurrence: Any,
) -> Arm:
    trial = selection.stages.trial(target, sources, seed, target.goals, test=True, **recurrence)
    named = replace(trial, name=f"{target.name}, {name}, seed {seed}")
    return Arm(name, target, seed, sources, named)


def _row(arm: Arm) -> dict[str, Any]:
    sources = ", ".join(each.name for each in arm.sources or [])
    return {"target": arm.target.name, "arm": arm.name, "seed": arm.seed, "sources": sources} | {
        score: arm.trial.folder(goal).read_summary()[score]
        for goal in arm.target.goals
        for score in _SCORES[goal]
    }

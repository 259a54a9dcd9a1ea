"""What each of SMart's parts adds, on several targets and seeds."""

from typing import Any

import pandas as pd
from rich.console import Console

from tsrep.folder import RunFolder
from tsrep.pipelines.transfer.ablation_tables import ablation_tables
from tsrep.pipelines.transfer.arms import Arm, Arms
from tsrep.pipelines.transfer.cache import complete
from tsrep.pipelines.transfer.config import AblationConfig
from tsrep.pipelines.transfer.pairs import Labelling, Pair
from tsrep.pipelines.transfer.selection import Selection, run_selection_job
from tsrep.pipelines.transfer.sets import DataSet
from tsrep.pipelines.transfer.warping import set_distance
from tsrep.reports.terminal import print_tables

_SCORES = {"classify": ("test/accuracy",), "regress": ("test/mae", "test/baseline_mae")}


def run_ablation(config: AblationConfig, console: Console) -> None:
    """Trains every arm on every target and seed, and writes the labels and the test scores."""
    selection = Selection(config, config.targets)
    plans = {target: _plans_for(target, config) for target in selection.targets}
    pairs = {number: selection.pairs(number) for number in sorted(set().union(*plans.values()))}
    unseen = [pair for target in plans for pair in selection.candidates(target)]
    every = [pair for parts in pairs.values() for part in parts.values() for pair in part] + unseen
    again, arms = Labelling(selection.stages, selection.seed + 1), Arms(selection, config)
    fixed = [arm for target in plans for arm in arms.fixed(target)]
    for target in plans:
        arms.check(target)

    def work(folder: RunFolder) -> dict[str, Any]:
        trials = selection.own_models(every) + selection.labelling.trials(every)
        trials += again.trials(unseen)
        complete(trials + [arm.trial for arm in fixed], "Labels and arms", config.jobs, console)

        labels = []
        selected = [arm for target in plans for arm in arms.chosen("tried", target, None)]
        for number, parts in pairs.items():
            selector = selection.trained(parts)
            targets = [target for target in plans if number in plans[target]]
            tested = {"unseen": [pair for pair in unseen if pair.target in targets]}
            labels.append(selection.labels(selector, parts | tested).assign(plan=number))
            for target in targets:
                selected += arms.chosen(f"selected, plan {number}", target, selector)
        complete([arm.trial for arm in selected], "Selected sources", config.jobs, console)

        checks = pd.DataFrame(_checks(pair, again) for pair in unseen)
        folder.write_table("labels", pd.concat(labels).merge(checks, "left", ["source", "target"]))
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


def _checks(pair: Pair, again: Labelling) -> dict[str, Any]:
    """Returns what a pair's label is compared with: its gain under another seed, and DTW."""
    row, distance = again.row(pair), set_distance(*(each.files.train() for each in pair))
    names = {key: row[key] for key in ("source", "target")}
    return names | {"gain_again": row["gain"], "dtw": distance}


def _row(arm: Arm) -> dict[str, Any]:
    sources = ", ".join(each.name for each in arm.sources or [])
    return {"target": arm.target.name, "arm": arm.name, "seed": arm.seed, "sources": sources} | {
        score: arm.trial.folder(goal).read_summary()[score]
        for goal, scores in _SCORES.items()
        if goal in arm.trial.runs
        for score in scores
    }

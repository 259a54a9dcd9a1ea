"""SMart's six steps, for one target."""

import re
from pathlib import Path
from typing import Any

import pandas as pd
from rich.console import Console

from tsrep.errors import UsageError
from tsrep.folder import RunFolder
from tsrep.pipelines.job import finish, within
from tsrep.pipelines.transfer.cache import complete
from tsrep.pipelines.transfer.config import TransferConfig
from tsrep.pipelines.transfer.selection import Selection, run_selection_job
from tsrep.pipelines.transfer.selector import Selector
from tsrep.pipelines.transfer.tables import doubts, selection_cells, selector_cells
from tsrep.reports.terminal import print_results, rich_table
from tsrep.runs.runner import plan


def run_transfer(config: TransferConfig, console: Console) -> None:
    """Selects sources for the target, pretrains on them, and then fine-tunes and tests.

    The settings are checked before anything is written.
    """
    saved = Selector.load(Path(config.selector.path)) if config.selector.path else None
    listed = str(config.data.path or config.data.name)
    selection = Selection(config, [listed], saved.seed if saved else None)
    [target], stages = selection.targets, selection.stages
    goals = config.goals or (["regress"] if config.data.target else target.goals[:1])
    if not selection.groups.pool:
        raise UsageError(f"Every set in pool is {target.name}, or related to it.")
    if saved:
        saved.check_fits(stages.pretraining_settings(), target)
    pairs = selection.pairs(config.selector.plan) if config.selector.learn and not saved else {}
    every = [pair for part in pairs.values() for pair in part]
    for goal in goals:
        plan(stages.finetuning(goal, target, None, config.seed))

    def train_selector(folder: RunFolder) -> Selector:
        complete(selection.labelling.trials(every), "2. Labelled pairs", config.jobs, console)
        selector = selection.trained(pairs)
        labels = selection.labels(selector, pairs)
        folder.write_table("labels", labels)
        console.print(rich_table(selector_cells(labels)))
        for doubt in doubts(labels):
            console.print(doubt)
        return selector

    def scored(folder: RunFolder) -> pd.DataFrame:
        if not config.selector.learn:
            trials = selection.labelling.trials(selection.candidates(target))
            complete(trials, "1 and 2. The target with each candidate", config.jobs, console)
            return selection.scores(None, target)
        complete(selection.own_models(every), "1. A model for each set", config.jobs, console)
        if saved:
            console.print(f"2. The selector in {config.selector.path}")
        selector = saved or train_selector(folder)
        selector.save(folder.path / "selector.pt")
        return selection.scores(selector, target)

    def work(folder: RunFolder) -> dict[str, Any]:
        scores = scored(folder)
        folder.write_table("selection", scores)
        console.print(f"\n3. Each candidate's score for {target.name}")
        console.print(rich_table(selection_cells(scores)))

        sources = selection.chosen(scores)
        console.print(f"\n4. Pretraining on the target and {len(sources)} of the candidates")
        pretraining = stages.pretraining(target, sources, config.seed)
        pretrained = finish(within(config, "pretrain", pretraining), console)
        summary = {"sources": ", ".join(each.name for each in sources), "final_run": goals[0]}
        for goal in goals:
            console.print(f"\n5 and 6. A new head to {goal}, fine-tuned with the encoder")
            tuning = stages.finetuning(goal, target, str(pretrained.path), config.seed)
            tuned = finish(within(config, goal, tuning), console)
            print_results(tuned, console)
            # Every goal has a `test/difference_se`, and the job's is that of its `final_run`.
            wanted = "test/" if goal == goals[0] else r"test/(?!difference)"
            summary |= {k: x for k, x in tuned.read_summary().items() if re.match(wanted, k)}
        return summary

    run_selection_job(config, selection, work, console)

"""SMart's six steps, for one target."""

from dataclasses import replace
from pathlib import Path

from rich.console import Console

from tsrep.errors import UsageError
from tsrep.reports.terminal import as_table, print_results
from tsrep.reports.transfer import selection_cells
from tsrep.runs.runner import new_folder_name, plan
from tsrep.runs.schema import RunConfig
from tsrep.transfer.cache import complete, finish
from tsrep.transfer.job import job
from tsrep.transfer.schema import TransferConfig
from tsrep.transfer.selection import Selection
from tsrep.transfer.selector import Selector


def run_transfer(config: TransferConfig, console: Console) -> None:
    config = replace(config, out=str(Path(config.out or new_folder_name(config)).expanduser()))
    selector = Selector.load(Path(config.selector.path)) if config.selector.path else None
    listed = str(config.data.path or config.data.name)
    selection = Selection(config, [listed], selector.seed if selector else None)
    [target], stages = selection.targets, selection.stages
    goals = config.goals or target.goals[:1]
    if not selection.groups.pool:
        raise UsageError(f"Every set in pool is {target.name}, or related to it.")
    if selector:
        selector.check_fits(stages.pretraining_settings(), target)
    pairs = {} if selector else selection.pairs(config.selector.plan)
    every = [pair for part in pairs.values() for pair in part]
    for goal in goals:
        plan(stages.finetuning(goal, target, None, config.seed, test=True))

    with job(config, selection, console) as (folder, summary):

        def within(stage: RunConfig) -> RunConfig:
            wandb = replace(stage.wandb, group=stage.wandb.group or folder.path.resolve().name)
            return replace(stage, out=str(folder.path / stage.task), resume=True, wandb=wandb)

        complete(selection.own_models(every), "1. A model for each set", config.jobs, console)
        if selector:
            console.print(f"2. The selector in {config.selector.path}")
        else:
            trials = selection.labelling.trials(every)
            complete(trials, "2. Labelled pairs for the selector", config.jobs, console)
            selector = selection.trained(pairs)
            folder.write_table("labels", selection.labels(selector, pairs))
        selector.save(folder.path / "selector.pt")

        scores = selection.scores(selector, target)
        folder.write_table("selection", scores)
        console.print(f"3. Each candidate's chance of helping {target.name}")
        console.print(as_table(selection_cells(scores)))

        sources = selection.chosen(scores)
        console.print(f"\n4. Pretraining on the target and {len(sources)} of the candidates")
        pretrained = finish(within(stages.pretraining(target, sources, config.seed)), console)
        summary |= {"sources": ", ".join(each.name for each in sources), "final_run": goals[0]}
        for goal in goals:
            console.print(f"\n5 and 6. A new head to {goal}, fine-tuned with the encoder")
            stage = stages.finetuning(goal, target, str(pretrained.path), config.seed, test=True)
            print_results(tuned := finish(within(stage), console), console)
            results = tuned.read_summary().items()
            summary |= {key: value for key, value in results if key.startswith("test/")}

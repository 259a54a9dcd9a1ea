"""SMart's six steps, for one target."""

from pathlib import Path
from typing import Any

from rich.console import Console

from tsrep.config.schema import RunConfig
from tsrep.errors import UsageError
from tsrep.folder import RunFolder
from tsrep.pipelines.job import finish, within
from tsrep.pipelines.transfer.cache import complete
from tsrep.pipelines.transfer.config import TransferConfig
from tsrep.pipelines.transfer.job import run_selection_job
from tsrep.pipelines.transfer.selection import Selection
from tsrep.pipelines.transfer.selector import Selector
from tsrep.pipelines.transfer.tables import doubts, selection_cells, selector_cells
from tsrep.reports.terminal import print_results, rich_table
from tsrep.runs.runner import plan


def run_transfer(config: TransferConfig, console: Console) -> None:
    pipeline = Pipeline(config, console)
    run_selection_job(pipeline.config, pipeline.selection, pipeline.run, console)


class Pipeline:
    """Building one checks the settings and writes nothing."""

    def __init__(self, config: TransferConfig, console: Console) -> None:
        self.config, self._console = config, console
        self._saved = saved = (
            Selector.load(Path(config.selector.path)) if config.selector.path else None
        )
        listed = str(config.data.path or config.data.name)
        self.selection = selection = Selection(config, [listed], saved.seed if saved else None)
        [self._target] = selection.targets
        self._goals = config.goals or (
            ["regress"] if config.data.target else self._target.goals[:1]
        )
        if not selection.groups.pool:
            raise UsageError(f"Every set in pool is {self._target.name}, or related to it.")
        if saved:
            saved.check_fits(selection.stages.pretraining_settings(), self._target)
        self._pairs = {} if saved else selection.pairs(config.selector.plan)
        for goal in self._goals:
            plan(self._finetuning(goal, None))

    def run(self, folder: RunFolder) -> dict[str, Any]:
        selection, console, target = self.selection, self._console, self._target
        selector = self._selector(folder)
        selector.save(folder.path / "selector.pt")

        scores = selection.scores(selector, target)
        folder.write_table("selection", scores)
        console.print(f"\n3. Each candidate's score for {target.name}")
        console.print(rich_table(selection_cells(scores)))

        sources = selection.chosen(scores)
        console.print(f"\n4. Pretraining on the target and {len(sources)} of the candidates")
        pretraining = selection.stages.pretraining(target, sources, self.config.seed)
        pretrained = finish(within(self.config, "pretrain", pretraining), console)
        summary = {"sources": ", ".join(each.name for each in sources), "final_run": self._goals[0]}
        for goal in self._goals:
            console.print(f"\n5 and 6. A new head to {goal}, fine-tuned with the encoder")
            tuned = finish(
                within(self.config, goal, self._finetuning(goal, str(pretrained.path))), console
            )
            print_results(tuned, console)
            summary |= {
                key: x for key, x in tuned.read_summary().items() if key.startswith("test/")
            }
        return summary

    def _selector(self, folder: RunFolder) -> Selector:
        selection, console, jobs = self.selection, self._console, self.config.jobs
        every = [pair for part in self._pairs.values() for pair in part]
        complete(selection.own_models(every), "1. A model for each set", jobs, console)
        if self._saved:
            console.print(f"2. The selector in {self.config.selector.path}")
            return self._saved
        complete(selection.labelling.trials(every), "2. Labelled pairs", jobs, console)
        selector = selection.trained(self._pairs)
        folder.write_table("labels", labels := selection.labels(selector, self._pairs))
        console.print(rich_table(selector_cells(labels)))
        for doubt in doubts(labels):
            console.print(doubt)
        return selector

    def _finetuning(self, goal: str, init: str | None) -> RunConfig:
        return self.selection.stages.finetuning(
            goal, self._target, init, self.config.seed, test=True
        )

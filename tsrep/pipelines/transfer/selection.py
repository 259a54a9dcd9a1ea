"""SMart's first three steps: a model for each set, the selector, and each candidate's score."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import pandas as pd
import torch
from rich.console import Console
from torch import Tensor

from tsrep.data.notes import names
from tsrep.folder import mark_as_cache
from tsrep.pipelines.job import Work, run_job
from tsrep.pipelines.transfer.config import SelectionConfig
from tsrep.pipelines.transfer.pairs import Groups, Labelling, Pair, planned_pairs
from tsrep.pipelines.transfer.selector import Examples, Selector, fit_selector
from tsrep.pipelines.transfer.sets import DataSet, check_distinct, read_set, unrelated
from tsrep.pipelines.transfer.stages import Stages, Trial
from tsrep.runs.inference import best_task
from tsrep.utils.digests import digest

_THRESHOLD = 0.5


class Selection:
    """Scores the candidate sources, by trying each or by training a selector.

    Building one reads and checks every set, and writes nothing.
    """

    def __init__(
        self, config: SelectionConfig, targets: Sequence[str], seed: int | None = None
    ) -> None:
        self._settings = settings = config.selector
        self.seed = settings.seed if seed is None else seed
        read = partial(read_set, root=config.data.root, related=config.related)
        self.targets = list(map(read, targets))
        listed = [
            list(map(read, group))
            for group in (config.pool, settings.multivariate_train, settings.multivariate_val)
        ]
        every = [each for group in listed for each in group]
        check_distinct(self.targets)
        check_distinct(every)
        self.groups = Groups(*(unrelated(group, self.targets) for group in listed))
        self.sets = [*self.targets, *unrelated(every, self.targets)]
        self.left_out = [each.name for each in every if each not in self.sets[len(targets) :]]
        self.cache = Path(config.cache or Path(str(config.out)).absolute().parent / "cache")
        self.stages = Stages(config, self.cache, self.targets[0])
        self.labelling = Labelling(self.stages, self.seed)
        self._head_weights = cache(self._read_head_weights)

    def pairs(self, plan: int) -> dict[str, list[Pair]]:
        """Returns the selector's training and validation pairs under this plan."""
        return planned_pairs(self.groups, plan, self._settings)

    def candidates(self, target: DataSet) -> list[Pair]:
        """Returns the target's pair with each set in the pool."""
        return [Pair(source, target) for source in self.groups.pool]

    def own_models(self, pairs: Iterable[Pair] = ()) -> list[Trial]:
        """Returns the trials that pretrain on each target, candidate and paired set alone."""
        sets = [*self.targets, *self.groups.pool, *(each for pair in pairs for each in pair)]
        return list(map(self.labelling.trial, dict.fromkeys(sets)))

    def trained(self, pairs: Mapping[str, Sequence[Pair]]) -> Selector:
        """Trains and returns a selector. The pairs' trials must be complete."""
        every = [pair for part in pairs.values() for pair in part]
        sets = list(dict.fromkeys(each for pair in every for each in pair))
        train, val = (
            Examples(
                torch.tensor([list(map(sets.index, pair)) for pair in pairs[part]]),
                torch.tensor([self.labelling.row(pair)["helps"] for pair in pairs[part]]).long(),
            )
            for part in ("train", "val")
        )
        weights = torch.stack(list(map(self._head_weights, sets)))
        network = fit_selector(weights, train, val, self.seed)
        seen = sorted(set().union(*(each.marks for each in sets)))
        return Selector(network, self.seed, self.stages.pretraining_settings(), seen)

    def labels(self, selector: Selector, pairs: Mapping[str, Sequence[Pair]]) -> pd.DataFrame:
        """Returns a row per pair, with the selector's verdict beside the label."""
        return pd.DataFrame(
            {"part": part} | self.labelling.row(pair) | self._verdict(selector, pair)
            for part in pairs
            for pair in pairs[part]
        )

    def scores(self, selector: Selector | None, target: DataSet) -> pd.DataFrame:
        """Returns a row per candidate with its score, the best first.

        The score is the selector's chance that it helps or, without one, its measured gain.
        """
        verdict = partial(self._verdict, selector) if selector else self._measured
        table = pd.DataFrame(
            {"source": pair.source.name} | verdict(pair) for pair in self.candidates(target)
        )
        return table.sort_values("score", ascending=False, kind="stable")

    def chosen(self, scores: pd.DataFrame) -> list[DataSet]:
        """Returns the candidates that `scores` marks as selected, in the pool's order."""
        selected = set(scores["source"][scores["selected"]])
        return [each for each in self.groups.pool if each.name in selected]

    def _measured(self, pair: Pair) -> dict[str, float | bool]:
        row = self.labelling.row(pair)
        return {"score": row["gain"], "selected": row["helps"]}

    def _verdict(self, selector: Selector, pair: Pair) -> dict[str, float | bool]:
        score = selector.chance(*map(self._head_weights, pair))
        return {"score": score, "selected": score > _THRESHOLD}

    def _read_head_weights(self, data: DataSet) -> Tensor:
        trial = self.labelling.trial(data)
        network = best_task(trial.folder("pretrain"), trial.runs["pretrain"]).network
        return network.head_weights()  # type: ignore[operator]


def run_selection_job(
    config: SelectionConfig, selection: Selection, work: Work, console: Console
) -> None:
    """Sets up the cache, and runs `work` as a job whose data is all of the selection's sets."""
    checksums = "".join(each.checksum for each in selection.sets)
    targets = ", ".join(each.name for each in selection.targets)
    provenance = {"data/name": targets, "data/sha256": digest(checksums)}
    mark_as_cache(selection.cache)
    console.print(f"{targets} → {config.out}, cached in {selection.cache}")
    if selection.left_out:
        console.print(f"Left out, as a target or related to one: {names(selection.left_out)}.")
    run_job(replace(config, model=selection.stages.model), provenance, work, console)

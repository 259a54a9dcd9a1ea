"""The variants of SMart that an ablation compares."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from tsrep.errors import UsageError
from tsrep.pipelines.transfer.config import AblationConfig
from tsrep.pipelines.transfer.selection import Selection
from tsrep.pipelines.transfer.selector import Selector
from tsrep.pipelines.transfer.sets import DataSet
from tsrep.pipelines.transfer.stages import Trial
from tsrep.runs.runner import plan


class Arm(NamedTuple):
    """One variant of the method, on one target with one seed."""

    name: str
    target: DataSet
    seed: int
    sources: Sequence[DataSet] | None
    """The other sets that it pretrains on, or None if it is trained from scratch."""
    trial: Trial


class Arms:
    """Builds a target's arms, one for each variant and seed."""

    def __init__(self, selection: Selection, config: AblationConfig) -> None:
        self._selection, self._config = selection, config

    def check(self, target: DataSet) -> None:
        """Refuses a target that cannot be fine-tuned on and tested."""
        if target.files.test() is None:
            raise UsageError(f"The target {target.name} has no TEST file.")
        for goal in self._config.goals or target.goals:
            plan(self._selection.stages.finetuning(goal, target, None, 0))

    def fixed(self, target: DataSet) -> Iterator[Arm]:
        """Yields the arms that need no choice. The random one draws half of the pool per seed."""
        pool = self._selection.groups.pool
        for seed in self._config.seeds:
            order = np.random.default_rng([seed, *target.name.encode()]).permutation(len(pool))
            half = [pool[number] for number in sorted(order[: math.ceil(len(pool) / 2)])]
            yield self._arm("scratch", target, seed, None)
            yield self._arm("TST", target, seed, (), weight=0.0, literal=False)
            for mode in ("RATE", "RS", "RPW"):
                yield self._arm(mode, target, seed, (), mode=mode)
            yield self._arm("all", target, seed, pool)
            yield self._arm("random", target, seed, half)

    def chosen(self, name: str, target: DataSet, selector: Selector | None) -> list[Arm]:
        """Returns the arms with the selector's sources or, without one, those that helped."""
        sources = self._selection.chosen(self._selection.scores(selector, target))
        return [self._arm(name, target, seed, sources) for seed in self._config.seeds]

    def _arm(
        self,
        name: str,
        target: DataSet,
        seed: int,
        sources: Sequence[DataSet] | None,
        **recurrence: Any,
    ) -> Arm:
        goals = self._config.goals or target.goals
        trial = self._selection.stages.trial(target, sources, seed, goals, **recurrence)
        named = replace(trial, name=f"{target.name}, {name}, seed {seed}")
        return Arm(name, target, seed, sources, named)

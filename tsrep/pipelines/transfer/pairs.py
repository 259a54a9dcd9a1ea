"""Which pairs of sets train and choose the selector, and their labels."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from tsrep.errors import UsageError
from tsrep.pipelines.transfer.config import SelectorConfig
from tsrep.pipelines.transfer.sets import DataSet, unrelated
from tsrep.pipelines.transfer.stages import Stages, Trial
from tsrep.utils.digests import digest


class Pair(NamedTuple):
    """A source set, and a target set that pretraining on the source may help."""

    source: DataSet
    target: DataSet


class Groups(NamedTuple):
    """The sets that a selector may learn from. None is an evaluated target or related to one."""

    pool: list[DataSet]
    multivariate_train: list[DataSet]
    multivariate_val: list[DataSet]


def planned_pairs(groups: Groups, plan: int, settings: SelectorConfig) -> dict[str, list[Pair]]:
    """Returns the pairs that train and validate the selector, under `train` and `val`.

    A validation set is in no training pair, as either source or target.
    """

    def rank(*names: str) -> str:  # the same whatever else the pool holds, for the cache's sake
        return digest(repr((settings.seed, names)))

    def sampled(targets: Iterable[DataSet], sources: Sequence[DataSet]) -> list[Pair]:
        return [
            Pair(source, target)
            for target in targets
            for source in sorted(
                unrelated(sources, [target]), key=lambda each: rank(each.name, target.name)
            )[: settings.sources_per_set]
        ]

    if plan == 1:
        families = sorted({each.family for each in groups.pool}, key=rank)
        held = families[: max(1, round(settings.validation * len(families)))]
        val = [each for each in groups.pool if each.family in held]
    else:
        val = groups.multivariate_val
    pool = unrelated(groups.pool, val)
    train = pool + (unrelated(groups.multivariate_train, val) if plan == 3 else [])
    pairs = {"train": sampled(train, pool), "val": sampled(val, groups.pool)}
    if not all(pairs.values()):
        raise UsageError(
            "Training a selector takes at least three unrelated sets besides the target. Add some "
            "to pool, give selector.path, or set selector.learn=false to try each candidate."
        )
    return pairs


class Labelling:
    """Measures whether a source helps a target, by the error on its held-out hidden values."""

    def __init__(self, stages: Stages, seed: int) -> None:
        self._stages, self._seed = stages, seed

    def trials(self, pairs: Sequence[Pair]) -> list[Trial]:
        """Returns the trials that label these pairs: each target alone, and with each source."""
        alone = [self.trial(target) for target in dict.fromkeys(pair.target for pair in pairs)]
        return alone + [self.trial(pair.target, pair.source) for pair in pairs]

    def trial(self, target: DataSet, *sources: DataSet) -> Trial:
        """Returns the trial that pretrains on the target and any source."""
        return self._stages.tryout(target, sources, self._seed)

    def row(self, pair: Pair) -> dict[str, Any]:
        """Returns a pair's errors, its `gain` and its label, once its trials are complete.

        The gain is the share of the target's own error that the source takes away.
        """
        trials = self.trial(pair.target), self.trial(pair.target, pair.source)
        alone, together = (each.folder("pretrain").read_summary()["val/mse"] for each in trials)
        return {
            "source": pair.source.name,
            "target": pair.target.name,
            "helps": together < alone,
            "gain": 1 - together / alone if alone else 0.0,
            "val/mse_alone": alone,
            "val/mse_with": together,
        }

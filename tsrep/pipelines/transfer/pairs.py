"""Which pairs of sets train and choose the selector, and their labels."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from tsrep.errors import UsageError
from tsrep.pipelines.transfer.config import SelectorConfig
from tsrep.pipelines.transfer.sets import DataSet, unrelated
from tsrep.pipelines.transfer.stages import Stages, Trial
from tsrep.utils.digests import digest

_SCORES = {"classify": ("val/accuracy", 1), "regress": ("val/mae", -1)}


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
            "to pool, or give selector.path. To use sources without choosing, run "
            "conf=pretrain/smart with data.sources."
        )
    return pairs


class Labelling:
    """Labels whether a source helps a target, by its validation scores after equal training."""

    def __init__(self, stages: Stages, seed: int) -> None:
        self._stages, self._seed = stages, seed

    def trials(self, pairs: Sequence[Pair]) -> list[Trial]:
        """Returns the trials that label these pairs: each target alone, and with each source."""
        alone = [self._trial(target) for target in dict.fromkeys(pair.target for pair in pairs)]
        return alone + [self._trial(pair.target, pair.source) for pair in pairs]

    def row(self, pair: Pair) -> dict[str, Any]:
        """Returns a pair's scores and label, once its trials are complete.

        The source helps only if it wins at every goal, and a tie is no win.
        """
        trials = {"alone": self._trial(pair.target), "with": self._trial(pair.target, pair.source)}
        row: dict[str, float] = {}
        helps = True
        for goal in pair.target.goals:
            score, sign = _SCORES[goal]
            alone, together = (each.folder(goal).read_summary()[score] for each in trials.values())
            row |= {f"{score}_alone": alone, f"{score}_with": together}
            helps &= sign * together > sign * alone
        return {"source": pair.source.name, "target": pair.target.name, "helps": helps} | row

    def _trial(self, target: DataSet, *sources: DataSet) -> Trial:
        return self._stages.trial(target, sources, self._seed, target.goals)

"""The configs of a job's runs, and each one's place in the cache."""

import json
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from tsrep.config.loading import stage_config
from tsrep.config.schema import GeometryConfig, RunConfig, WandbConfig, settings_with
from tsrep.errors import UsageError
from tsrep.folder import RunFolder
from tsrep.pipelines.transfer.config import SelectionConfig
from tsrep.pipelines.transfer.sets import DataSet
from tsrep.runs.runner import plan
from tsrep.tasks.pretrain.config import PretrainConfig, RecurrenceConfig
from tsrep.utils.digests import digest, own_code_checksum
from tsrep.utils.dotted import dotted
from tsrep.utils.settings import ON_WEIGHTS

_RECIPES = {"pretrain": "pretrain/smart", "classify": "classify/tst", "regress": "regress/tst"}
# Under one mask each, a few series' error is mostly the luck of where the gaps fell.
_TRYOUT_MASKS = 256


@dataclass(frozen=True)
class Trial:
    """A pretraining, if any, and the fine-tunings that start from it, by task."""

    name: str
    runs: dict[str, RunConfig]

    def folder(self, task: str) -> RunFolder:
        """Returns the folder of the trial's run for this task."""
        return RunFolder(Path(str(self.runs[task].out)))


class Stages:
    """Builds the configs of a job's pretrainings and fine-tunings from their recipes."""

    def __init__(self, config: SelectionConfig, cache: Path, example: DataSet) -> None:
        """Tries the settings on the `example`, so that mistakes show before any work."""
        self._cache, self._final_target = cache, config.data.target
        self._validation = config.data.validation
        suffix = "_published" if config.model["name"] == "tst" else ""
        shared = {key: asdict(config)[key] for key in ("model", "trainer", "geometry", "wandb")}
        self._templates: dict[str, Any] = {}
        for task, recipe in _RECIPES.items():
            section = "pretrain" if task == "pretrain" else "finetune"
            own = getattr(config, section)
            # A stand-in, since `freeze` is refused without one.
            start = {"init": str(cache)} if own.get("freeze") else {}
            data: dict[str, Any] = {"root": config.data.root, "max_length": config.data.max_length}
            if section == "finetune":
                data["label_share"] = config.data.label_share
            try:
                template = stage_config(recipe + suffix, shared, own, {"data": data} | start)
            except UsageError as error:
                raise UsageError(f"In {section}: {error}") from error
            if template.data.validation:
                template.data.validation = self._validation
            self._templates[task] = template
        self.model, _, self._code = plan(self.pretraining(example, (), 0))
        for template in self._templates.values():
            template.model = self.model

    def pretraining(
        self, target: DataSet, sources: Sequence[DataSet], seed: int, **recurrence: Any
    ) -> PretrainConfig:
        """Returns the config that pretrains on the target and these sources.

        The sources' batches come on top of the target's, which stay as many as without them.
        """
        template = self._templates["pretrain"]
        listed = [each.listed for each in sorted(sources, key=lambda each: each.checksum)]
        data = replace(template.data, **target.location, sources=listed, test=False)
        if sources and data.epoch_steps:
            data.epoch_steps *= 2
        return replace(
            template, seed=seed, data=data, recurrence=replace(template.recurrence, **recurrence)
        )

    def finetuning(self, goal: str, target: DataSet, init: str | None, seed: int) -> RunConfig:
        """Returns the config that fine-tunes from the run in `init`, or trains from scratch."""
        template = self._templates[goal]
        data = replace(template.data, **target.location)
        if goal == "regress":
            data.target = self._final_target
        freeze = template.freeze if init else False
        return replace(template, seed=seed, data=data, init=init, freeze=freeze)

    def trial(
        self,
        target: DataSet,
        sources: Sequence[DataSet] | None,
        seed: int,
        goals: Sequence[str],
        **recurrence: Any,
    ) -> Trial:
        """Returns a trial in the cache that pretrains, and then fine-tunes and tests for each goal.

        With empty `sources` it pretrains on the target alone, and with None not at all.
        """
        runs: dict[str, RunConfig] = {}
        if sources is not None:
            pretraining = self.pretraining(target, sources, seed, **recurrence)
            runs["pretrain"] = self._cached(pretraining, target, _checksums(target, sources))
        init = runs["pretrain"].out if runs else None
        inputs = [target.files.checksum(test=True), Path(init or "").name]
        for goal in goals:
            runs[goal] = self._cached(self.finetuning(goal, target, init, seed), target, inputs)
        return Trial(target.name, runs)

    def tryout(self, target: DataSet, sources: Sequence[DataSet], seed: int) -> Trial:
        """Returns a trial in the cache whose error on held-out series judges the sources."""
        config = self._for_tryout(self.pretraining(target, sources, seed))
        name = " + ".join(each.name for each in (target, *sources))
        return Trial(name, {"pretrain": self._cached(config, target, _checksums(target, sources))})

    def pretraining_settings(self) -> dict[str, Any]:
        """Returns the settings that a selector's inputs depend on, apart from the seed."""
        config = self._for_tryout(self._templates["pretrain"])
        return _settings(config) | {"model/sha256": self._code}

    def _for_tryout(self, config: PretrainConfig) -> PretrainConfig:
        """Holds series out, and leaves out the recurrence plots, which take most of the time."""
        data = replace(config.data, validation=self._validation, min_validation_masks=_TRYOUT_MASKS)
        return replace(config, data=data, recurrence=RecurrenceConfig())

    def _cached(self, config: RunConfig, target: DataSet, inputs: Sequence[str]) -> RunConfig:
        """Places a run in the cache, under a checksum of its code, its inputs and its settings."""
        code = [own_code_checksum(), self._code]
        key = json.dumps([code, inputs, _settings(config)], sort_keys=True)
        readable = re.sub(r"[^\w-]", "_", target.name)[:60]
        name = f"{readable}-{config.task}-{digest(key)[:16]}"
        return replace(
            config,
            out=str(self._cache / name),
            resume=True,
            report=False,
            geometry=GeometryConfig(enabled=False),
            wandb=WandbConfig(mode="disabled"),
        )


def _checksums(target: DataSet, sources: Sequence[DataSet]) -> list[str]:
    return [target.checksum, *sorted(each.checksum for each in sources)]


def _settings(config: RunConfig) -> dict[str, Any]:
    settings = settings_with(ON_WEIGHTS, config.task, dict(dotted(asdict(config))))
    del settings["init"]  # a key has the name of that run in place of its path
    return settings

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
from tsrep.tasks.pretrain.config import PretrainConfig
from tsrep.utils.digests import digest, own_code_checksum
from tsrep.utils.dotted import dotted
from tsrep.utils.settings import ON_WEIGHTS

_RECIPES = {"pretrain": "pretrain/smart", "classify": "classify/tst", "regress": "regress/tst"}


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
        data = {key: getattr(config.data, key) for key in ("root", "validation", "max_length")}
        shared = {key: asdict(config)[key] for key in ("model", "trainer", "geometry", "wandb")}
        self._templates: dict[str, Any] = {}
        for task, recipe in _RECIPES.items():
            section = "pretrain" if task == "pretrain" else "finetune"
            own = getattr(config, section)
            # A stand-in, since `freeze` is refused without one.
            start = {"init": str(cache)} if own.get("freeze") else {}
            try:
                self._templates[task] = stage_config(recipe, shared, own, {"data": data} | start)
            except UsageError as error:
                raise UsageError(f"In {section}: {error}") from error
        self.model, _, self._code = plan(self.pretraining(example, (), 0))
        for template in self._templates.values():
            template.model = self.model

    def pretraining(
        self, target: DataSet, sources: Sequence[DataSet], seed: int, **recurrence: Any
    ) -> PretrainConfig:
        """Returns the config that pretrains on the target and these sources."""
        template = self._templates["pretrain"]
        listed = [each.listed for each in sorted(sources, key=lambda each: each.checksum)]
        data = replace(template.data, **target.location, sources=listed, test=False)
        return replace(
            template, seed=seed, data=data, recurrence=replace(template.recurrence, **recurrence)
        )

    def finetuning(
        self, goal: str, target: DataSet, init: str | None, seed: int, *, test: bool
    ) -> RunConfig:
        """Returns the config that fine-tunes from the run in `init`, or trains from scratch."""
        template = self._templates[goal]
        data = replace(template.data, **target.location, test=test)
        if goal == "regress":
            data.target = self._final_target if test else target.regression_target
        freeze = template.freeze if init else False
        return replace(template, seed=seed, data=data, init=init, freeze=freeze)

    def trial(
        self,
        target: DataSet,
        sources: Sequence[DataSet] | None,
        seed: int,
        goals: Sequence[str],
        *,
        test: bool = False,
        **recurrence: Any,
    ) -> Trial:
        """Returns a trial whose runs lie in the cache.

        With empty `sources` it pretrains on the target alone, and with None not at all.
        """
        runs: dict[str, RunConfig] = {}
        if sources is not None:
            checksums = [target.checksum, *sorted(each.checksum for each in sources)]
            pretraining = self.pretraining(target, sources, seed, **recurrence)
            runs["pretrain"] = self._cached(pretraining, target, checksums)
        init = runs["pretrain"].out if runs else None
        checksum = target.files.checksum(test=True) if test else target.checksum
        for goal in goals:
            finetuning = self.finetuning(goal, target, init, seed, test=test)
            runs[goal] = self._cached(finetuning, target, [checksum, Path(init or "").name])
        names = [each.name for each in sources or []]
        added = names if len(names) < 3 else [f"{len(names)} sources"]
        return Trial(" + ".join([target.name, *added]), runs)

    def pretraining_settings(self) -> dict[str, Any]:
        """Returns the settings that a selector's inputs depend on, apart from the seed."""
        return _settings(self._templates["pretrain"]) | {"model/sha256": self._code}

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


def _settings(config: RunConfig) -> dict[str, Any]:
    settings = settings_with(ON_WEIGHTS, config.task, dict(dotted(asdict(config))))
    del settings["init"]  # a key has the name of that run in place of its path
    return settings

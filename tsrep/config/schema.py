"""The keys that all tasks share, with their types and defaults."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, ClassVar, Literal

from tsrep.data.location import Location, absolute
from tsrep.errors import UsageError, at_least, unknown
from tsrep.registry import entry
from tsrep.utils.limits import MAX_POINTS
from tsrep.utils.settings import Effect, Role, role_of, setting


@dataclass
class OptimConfig:
    """The rate is `lr` for `hold` epochs; each later epoch multiplies it by `decay`."""

    name: Literal["adam", "radam"] = "adam"
    lr: float = 1e-4
    hold: int = 2
    decay: float = 0.5
    patience: int = 3
    """Validations without improvement before training stops."""
    min_delta: float = 0.0
    """What counts as an improvement, for `patience` and `plateau`."""
    plateau: int | None = None
    """Validations without improvement that halve the rate, down to `min_lr`."""
    min_lr: float = 0.0

    def __post_init__(self) -> None:
        at_least(1, "optim", hold=self.hold, patience=self.patience, plateau=self.plateau)
        if not (self.min_delta >= 0 and self.min_lr >= 0):
            raise UsageError("optim.min_delta and optim.min_lr must be 0 or more.")
        if not 0 < self.lr < math.inf:
            raise UsageError(f"optim.lr must be a positive number, not {self.lr}.")
        if not 0 < self.decay <= 1:
            raise UsageError(f"optim.decay must be above 0 and at most 1, not {self.decay}.")


@dataclass
class GeometryConfig:
    enabled: bool = setting(True, Effect.COVERAGE)
    every: int = setting(1, Effect.COVERAGE)
    points: int = 50_000
    layers: list[str] | None = None
    """Patterns over the model's module names; by default the model's own probes."""
    search: Literal["auto", "faiss", "torch"] = setting("auto", Effect.NONE)
    dim: int | str = "round"
    neighborhood: Literal["knn", "svd"] = "knn"
    estimators: list[str] = setting([], Effect.COVERAGE)

    effect: ClassVar[Effect] = Effect.GEOMETRY

    def __post_init__(self) -> None:
        at_least(1, "geometry", every=self.every)
        at_least(10, "geometry", points=self.points)
        if self.points > MAX_POINTS:
            raise UsageError(f"geometry.points is limited to {MAX_POINTS:,}, not {self.points:,}.")
        if isinstance(self.dim, int):
            at_least(1, "geometry", dim=self.dim)
        elif self.dim not in ("round", "ceil"):
            raise unknown("geometry.dim", self.dim, ["round", "ceil", "a number"])


@dataclass
class WandbConfig:
    mode: Literal["auto", "online", "offline", "disabled"] = "auto"
    project: str = "tsrep"
    group: str | None = None

    effect: ClassVar[Effect] = Effect.NONE


@dataclass
class Config:
    """What runs and jobs share."""

    task: str = "forecast"
    seed: int = 0
    out: str | None = setting(None, Effect.NONE)
    resume: bool = setting(False, Effect.NONE)
    report: bool = setting(True, Effect.NONE)
    """Whether to draw report.html at the end. `tsrep report` can draw it later."""
    data: Location = field(default_factory=Location)
    model: dict[str, Any] = field(default_factory=dict)
    """`name`, and that model's own arguments."""
    trainer: dict[str, Any] = field(default_factory=dict)
    """Arguments of Lightning's Trainer."""
    geometry: GeometryConfig = field(default_factory=GeometryConfig)
    wandb: WandbConfig = field(default_factory=WandbConfig)

    model_schema: ClassVar[type | None] = None
    """The dataclass of `model`. Without one, it is checked against the network's arguments."""
    free_keys: ClassVar[dict[str, Role]] = {
        "trainer.accelerator": Role(Effect.NONE),
        "trainer.enable_progress_bar": Role(Effect.NONE),
    }
    """The roles of keys in the sections that have no schema."""
    listed_by_name: ClassVar[tuple[str, ...]] = ()
    """Keys that hold a section for each name, and also take a plain list of the names."""

    @property
    def model_label(self) -> str:
        return self.model["name"].rpartition(":")[2]

    def __post_init__(self) -> None:
        self.data.complete()
        models = entry(self.task).models
        where, _, name = str(self.model.get("name", "")).rpartition(":")
        if not where and name not in models:
            raise unknown("model.name", name, [*models, "FILE.py:Class", "module:Class"])
        self.model["name"] = with_absolute_file(self.model["name"])
        if self.resume and not self.out:
            raise UsageError("resume=true needs out=, the folder of the run to continue.")
        check_seed("seed", self.seed)


@dataclass
class RunConfig(Config):
    trainer: dict[str, Any] = field(default_factory=lambda: {"max_epochs": 10})
    optim: OptimConfig = field(default_factory=OptimConfig)
    init: str | None = None
    """A run whose best checkpoint gives the network its first weights."""

    def data_settings(self) -> Any:
        """What the task loads its data from."""
        return self.data

    def task_settings(self) -> dict[str, Any]:
        """The task's arguments beyond the model, the data and the optimiser."""
        return {}

    def __post_init__(self) -> None:
        super().__post_init__()
        self.init = absolute(self.init)


@dataclass
class SupervisedConfig(RunConfig):
    freeze: bool = False
    """Train only the head, on the network of `init`."""

    def task_settings(self) -> dict[str, Any]:
        return {"freeze": self.freeze}

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.freeze and not self.init:
            raise UsageError("freeze=true needs init=, the run whose encoder is to be kept.")


def config_class(task: str) -> type[Config]:
    """Returns the schema of a task or a job."""
    return resolve_name(entry(task).config)


def settings_with(
    effects: Collection[Effect], task: str, settings: Mapping[str, Any]
) -> dict[str, Any]:
    """Returns those of a task's dotted settings that have one of these effects.

    Settings that only name data are left out, since its checksum stands for them.
    """
    roles = {key: role_of(config_class(task), key) for key in settings}
    return {
        key: settings[key]
        for key, role in roles.items()
        if role.effect in effects and not role.checksummed
    }


def with_absolute_file(code: str) -> str:
    """Any name but `FILE.py:name` stays as it is."""
    where, _, name = code.rpartition(":")
    return f"{absolute(where)}:{name}" if where.endswith(".py") else code


def source_of(name: str) -> Path | None:
    """Where a class of the user's would be read from, unless it is installed. Imports nothing."""
    if not (where := name.rpartition(":")[0]):
        return None
    return Path(where if where.endswith(".py") else where.replace(".", "/")).resolve()


def check_seed(key: str, seed: int) -> None:
    if not 0 <= seed < 2**32:
        raise UsageError(f"{key} must be from 0 to {2**32 - 1}, not {seed}.")

"""Every key of a run's config, with its type and default."""

import math
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Literal

from tsrep.data.cases.settings import (
    ClassificationDataConfig,
    MapDataConfig,
    PretrainingDataConfig,
    RegressionDataConfig,
)
from tsrep.data.location import Location, absolute
from tsrep.errors import UsageError, at_least, unknown
from tsrep.registry import entry
from tsrep.tasks.forecast.config import ForecastDataConfig
from tsrep.utils.limits import MAX_POINTS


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
    enabled: bool = True
    every: int = 1
    points: int = 50_000
    layers: list[str] | None = None
    """Patterns over the model's module names; by default the model's own probes."""
    search: Literal["auto", "faiss", "torch"] = "auto"
    dim: int | str = "round"
    neighborhood: Literal["knn", "svd"] = "knn"
    estimators: list[str] = field(default_factory=list)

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


@dataclass
class RecurrenceConfig:
    weight: float = 0.0
    """Of SMart's loss beside the masked MSE. 0 is TST."""
    mode: Literal["RATE", "RS", "RPW"] = "RPW"
    literal: bool = False
    """A sum over unscaled distances, in place of a mean over scaled ones."""

    def __post_init__(self) -> None:
        if not 0 <= self.weight < math.inf:
            raise UsageError(f"recurrence.weight must be 0 or more, not {self.weight}.")
        if not self.weight and (self.literal or self.mode != RecurrenceConfig.mode):
            raise UsageError("These recurrence.* keys need recurrence.weight above 0.")


@dataclass
class Config:
    """What runs and jobs share."""

    task: str = "forecast"
    seed: int = 0
    out: str | None = None
    resume: bool = False
    data: Location = field(default_factory=Location)
    model: dict[str, Any] = field(default_factory=dict)
    """`name`, and that model's own arguments."""
    trainer: dict[str, Any] = field(default_factory=dict)
    """Arguments of Lightning's Trainer."""
    geometry: GeometryConfig = field(default_factory=GeometryConfig)
    wandb: WandbConfig = field(default_factory=WandbConfig)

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

    checks_model: ClassVar[bool] = False
    """Whether `model` has a schema. If not, it is checked against the network's arguments."""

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
class ForecastConfig(RunConfig):
    data: ForecastDataConfig = field(default_factory=ForecastDataConfig)


@dataclass
class PretrainConfig(RunConfig):
    data: PretrainingDataConfig = field(default_factory=PretrainingDataConfig)
    recurrence: RecurrenceConfig = field(default_factory=RecurrenceConfig)

    def task_settings(self) -> dict[str, Any]:
        return {"recurrence": asdict(self.recurrence)}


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


@dataclass
class ClassifyConfig(SupervisedConfig):
    data: ClassificationDataConfig = field(default_factory=ClassificationDataConfig)
    class_weights: bool = False
    """Weigh each class inversely to its number of training series."""

    def task_settings(self) -> dict[str, Any]:
        return super().task_settings() | {"class_weights": self.class_weights}


@dataclass
class RegressConfig(SupervisedConfig):
    data: RegressionDataConfig = field(default_factory=RegressionDataConfig)


@dataclass
class MapConfig:
    dimensions: int = 2
    widths: list[int] = field(default_factory=lambda: [500, 500, 2000])
    """Of the hidden layers."""
    perplexity: float | None = None
    """By default 100, or a twentieth of the batch if that is less."""

    def __post_init__(self) -> None:
        if self.dimensions not in (2, 3):
            raise UsageError(f"map.dimensions is 2 or 3, not {self.dimensions}.")
        at_least(1, "map", widths=min(self.widths, default=1))
        if self.perplexity is not None and not self.perplexity > 1:
            raise UsageError(f"map.perplexity must be above 1, not {self.perplexity}.")


@dataclass
class MapStageConfig(RunConfig):
    data: MapDataConfig = field(default_factory=MapDataConfig)
    map: MapConfig = field(default_factory=MapConfig)
    stage: Literal["autoencode", "frozen", "joint", "unsupervised"] = "frozen"

    def task_settings(self) -> dict[str, Any]:
        return {"map": asdict(self.map), "stage": self.stage}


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

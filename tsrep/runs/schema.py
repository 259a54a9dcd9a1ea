"""Every key of a run's config, with its type and default."""

import math
from dataclasses import dataclass, field
from typing import Any, Literal

from tsrep.data.catalogue import check_name, usual_window
from tsrep.errors import UsageError, unknown
from tsrep.registry import MODELS, TASKS


@dataclass
class DataConfig:
    name: str = "ETTh1"
    root: str | None = None
    """Where named sets are looked for; by default $TSREP_DATA, else the user's cache folder."""
    lookback: int | None = None
    horizon: int | None = None
    """Both default to the data set's published ones."""
    batch_size: int = 32
    channels: list[str] | None = None
    """The columns to use; by default all."""
    target: str | None = None
    """The one column to forecast and score; by default all."""

    def complete(self) -> None:
        """Not `__post_init__`, which would also run on the defaults, before any override."""
        check_name(self.name)
        lookback, horizon = usual_window(self.name)
        self.lookback = lookback if self.lookback is None else self.lookback
        self.horizon = horizon if self.horizon is None else self.horizon
        _at_least(1, "data", lookback=self.lookback, horizon=self.horizon)
        _at_least(1, "data", batch_size=self.batch_size)


@dataclass
class OptimConfig:
    """Adam at `lr` for `hold` epochs; each later epoch multiplies the rate by `decay`."""

    lr: float = 1e-4
    hold: int = 2
    decay: float = 0.5
    patience: int = 3
    """Validations without improvement before training stops."""

    def __post_init__(self) -> None:
        _at_least(1, "optim", hold=self.hold, patience=self.patience)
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
        _at_least(1, "geometry", every=self.every)
        _at_least(10, "geometry", points=self.points)
        if isinstance(self.dim, int):
            _at_least(1, "geometry", dim=self.dim)
        elif self.dim not in ("round", "ceil"):
            raise unknown("geometry.dim", self.dim, ["round", "ceil", "a number"])


@dataclass
class WandbConfig:
    mode: Literal["auto", "online", "offline", "disabled"] = "auto"
    project: str = "tsrep"
    group: str | None = None


@dataclass
class RunConfig:
    task: str = "forecast"
    seed: int = 0
    out: str | None = None
    data: DataConfig = field(default_factory=DataConfig)
    model: dict[str, Any] = field(default_factory=dict)
    """`name`, and that model's own arguments."""
    optim: OptimConfig = field(default_factory=OptimConfig)
    trainer: dict[str, Any] = field(default_factory=lambda: {"max_epochs": 10})
    """Arguments of Lightning's Trainer."""
    geometry: GeometryConfig = field(default_factory=GeometryConfig)
    wandb: WandbConfig = field(default_factory=WandbConfig)

    def __post_init__(self) -> None:
        self.data.complete()
        if self.task not in TASKS:
            raise unknown("task", self.task, TASKS)
        if (model := str(self.model.get("name", ""))) not in MODELS:
            raise unknown("model.name", model, MODELS)
        if not 0 <= self.seed < 2**32:
            raise UsageError(f"seed must be from 0 to {2**32 - 1}, not {self.seed}.")


def _at_least(least: int, section: str, **values: int) -> None:
    for key, value in values.items():
        if value < least:
            raise UsageError(f"{section}.{key} must be at least {least}, not {value}.")

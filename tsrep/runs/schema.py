"""Every key of a run's config, with its type and default."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from tsrep.data.settings import DataConfig
from tsrep.errors import UsageError, at_least, unknown
from tsrep.limits import MAX_POINTS
from tsrep.registry import MODELS, TASKS


@dataclass
class OptimConfig:
    """Adam at `lr` for `hold` epochs; each later epoch multiplies the rate by `decay`."""

    lr: float = 1e-4
    hold: int = 2
    decay: float = 0.5
    patience: int = 3
    """Validations without improvement before training stops."""

    def __post_init__(self) -> None:
        at_least(1, "optim", hold=self.hold, patience=self.patience)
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
class RunConfig:
    task: str = "forecast"
    seed: int = 0
    out: str | None = None
    resume: bool = False
    data: DataConfig = field(default_factory=DataConfig)
    model: dict[str, Any] = field(default_factory=dict)
    """`name`, and that model's own arguments."""
    optim: OptimConfig = field(default_factory=OptimConfig)
    trainer: dict[str, Any] = field(default_factory=lambda: {"max_epochs": 10})
    """Arguments of Lightning's Trainer."""
    geometry: GeometryConfig = field(default_factory=GeometryConfig)
    wandb: WandbConfig = field(default_factory=WandbConfig)

    @property
    def model_label(self) -> str:
        return self.model["name"].rpartition(":")[2]

    def __post_init__(self) -> None:
        self.data.complete()
        if self.task not in TASKS:
            raise unknown("task", self.task, TASKS)
        where, _, name = str(self.model.get("name", "")).rpartition(":")
        if not where and name not in MODELS:
            raise unknown("model.name", name, [*MODELS, "FILE.py:Class", "module:Class"])
        if where.endswith(".py"):
            self.model["name"] = f"{Path(where).expanduser().absolute()}:{name}"
        if self.resume and not self.out:
            raise UsageError("resume=true needs out=, the folder of the run to continue.")
        if not 0 <= self.seed < 2**32:
            raise UsageError(f"seed must be from 0 to {2**32 - 1}, not {self.seed}.")

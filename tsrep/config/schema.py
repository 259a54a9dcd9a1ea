"""The keys that all tasks share, with their types and defaults."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, ClassVar, Literal

from tsrep.data.location import Location, absolute
from tsrep.errors import UsageError, at_least, unknown
from tsrep.registry import PRETRAINED, entry
from tsrep.utils.limits import MAX_POINTS
from tsrep.utils.settings import Effect, Role, role_of, setting


@dataclass
class OptimConfig:
    """The `optim.*` keys: the optimiser, its learning rate's schedule and early stopping."""

    name: Literal["adam", "radam"] = "adam"
    """The optimiser: `adam` or `radam`."""
    lr: float = 1e-4
    """The learning rate at the start."""
    weight_decay: float = 0.0
    """Each step shrinks every weight by this share of itself times the rate, as in AdamW."""
    cycle: bool = False
    """Whether the rate rises to `lr` and falls to 0 over the run, whose last epoch is then kept.

    It takes the place of `hold`, `decay`, `patience` and `plateau`.
    """
    hold: int = 2
    """The number of epochs that run at `lr` before the rate starts to decay."""
    decay: float = 0.5
    """The factor by which each epoch after `hold` multiplies the learning rate."""
    patience: int = 3
    """The number of validations without improvement after which training stops."""
    min_delta: float = 0.0
    """The gain that a score must exceed to count as an improvement for `patience` and `plateau`."""
    plateau: int | None = None
    """The number of validations without improvement that halves the rate; null for never."""
    min_lr: float = 0.0
    """The learning rate below which `plateau` does not halve."""

    def __post_init__(self) -> None:
        at_least(1, "optim", hold=self.hold, patience=self.patience, plateau=self.plateau)
        if not (self.min_delta >= 0 and self.min_lr >= 0):
            raise UsageError("optim.min_delta and optim.min_lr must be 0 or more.")
        if not 0 < self.lr < math.inf:
            raise UsageError(f"optim.lr must be a positive number, not {self.lr}.")
        if not 0 <= self.weight_decay < 1 / self.lr:
            raise UsageError("optim.weight_decay must be 0 or more, and under 1 / optim.lr.")
        if not 0 < self.decay <= 1:
            raise UsageError(f"optim.decay must be above 0 and at most 1, not {self.decay}.")


@dataclass
class GeometryConfig:
    """The `geometry.*` keys: which layers are measured, when and how."""

    enabled: bool = setting(True, Effect.COVERAGE)
    """Whether to measure the layers' geometry during training."""
    every: int = setting(1, Effect.COVERAGE)
    """Measures every nth epoch, and always the untrained model and the best and last epochs."""
    points: int = 50_000
    """The number of points in each layer's cloud, up to 2,000,000."""
    layers: list[str] | None = None
    """Patterns over the names of the modules to measure; by default the model's own probes."""
    search: Literal["auto", "faiss", "torch"] = setting("auto", Effect.NONE)
    """The neighbour search: `faiss`, `torch`, or `auto` for FAISS on a GPU if its GPU build is
    installed, and otherwise torch.
    """
    dim: int | str = "round"
    """The dimension of the fit behind `mapc`: a number, or `round` or `ceil` of `id`."""
    neighborhood: Literal["knn", "svd"] = "knn"
    """The neighbourhoods that `mapc` is fitted on: `knn`, or the paper's `svd`."""
    estimators: list[str] = setting([], Effect.COVERAGE)
    """Further estimators of intrinsic dimension, such as [MLE,lPCA]."""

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
class PenaltyConfig:
    """The `penalty.*` keys: a layer's geometry as a term of the training loss."""

    id: float = 0.0
    """The weight of the layer's dimension. Above 0 it lowers it, and below 0 it raises it."""
    curvature: float = 0.0
    """The weight of its curvature × radius. Above 0 it lowers it, and below 0 it raises it."""
    layer: str | None = None
    """The module's name; by default the last of the widest among the model's own probes."""

    def __post_init__(self) -> None:
        if not (math.isfinite(self.id) and math.isfinite(self.curvature)):
            raise UsageError("penalty.id and penalty.curvature must be finite.")

    @property
    def is_set(self) -> bool:
        """Whether either weight is not 0."""
        return bool(self.id or self.curvature)


@dataclass
class WandbConfig:
    """The `wandb.*` keys: whether and where a run is logged to Weights & Biases."""

    mode: Literal["auto", "online", "offline", "disabled"] = "auto"
    """One of `online`, `offline`, `disabled` and `auto`, which follows $WANDB_MODE or else is
    online if you are logged in.
    """
    project: str = "tsrep"
    """The W&B project that the run is logged to."""
    group: str | None = None
    """The W&B group. In a sweep or a job it defaults to the name of that folder."""

    effect: ClassVar[Effect] = Effect.NONE


@dataclass
class Config:
    """The keys that every run and every job has."""

    task: str = "forecast"
    """The task or job, which decides what other keys there are."""
    seed: int = 0
    """Seeds the weights, the batches, dropout and the sample that is measured."""
    out: str | None = setting(None, Effect.NONE)
    """The folder to write to; by default a new one in `runs`."""
    resume: bool = setting(False, Effect.NONE)
    """Whether to continue the run in `out`. If there is none, it is started."""
    report: bool = setting(True, Effect.NONE)
    """Whether to draw report.html at the end. `tsrep report` can draw it later."""
    data: Location = field(default_factory=Location)
    """Where the data is, and how it is prepared."""
    model: dict[str, Any] = field(default_factory=dict)
    """The model's `name`, and that model's own arguments."""
    trainer: dict[str, Any] = field(default_factory=dict)
    """Arguments of Lightning's Trainer, except those that the run sets itself."""
    geometry: GeometryConfig = field(default_factory=GeometryConfig)
    """How the layers are measured."""
    wandb: WandbConfig = field(default_factory=WandbConfig)
    """How the run is logged to Weights & Biases."""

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
        """The model's name without its file or module."""
        return self.model["name"].rpartition(":")[2]

    def __post_init__(self) -> None:
        self.data.complete()
        models = entry(self.task).models
        where, _, name = str(self.model.get("name", "")).rpartition(":")
        if not where and name not in models:
            raise unknown("model.name", name, [*models, "FILE.py:Class", "module:Class"])
        self.model["name"] = with_absolute_file(self.model["name"])
        source = str(self.model.get("pretrained"))
        if self.model["name"] in PRETRAINED and Path(source).expanduser().is_dir():
            self.model["pretrained"] = absolute(source)
        if self.resume and not self.out:
            raise UsageError("resume=true needs out=, the folder of the run to continue.")
        check_seed("seed", self.seed)


@dataclass
class RunConfig(Config):
    """The keys of a run, which trains one model."""

    trainer: dict[str, Any] = field(default_factory=lambda: {"max_epochs": 10})
    """Arguments of Lightning's Trainer, except those that the run sets itself."""
    optim: OptimConfig = field(default_factory=OptimConfig)
    """The optimiser, its schedule and early stopping."""
    penalty: PenaltyConfig = field(default_factory=PenaltyConfig)
    """The weights of a layer's dimension and curvature in the training loss."""
    init: str | None = None
    """A run whose best checkpoint gives the network its first weights."""
    keep_epochs: bool = setting(False, Effect.COVERAGE)
    """Whether to keep the weights of every measured epoch, for `checkpoint=EPOCH`."""

    def data_settings(self) -> Any:
        """Returns the settings that the task loads its data from."""
        return self.data

    def task_settings(self) -> dict[str, Any]:
        """Returns the task's arguments beyond the model, the data and the optimiser."""
        return {}

    def __post_init__(self) -> None:
        super().__post_init__()
        self.init = absolute(self.init)
        if self.penalty.is_set and self.trainer.get("precision") in ("16-true", "bf16-true"):
            raise UsageError("A penalty needs float32 weights. Use a mixed trainer.precision.")


@dataclass
class SupervisedConfig(RunConfig):
    """The keys of a run that trains an encoder and a head on labels."""

    model: dict[str, Any] = field(default_factory=lambda: {"name": "conv_tst"})
    """The encoder's `name` and its own arguments; by default those in `init`, or `conv_tst`."""
    freeze: bool = False
    """Whether to train only the head, and keep a pretrained encoder as it is."""
    pooling: bool = False
    """Whether the head reads each feature's mean and maximum over the steps, and not every step."""

    def task_settings(self) -> dict[str, Any]:
        return {"freeze": self.freeze, "pooling": self.pooling}

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.trainer.get("max_epochs") == 0:
            raise UsageError("The head starts untrained, so trainer.max_epochs must not be 0.")
        if self.freeze and not self.init and self.model["name"] not in PRETRAINED:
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
    """Makes the path in `FILE.py:name` absolute. Any other name is returned as it is."""
    where, _, name = code.rpartition(":")
    return f"{absolute(where)}:{name}" if where.endswith(".py") else code


def source_of(name: str) -> Path | None:
    """Returns where a user's class would be read from if it is not installed.

    Nothing is imported. A bundled model's name gives None.
    """
    if not (where := name.rpartition(":")[0]):
        return None
    return Path(where if where.endswith(".py") else where.replace(".", "/")).resolve()


def check_seed(key: str, seed: int) -> None:
    """Raises an error unless the seed fits in 32 unsigned bits."""
    if not 0 <= seed < 2**32:
        raise UsageError(f"{key} must be from 0 to {2**32 - 1}, not {seed}.")

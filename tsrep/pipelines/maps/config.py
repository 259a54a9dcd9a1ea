"""The keys of the job that maps a classifier's features."""

from dataclasses import dataclass, field
from typing import ClassVar

from tsrep.config.schema import Config
from tsrep.data.location import Location, absolute
from tsrep.errors import UsageError, at_least
from tsrep.tasks.maps.config import MapConfig
from tsrep.utils.settings import Effect, setting

_MAX_BATCH_SIZE = 10_000


@dataclass
class SampleConfig(Location):
    """The data is the classifier's. A path or root says where it has moved."""

    batch_size: int = setting(2048, Effect.TRAINING, inherited="never")
    points: int | None = setting(20_480, Effect.DATA, inherited="never")
    """The most training series that the maps learn from."""
    min_epoch_steps: int = setting(5, Effect.TRAINING, inherited="never")

    usual_name: ClassVar[str] = ""

    def complete(self) -> None:
        super().complete()
        at_least(5, "data", batch_size=self.batch_size, points=self.points)
        if self.batch_size > _MAX_BATCH_SIZE:
            raise UsageError(f"data.batch_size is limited to {_MAX_BATCH_SIZE:,}: P is its square.")


@dataclass
class StageConfig:
    lr: float = 1e-2
    epochs: int = 200
    patience: int = 5


@dataclass
class AutoencodeConfig:
    lr: float = 1e-3
    epochs: int = 50
    """For each of the map's layers."""


@dataclass
class EmbedConfig(Config):
    init: str | None = None
    """The classifier's run."""
    data: SampleConfig = field(default_factory=SampleConfig)
    map: MapConfig = field(default_factory=MapConfig)
    autoencode: AutoencodeConfig = field(default_factory=AutoencodeConfig)
    frozen: StageConfig = field(default_factory=StageConfig)
    joint: StageConfig = field(default_factory=lambda: StageConfig(1e-3, 100, 6))
    """At the published 1e-2, the first steps undo the frozen stage's map."""
    unsupervised: StageConfig = field(default_factory=StageConfig)
    """With 0 epochs this baseline is left out."""

    def __post_init__(self) -> None:
        if not (self.init and self.model):
            raise UsageError("Name the folder of a classifier's run with init=.")
        super().__post_init__()
        self.init = absolute(self.init)
        for stage in ("autoencode", "frozen", "joint", "unsupervised"):
            at_least(int(stage != "unsupervised"), stage, epochs=getattr(self, stage).epochs)
        for key in self.trainer.keys() & {"max_epochs", "max_steps"}:
            raise UsageError(
                f"Set each stage's own length, such as frozen.epochs, not trainer.{key}."
            )

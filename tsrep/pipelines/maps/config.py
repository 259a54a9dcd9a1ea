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
    """The `data.*` keys of a map.

    The data is the classifier's, so a path or a root only says where it has moved.
    """

    batch_size: int = setting(2048, Effect.TRAINING, inherited="never")
    """The number of series in a batch, at most 10,000. Batches are drawn once, and each keeps its
    matrix P of neighbour probabilities.
    """
    points: int | None = setting(20_480, Effect.DATA, inherited="never")
    """The most training series that the maps learn from; null for all."""
    min_epoch_steps: int = setting(5, Effect.TRAINING, inherited="never")
    """The fewest steps in an epoch. A small set is gone through several times to reach them."""

    usual_name: ClassVar[str] = ""

    def complete(self) -> None:
        super().complete()
        at_least(5, "data", batch_size=self.batch_size, points=self.points)
        if self.batch_size > _MAX_BATCH_SIZE:
            raise UsageError(f"data.batch_size is limited to {_MAX_BATCH_SIZE:,}: P is its square.")


@dataclass
class StageConfig:
    """The schedule of a stage that trains on the t-SNE loss."""

    lr: float = 1e-2
    """The stage's learning rate at the start. It is halved when the loss stops improving."""
    epochs: int = 200
    """The most epochs that the stage trains for."""
    patience: int = 5
    """The number of epochs without improvement after which the stage stops."""


@dataclass
class AutoencodeConfig:
    """The schedule of the stage that pretrains the map, layer by layer, as an autoencoder."""

    lr: float = 1e-3
    """The learning rate of the autoencoder stage."""
    epochs: int = 50
    """The number of epochs for each of the map's layers."""


@dataclass
class EmbedConfig(Config):
    """The keys of the job that trains and scores t-SNE maps of a classifier's features."""

    init: str | None = None
    """The folder of the classifier's run, which is only read."""
    data: SampleConfig = field(default_factory=SampleConfig)
    """How the classifier's data is sampled and batched."""
    map: MapConfig = field(default_factory=MapConfig)
    """The network that places the features, and its t-SNE loss."""
    autoencode: AutoencodeConfig = field(default_factory=AutoencodeConfig)
    """The stage that pretrains the map to reconstruct the features."""
    frozen: StageConfig = field(default_factory=StageConfig)
    """The stage that trains the map on the classifier's features as they are."""
    joint: StageConfig = field(default_factory=lambda: StageConfig(1e-3, 100, 6))
    """The stage that trains the map together with a copy of the classifier.

    At the published rate of 1e-2, its first steps undo the frozen stage's map.
    """
    unsupervised: StageConfig = field(default_factory=StageConfig)
    """A baseline that trains both networks from random weights. With 0 epochs it is left out."""

    def __post_init__(self) -> None:
        if not (self.init and self.model):
            raise UsageError("Name the folder of a classifier's run with init=.")
        super().__post_init__()
        self.init = absolute(self.init)
        for stage in ("autoencode", "frozen", "joint", "unsupervised"):
            at_least(0 if stage == "unsupervised" else 1, stage, epochs=getattr(self, stage).epochs)
        for key in self.trainer.keys() & {"max_epochs", "max_steps"}:
            raise UsageError(
                f"Set each stage's own length, such as frozen.epochs, not trainer.{key}."
            )

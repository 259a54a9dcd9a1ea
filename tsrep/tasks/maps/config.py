"""The keys of one stage of a map."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from tsrep.config.schema import RunConfig
from tsrep.data.cases.settings import ClassificationDataConfig
from tsrep.errors import UsageError, at_least
from tsrep.utils.settings import Effect, setting


@dataclass
class MapDataConfig(ClassificationDataConfig):
    """The `data.*` keys of one stage of a map."""

    points: int | None = setting(None, Effect.DATA, inherited="never")
    """The most training series that the map learns from."""
    split_seed: int = 0
    """The classifier's seed, so that the same series are held out and the scale is the same."""


@dataclass
class MapConfig:
    """The `map.*` keys: the mapping network and its t-SNE loss."""

    dimensions: int = 2
    """The number of the map's axes, 2 or 3."""
    widths: list[int] = field(default_factory=lambda: [500, 500, 2000])
    """The widths of the mapping network's hidden layers."""
    perplexity: float | None = None
    """The effective number of neighbours; by default 100, or a twentieth of the batch if less."""

    def __post_init__(self) -> None:
        if self.dimensions not in (2, 3):
            raise UsageError(f"map.dimensions is 2 or 3, not {self.dimensions}.")
        at_least(1, "map", widths=min(self.widths, default=1))
        if self.perplexity is not None and not self.perplexity > 1:
            raise UsageError(f"map.perplexity must be above 1, not {self.perplexity}.")


@dataclass
class MapStageConfig(RunConfig):
    """The config of a run that trains one stage of a map."""

    data: MapDataConfig = field(default_factory=MapDataConfig)
    """The classifier's data, and how much of it to learn from."""
    map: MapConfig = field(default_factory=MapConfig)
    """The mapping network and its loss."""
    stage: Literal["autoencode", "frozen", "joint", "unsupervised"] = "frozen"
    """What is trained: the mapper (`autoencode`, `frozen`), or both (`joint`, `unsupervised`)."""
    pooling: bool = False
    """Whether the features are pooled over the steps, as the classifier's are."""

    def task_settings(self) -> dict[str, Any]:
        return {"map": asdict(self.map), "stage": self.stage, "pooling": self.pooling}

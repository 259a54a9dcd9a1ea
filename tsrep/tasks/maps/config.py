"""The keys of one stage of a map."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from tsrep.config.schema import RunConfig
from tsrep.data.cases.settings import ClassificationDataConfig
from tsrep.errors import UsageError, at_least
from tsrep.utils.settings import Effect, setting


@dataclass
class MapDataConfig(ClassificationDataConfig):
    points: int | None = setting(None, Effect.DATA, inherited="never")
    """The most training series that the map learns from."""
    split_seed: int = 0
    """The classifier's, so that the same series are held out and the scale is the same."""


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

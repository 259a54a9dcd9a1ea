"""The keys of classification."""

from dataclasses import dataclass, field
from typing import Any

from tsrep.config.schema import SupervisedConfig
from tsrep.data.cases.settings import ClassificationDataConfig
from tsrep.errors import UsageError


@dataclass
class ClassifyConfig(SupervisedConfig):
    """The config of a classification run."""

    data: ClassificationDataConfig = field(default_factory=ClassificationDataConfig)
    """The labelled series, or the order book, to classify."""
    class_weights: bool = False
    """Whether the loss weighs each class inversely to its number of training series."""
    label_smoothing: float = 0.0
    """The share of each training label that the loss spreads over all classes."""

    def task_settings(self) -> dict[str, Any]:
        own = {"class_weights": self.class_weights, "label_smoothing": self.label_smoothing}
        return super().task_settings() | own

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 <= self.label_smoothing < 1:
            raise UsageError(f"label_smoothing is a share below 1, not {self.label_smoothing}.")

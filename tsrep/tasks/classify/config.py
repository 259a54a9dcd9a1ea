"""The keys of classification."""

from dataclasses import dataclass, field
from typing import Any

from tsrep.config.schema import SupervisedConfig
from tsrep.data.cases.settings import ClassificationDataConfig


@dataclass
class ClassifyConfig(SupervisedConfig):
    """The config of a classification run."""

    data: ClassificationDataConfig = field(default_factory=ClassificationDataConfig)
    """The labelled series, or the order book, to classify."""
    class_weights: bool = False
    """Whether the loss weighs each class inversely to its number of training series."""

    def task_settings(self) -> dict[str, Any]:
        return super().task_settings() | {"class_weights": self.class_weights}

"""The keys of classification."""

from dataclasses import dataclass, field
from typing import Any

from tsrep.config.schema import SupervisedConfig
from tsrep.data.cases.settings import ClassificationDataConfig


@dataclass
class ClassifyConfig(SupervisedConfig):
    data: ClassificationDataConfig = field(default_factory=ClassificationDataConfig)
    class_weights: bool = False
    """Weigh each class inversely to its number of training series."""

    def task_settings(self) -> dict[str, Any]:
        return super().task_settings() | {"class_weights": self.class_weights}

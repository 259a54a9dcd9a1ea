"""The keys of regression."""

from dataclasses import dataclass, field
from typing import Any

from tsrep.config.schema import SupervisedConfig
from tsrep.data.cases.settings import RegressionDataConfig


@dataclass
class RegressConfig(SupervisedConfig):
    """The config of a regression run."""

    data: RegressionDataConfig = field(default_factory=RegressionDataConfig)
    """The series, and the quantity to predict from them."""
    from_baseline: bool = False
    """Whether the model starts as its baseline, and learns only what that misses."""

    def task_settings(self) -> dict[str, Any]:
        return super().task_settings() | {"from_baseline": self.from_baseline}

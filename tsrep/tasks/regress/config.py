"""The keys of regression."""

from dataclasses import dataclass, field

from tsrep.config.schema import SupervisedConfig
from tsrep.data.cases.settings import RegressionDataConfig


@dataclass
class RegressConfig(SupervisedConfig):
    data: RegressionDataConfig = field(default_factory=RegressionDataConfig)

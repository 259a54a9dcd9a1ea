"""The keys of regression."""

from dataclasses import dataclass, field

from tsrep.config.schema import SupervisedConfig
from tsrep.data.cases.settings import RegressionDataConfig


@dataclass
class RegressConfig(SupervisedConfig):
    """The config of a regression run."""

    data: RegressionDataConfig = field(default_factory=RegressionDataConfig)
    """The series, and the quantity to predict from them."""

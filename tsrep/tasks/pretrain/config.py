"""The keys of pretraining."""

import math
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from tsrep.config.schema import RunConfig
from tsrep.data.cases.settings import (
    PretrainingDataConfig,
)
from tsrep.errors import UsageError


@dataclass
class RecurrenceConfig:
    weight: float = 0.0
    """Of SMart's loss beside the masked MSE. 0 is TST."""
    mode: Literal["RATE", "RS", "RPW"] = "RPW"
    literal: bool = False
    """A sum over unscaled distances, in place of a mean over scaled ones."""

    def __post_init__(self) -> None:
        if not 0 <= self.weight < math.inf:
            raise UsageError(f"recurrence.weight must be 0 or more, not {self.weight}.")
        if not self.weight and (self.literal or self.mode != RecurrenceConfig.mode):
            raise UsageError("These recurrence.* keys need recurrence.weight above 0.")


@dataclass
class PretrainConfig(RunConfig):
    data: PretrainingDataConfig = field(default_factory=PretrainingDataConfig)
    recurrence: RecurrenceConfig = field(default_factory=RecurrenceConfig)

    def task_settings(self) -> dict[str, Any]:
        return {"recurrence": asdict(self.recurrence)}

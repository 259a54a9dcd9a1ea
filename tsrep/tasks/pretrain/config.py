"""The keys of pretraining."""

import math
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from tsrep.config.schema import RunConfig
from tsrep.data.cases.settings import PretrainingDataConfig
from tsrep.errors import UsageError


@dataclass
class RecurrenceConfig:
    """The `recurrence.*` keys, which add SMart's loss on recurrence plots."""

    weight: float = 0.0
    """The weight of SMart's recurrence loss beside the masked MSE. 0 is plain TST."""
    mode: Literal["RATE", "RS", "RPW"] = "RPW"
    """Which layers recover which orders of plot.

    `RATE` recovers every order from the last layer, `RS` order k from layer k, and `RPW` every
    order up to k from layer k.
    """
    literal: bool = False
    """Whether to sum the errors of unscaled distances, in place of a mean over scaled ones."""

    def __post_init__(self) -> None:
        if not 0 <= self.weight < math.inf:
            raise UsageError(f"recurrence.weight must be 0 or more, not {self.weight}.")
        if not self.weight and (self.literal or self.mode != RecurrenceConfig.mode):
            raise UsageError("These recurrence.* keys need recurrence.weight above 0.")


@dataclass
class PretrainConfig(RunConfig):
    """The config of a masked pretraining run."""

    data: PretrainingDataConfig = field(default_factory=PretrainingDataConfig)
    """The series to pretrain on, and their masks."""
    model: dict[str, Any] = field(default_factory=lambda: {"name": "conv_tst"})
    """The encoder's `name` and its own arguments; by default those in `init`, or `conv_tst`."""
    from_baseline: bool = False
    """Whether the model reads the interpolated series, and learns only what that misses."""
    recurrence: RecurrenceConfig = field(default_factory=RecurrenceConfig)
    """SMart's loss, which is off by default."""

    def task_settings(self) -> dict[str, Any]:
        return {"recurrence": asdict(self.recurrence), "from_baseline": self.from_baseline}

"""The config of a NeuralProphet run, whose `model` has a schema of its own."""

from dataclasses import asdict, dataclass, field
from typing import Any, ClassVar

from tsrep.config.loading import typed_section
from tsrep.config.schema import OptimConfig, RunConfig, with_absolute_file
from tsrep.errors import UsageError
from tsrep.tasks.neuralprophet.settings import (
    ProphetDataConfig,
    ProphetModelConfig,
    ProphetSettings,
)


@dataclass
class OneCycleConfig(OptimConfig):
    """The `optim.*` keys of NeuralProphet, whose one-cycle schedule leaves only `lr` to set."""

    lr: float | None = None  # type: ignore[assignment]
    """The peak learning rate of any hidden layers; by default the best of a few short trials."""

    def __post_init__(self) -> None:
        usual = OptimConfig() if self.lr is None else OptimConfig(lr=self.lr)
        if vars(self) | {"lr": usual.lr} != vars(usual):
            raise UsageError(
                "NeuralProphet has its own schedule, so of optim.* only lr can be set."
            )


@dataclass
class ProphetConfig(RunConfig):
    """The config of a NeuralProphet run."""

    data: ProphetDataConfig = field(default_factory=ProphetDataConfig)
    """The table to read, and its windows."""
    optim: OneCycleConfig = field(default_factory=OneCycleConfig)
    """The optimiser, of which only the learning rate can be set."""
    trainer: dict[str, Any] = field(default_factory=dict)
    """Any argument of Lightning's Trainer. Only hidden layers take more than one epoch."""

    model_schema: ClassVar[type | None] = ProphetModelConfig
    listed_by_name: ClassVar[tuple[str, ...]] = (
        "model.events",
        "model.future_regressors",
        "model.lagged_regressors",
    )

    def data_settings(self) -> ProphetSettings:
        return ProphetSettings(self.data, typed_section("model", ProphetModelConfig, self.model))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.model["name"] != ProphetModelConfig.name or self.init:
            raise UsageError("This task trains NeuralProphet from scratch: no model.name or init.")
        if self.penalty.is_set:
            raise UsageError("NeuralProphet's weights are solved for, so it takes no penalty.*.")
        if self.geometry.neighborhood == "svd":
            raise UsageError(
                "svd neighbourhoods perturb an input window, which NeuralProphet lacks."
            )
        if self.model.get("holidays") is False:
            raise UsageError("YAML reads NO as false. Norway is also NOR, and no holidays is null.")
        model = self.data_settings().model
        model.check(self.data.lookback)
        if model.loss:
            model.loss = with_absolute_file(model.loss)
        self.model = asdict(model)

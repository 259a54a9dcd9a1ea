"""The base class of every task's LightningModule."""

import math
from collections.abc import Callable, Mapping
from dataclasses import asdict
from inspect import signature
from typing import Any, ClassVar, NamedTuple

import pandas as pd
import torch
from lightning import LightningModule
from torch import Tensor, nn

from tsrep.config.schema import OptimConfig
from tsrep.data.base import TaskData
from tsrep.folder import FORMAT_VERSION
from tsrep.registry import PRETRAINED, model_class
from tsrep.utils.plain import from_plain


class Query(NamedTuple):
    """A request for a prediction: the data to read and the output to give."""

    data: Any
    """The task's `data.*` settings."""
    output: str
    is_new: bool
    """Whether `data.path` was given for this prediction, and is not just the run's own."""
    trained_on: str | None
    """The checksum of the data that the run read."""


class Prediction(NamedTuple):
    """A table of predictions, with notes for the user."""

    table: pd.DataFrame
    notes: list[str]


def call(network: nn.Module, inputs: Tensor, **offered: Tensor) -> Any:
    """Calls the network on the inputs and those `offered` arguments that its `forward` names."""
    wanted = offered.keys() & signature(network.forward).parameters.keys()
    return network(inputs, **{name: offered[name] for name in wanted})


def _cycle(step: int, steps: float) -> float:
    """Returns the share of the rate: it rises for a tenth of the steps, and falls as a cosine."""
    return min(1, 10 * (step + 1) / steps) * (1 + math.cos(math.pi * step / (steps + 1))) / 2


class Task(LightningModule):
    """Builds a network, and defines how it is trained, scored and used to predict.

    The settings are plain values, so that a checkpoint loads with `weights_only=True`. A class of
    the user's must be given as `network_class`: a name in a checkpoint imports nothing. A
    pretrained network is built from its `blueprint` where a checkpoint is to give the weights.
    """

    monitor: str
    """The metric whose least value chooses the best checkpoint."""
    keeps_last = False
    """Whether the last checkpoint is the best, whatever the monitor says."""
    without_validation: ClassVar[str] = ""
    """What a measured run tells the user if it has no validation data."""
    supplied: ClassVar[tuple[str, ...]]
    """The network's arguments that the data decides."""
    outputs: ClassVar[tuple[str, ...]]
    """What `predict` can give, the default first."""
    metadata_class: ClassVar[type]
    """The dataclass that `data` is the plain form of."""
    optim_class: ClassVar[type[OptimConfig]] = OptimConfig

    def __init__(
        self,
        model: dict[str, Any],
        data: dict[str, Any],
        optim: dict[str, Any],
        network_class: Callable[..., nn.Module] | None = None,
        blueprint: dict[str, Any] | None = None,
        **settings: Any,
    ) -> None:
        super().__init__()
        given = {"model": model, "data": data, "optim": optim}
        self.save_hyperparameters(given | settings, logger=False)
        self.model_settings, self.optim = model, self.optim_class(**optim)
        self.keeps_last |= self.optim.cycle
        self.metadata: Any = from_plain(self.metadata_class, data)
        self.penalty: Callable[[Any], Tensor] | None = None
        """Gives a further term of the training loss for a batch."""
        self.trainer_defaults: dict[str, Any] = {}
        self.test_figures: dict[str, Any] = {}
        """The arrays for the report's figures that the test pass has gathered."""
        name, arguments = model["name"], self.network_arguments()
        kind, sizes = network_class or model_class(name), self.sizes()
        wanted = sizes.keys() & signature(kind).parameters.keys()
        if name in PRETRAINED:
            arguments["blueprint"] = blueprint
        self.network: nn.Module = kind(**{key: sizes[key] for key in wanted}, **arguments)
        # Inferred, many channels that move together would pass for time.
        self.network.tsrep_time_axis = 1
        if name in PRETRAINED:
            self.hparams["blueprint"] = self.network.blueprint

    @staticmethod
    def load_data(settings: Any, seed: int) -> TaskData:
        """Reads the data that the settings name, and returns the task's data module."""
        raise NotImplementedError

    @classmethod
    def reload_data(cls, settings: Any, seed: int, trained: Any) -> TaskData:
        """Reads a run's data again as its metadata says, whatever would be inferred today."""
        return cls.load_data(settings, seed)

    def sizes(self) -> dict[str, Any]:
        """Returns the network's arguments that the data decides, under the names in `supplied`."""
        raise NotImplementedError

    def network_arguments(self) -> dict[str, Any]:
        """Returns the network's arguments that come from the `model.*` keys."""
        return {key: value for key, value in self.model_settings.items() if key != "name"}

    @property
    def has_cycle(self) -> bool:
        """Whether the rate follows one cycle, so that each epoch's depends on their number."""
        return self.optim.cycle

    def may_keep_start(self, is_pretrained: bool) -> bool:
        """Returns whether the model predicts before any training, so that epoch 0 may be best."""
        return False

    def tune(self, data: Any) -> None:
        """Chooses what the user has left open: `trainer_defaults`, or the learning rate."""

    def training_step(self, batch: Any) -> Tensor | None:
        loss = self.training_loss(batch)
        # A source's series may have other channels, and only the run's own are measured.
        is_source = bool(getattr(batch, "source", False))
        if self.penalty is None or loss is None or is_source:
            return loss
        penalty = self.penalty(batch)
        self.log_loss(penalty, 1, "train/penalty")
        return loss + penalty

    def training_loss(self, batch: Any) -> Tensor | None:
        """Logs and returns the task's own loss on a batch, or None if there is nothing to learn."""
        raise NotImplementedError

    def forward_network(self, network: nn.Module, batch: Any) -> object:
        """Runs the network on a batch, as it is run when its layers are measured."""
        raise NotImplementedError

    def moments(self, batch: Any, layer: str) -> Tensor | None:
        """Returns the row of the series that each point of a layer shows, or None to infer it."""
        return None

    def mask(self, batch: Any, layer: str) -> Tensor | None:
        """Returns a mask that is False for a layer's padding, or None to keep every point."""
        return None

    def predict(self, query: Query) -> Prediction:
        """Reads the query's data, and returns the output that it asks for."""
        raise NotImplementedError

    def final(self, data: Any) -> "Task | None":
        """Returns a model fitted on every row, to forecast with in place of the scored one."""
        return None

    def load_pretrained(self, weights: Mapping[str, Tensor]) -> None:
        """Loads further weights from the run in `init`, once the network has its own."""

    def figure_data(self, data: Any) -> dict[str, Any]:
        """Returns the arrays for the report's figures, named `kind/part`."""
        return self.test_figures

    def log_loss(self, loss: Tensor, batch_size: int, name: str = "train/loss") -> None:
        """Logs a loss as its mean over the epoch and over all devices."""
        self.log(name, loss, on_step=False, on_epoch=True, sync_dist=True, batch_size=batch_size)

    def log_scores(self, prefix: str, scores: Mapping[str, float], *only: str) -> None:
        """Logs the scores as `prefix/name`: all of them, or `only` those that are named."""
        self.log_dict({f"{prefix}/{name}": scores[name] for name in only or scores}, sync_dist=True)

    def configure_optimizers(self) -> Any:
        settings = self.optim
        if not (parameters := [each for each in self.parameters() if each.requires_grad]):
            return None
        # The fused kernel takes only real weights, and Lightning cannot clip its gradients in fp16.
        fused = self.device.type == "cpu" and all(each.is_floating_point() for each in parameters)
        rate, decay = settings.lr, settings.weight_decay
        optimizer: torch.optim.Optimizer
        if settings.name == "radam":
            optimizer = torch.optim.RAdam(
                parameters, rate, weight_decay=decay, decoupled_weight_decay=True, foreach=True
            )
        else:  # False would also turn off torch's batched kernels, its default on a GPU
            optimizer = torch.optim.AdamW(parameters, rate, weight_decay=decay, fused=fused or None)
        if settings.cycle:
            steps = max(1, self.trainer.estimated_stepping_batches)
            cycle = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: _cycle(step, steps))
            by_step = {"scheduler": cycle, "interval": "step"}
            return {"optimizer": optimizer, "lr_scheduler": by_step}
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimizer, lambda done: settings.decay ** max(0, done + 1 - settings.hold)
        )
        return {"optimizer": optimizer, "lr_scheduler": schedule}

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["format_version"] = FORMAT_VERSION
        checkpoint["hyper_parameters"]["optim"] = asdict(self.optim)  # `tune` may have set the rate

"""What the tasks on separate series share."""

from collections.abc import Callable
from itertools import islice
from typing import Any, Self

import torch
from torch import Tensor, nn

from tsrep.data.cases.batches import Batch, Examples
from tsrep.data.cases.metadata import CaseMetadata
from tsrep.data.cases.scaler import SeriesScaler
from tsrep.errors import UsageError
from tsrep.models.forecaster import steps
from tsrep.models.layers.pooling import pooled
from tsrep.probing.isolation import isolated
from tsrep.probing.layers import INPUT
from tsrep.tasks.base import Task, call

_CALIBRATION_BATCHES = 8


class EncoderTask(Task):
    """A task whose network is an encoder, on which a subclass puts its own head.

    An encoder's `stepwise` holds the prefixes of the layers that have a point for each input step.
    It may also have the methods `steps_per_point`, `real_points`, `standardize_features` and
    `constrain`.
    """

    supplied = ("steps", "channels", "is_book")
    metadata_class = CaseMetadata
    metadata: CaseMetadata
    trains_network = True
    """False while the encoder is frozen."""

    @property
    def scaler(self) -> SeriesScaler:
        """The scaler that was fitted on the training series."""
        return self.metadata.scaler

    def sizes(self) -> dict[str, Any]:
        is_book = self.metadata.book is not None
        return {"steps": self.scaler.steps, "channels": len(self.scaler.mean), "is_book": is_book}

    def forward_network(self, network: nn.Module, batch: Batch) -> Tensor:
        encoded = call(network, batch.values, real=batch.real)
        if not isinstance(encoded, Tensor) or encoded.ndim < 2 or len(encoded) != len(batch.real):
            raise UsageError("The model must return a tensor of (batch, …, features).")
        return encoded

    def mask(self, batch: Batch, layer: str) -> Tensor | None:
        if layer != INPUT and (real_points := getattr(self.network, "real_points", None)):
            return real_points(layer, batch.real)
        # The prefix "" matches every layer of an encoder that does not say.
        is_stepwise = layer == INPUT or layer.startswith(getattr(self.network, "stepwise", ""))
        return batch.real[:, :: self._stride(layer)] if is_stepwise else None

    def moments(self, batch: Batch, layer: str) -> Tensor | None:
        is_stepwise = layer == INPUT or layer.startswith(getattr(self.network, "stepwise", ()))
        if batch.start is None or not is_stepwise:
            return None
        return steps(batch.start, 0, self.scaler.steps)[:, :: self._stride(layer)]

    def _stride(self, layer: str) -> int:
        """Returns the number of steps from one of a stepwise layer's points to the next."""
        steps_per_point = getattr(self.network, "steps_per_point", None)
        return steps_per_point(layer) if steps_per_point and layer != INPUT else 1

    def tune(self, data: Any) -> None:
        if standardize := getattr(self.network, "standardize_features", None):
            batches = islice(data.probe_batches(), _CALIBRATION_BATCHES)
            with isolated(self.network, seed=0):
                standardize((batch.values, batch.real) for batch in batches)

    def optimizer_step(self, *arguments: Any, **options: Any) -> None:
        super().optimizer_step(*arguments, **options)
        module: Any
        for module in self.network.modules():
            if self.trains_network and hasattr(module, "constrain"):
                module.constrain()

    def train(self, mode: bool = True) -> Self:
        """Sets the mode, but keeps a frozen encoder without dropout and its statistics fixed."""
        super().train(mode)
        if not self.trains_network:
            self.network.eval()
        return self

    def features(self, batch: Batch) -> Tensor:
        """Returns the encoder's output as (batch, features)."""
        return self.features_of(self.network, batch)

    def features_of(self, network: nn.Module, batch: Batch) -> Tensor:
        """Returns a network's output, pooled or flattened to (batch, features)."""
        encoded = self.forward_network(network, batch)
        return pooled(encoded, batch.real) if self._pools(encoded.shape[1:]) else encoded.flatten(1)

    def feature_count(self) -> int:
        """Returns the number of `features`."""
        shape = self.encoding_shape()
        return 2 * shape[-1] if self._pools(shape) else shape.numel()

    def _pools(self, shape: torch.Size) -> bool:
        """Returns whether `pooling` is set, and the encoding has features for each step."""
        return self.hparams.get("pooling", False) and shape[:-1] == (self.scaler.steps,)

    def encoding_shape(self) -> torch.Size:
        """Returns the shape of the encoder's output for one series."""
        values = torch.zeros(2, self.scaler.steps, len(self.scaler.mean))
        known = torch.ones_like(values, dtype=torch.bool)
        with isolated(self.network, seed=0):
            return self.forward_network(self.network, Batch(values, known[..., 0], known)).shape[1:]

    def in_batches(self, function: Callable[[Batch], Tensor], whole: Examples) -> Tensor:
        """Applies a function batch by batch on the task's device, and joins the results on CPU."""
        parts = (self.transfer_batch_to_device(part, self.device, 0) for part in whole.split())
        return torch.cat([function(part).cpu() for part in parts])

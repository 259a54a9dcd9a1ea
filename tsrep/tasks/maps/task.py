"""One stage of a parametric t-SNE map of a classifier's features."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from tsrep.data.cases.batches import Batch
from tsrep.data.labelled import inputs_to_predict
from tsrep.errors import UsageError
from tsrep.models.tsne import Mapper, joint_probabilities, tsne_loss
from tsrep.probing.isolation import isolated, widened
from tsrep.tasks.base import Prediction, Query
from tsrep.tasks.encoder import EncoderTask
from tsrep.tasks.maps.config import MapConfig
from tsrep.tasks.maps.data import MapData

_AUTOENCODER_BATCH_SIZE = 256
_MAX_KEPT_PAIRS = 2**24


class MapTask(EncoderTask):
    """Trains one stage of a map. P stands for t-SNE's joint probabilities of neighbours.

    - autoencode: ever more of the mapper's layers learn to keep the features.
    - frozen: the mapper learns the t-SNE loss.
    - joint: so does the network, while P stays that of its first weights.
    - unsupervised: both do, with the P of the inputs.
    """

    monitor = "train/loss"
    outputs = ("map",)
    load_data = staticmethod(MapData)

    def __init__(
        self, *arguments: Any, map: Mapping[str, Any], stage: str, **settings: Any
    ) -> None:
        super().__init__(*arguments, map=map, stage=stage, **settings)
        self.stage, size, own = stage, self.metadata.batch_size, MapConfig(**map)
        self.trains_network = stage in ("joint", "unsupervised")
        self.perplexity = own.perplexity or min(100, max(2, size / 20))
        if not self.perplexity < size - 1:
            raise UsageError(f"map.perplexity must be below {size - 1}, the batch size less one.")
        width, widths = self.feature_count(), [*own.widths, own.dimensions]
        self.mapper = Mapper([width, *widths])
        if stage == "autoencode":
            self.decoders = nn.ModuleList(nn.Linear(each, self.mapper.inputs) for each in widths)
            self.keeps_last = True  # the depths' losses do not compare
        if stage == "joint":
            self.original = deepcopy(self.network).requires_grad_(False)
        self.network.requires_grad_(self.trains_network).train(self.trains_network)
        self._features: dict[int, Tensor] = {}
        self._joint: dict[int, Tensor] = {}

    def load_pretrained(self, weights: Mapping[str, Tensor]) -> None:
        if "mapper.centre" in weights:
            own = {key: weights[f"mapper.{key}"] for key in self.mapper.state_dict()}
            self.mapper.load_state_dict(own)
        if self.stage == "joint":
            self.original.load_state_dict(self.network.state_dict())

    def forward(self, batch: Batch) -> Tensor:
        return self.mapper(self.features(batch))

    def training_loss(self, numbered: tuple[Batch, int]) -> Tensor:
        batch, number = numbered
        if self.global_step == 0 and not self.mapper.centre.any():
            self.mapper.fit_scale(self._fixed_features(self.network, batch))
        if not self.trains_network and number not in self._features:
            self._features[number] = self._fixed_features(self.network, batch)
        features = self._moving_features(batch) if self.trains_network else self._features[number]
        if self.stage == "autoencode":
            loss = self._reconstruction_loss(features)
        else:
            if number not in self._joint:
                self._joint[number] = joint_probabilities(self._reference(batch), self.perplexity)
            loss = tsne_loss(self._joint[number], self.mapper(features).float())
        self.log_loss(loss, batch.size)
        return loss

    def predict(self, query: Query) -> Prediction:
        given = inputs_to_predict(query.data, self.metadata, is_new=query.is_new)
        axes = self.in_batches(self, given.examples).numpy().T
        return Prediction(given.table(dict(zip("xyz", axes, strict=False))), given.notes)

    def _reference(self, batch: Batch) -> Tensor:
        """Returns the points whose neighbourhoods the map is to keep."""
        if self.stage == "unsupervised":
            return batch.values.flatten(1)
        return self._fixed_features(self.original if self.stage == "joint" else self.network, batch)

    def _moving_features(self, batch: Batch) -> Tensor:
        """Returns the features of a network that is being trained, with their gradients.

        Attention over thousands of long series would not fit in memory, so it is recomputed part by
        part in the backward pass.
        """
        if batch.size * self.scaler.steps**2 <= _MAX_KEPT_PAIRS:
            return self.features(batch)
        parts = [checkpoint(self.features, part, use_reentrant=False) for part in batch.split()]
        return torch.cat(parts)

    def _fixed_features(self, network: nn.Module, batch: Batch) -> Tensor:
        with isolated(network, seed=0):
            parts = [self.features_of(network, widened(part)) for part in batch.split()]
        return torch.cat(parts).to(self.dtype)

    def _reconstruction_loss(self, features: Tensor) -> Tensor:
        """Returns the autoencoder's loss at this depth. Each has an equal share of the epochs."""
        depth = self.current_epoch * len(self.decoders) // (self.trainer.max_epochs or 1)
        sample = features[torch.randperm(len(features))[:_AUTOENCODER_BATCH_SIZE]]
        decoded = self.decoders[depth](self.mapper(sample, depth + 1))
        return F.mse_loss(decoded, self.mapper.scaled(sample))

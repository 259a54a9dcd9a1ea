"""The encoder of Chronos-Bolt or Chronos-2, as the features of whole series."""

from collections.abc import Iterable

import torch
from torch import Tensor

from tsrep.errors import UsageError
from tsrep.models.chronos.backbone import DEFAULT_MODEL, Backbone
from tsrep.models.chronos.loading import Blueprint
from tsrep.models.layers.pooling import pooled

_LEAST_SPREAD = 0.01  # of the typical feature's


class ChronosEncoder(Backbone):
    """A pretrained Chronos encoder. Its features are each channel's mean and largest tokens.

    Args:
        pretrained: A Chronos-Bolt or Chronos-2 model: its name on the Hugging Face hub, or a
            folder.
        revision: The commit, tag or branch on the hub; by default the latest.
        layers: How many of the encoder's blocks to keep; by default all. With 2, the last is
            `encoder.block.1`.
    """

    probes = ("encoder.block.*",)
    stepwise = ()

    mean: Tensor
    spread: Tensor

    def __init__(
        self,
        steps: int,
        channels: int,
        blueprint: Blueprint | None = None,
        *,
        pretrained: str = DEFAULT_MODEL,
        revision: str | None = None,
        layers: int | None = None,
    ) -> None:
        super().__init__(blueprint, pretrained, revision, channels)
        model = self.pipeline.model
        if steps > self.settings.context_length:
            raise UsageError(f"data.max_length must be at most {self.settings.context_length}.")
        if layers is not None and not 1 <= layers <= len(model.encoder.block):
            raise UsageError(f"model.layers must be from 1 to {len(model.encoder.block)}.")
        model.encoder.block = model.encoder.block[:layers]
        for unused in {"decoder", "output_patch_embedding"} & self._modules.keys():
            delattr(self, unused)
            delattr(model, unused)
        self.register_buffer("mean", torch.zeros(channels * 2 * model.config.d_model))
        self.register_buffer("spread", torch.ones_like(self.mean))

    def forward(self, values: Tensor, real: Tensor) -> Tensor:
        return (self._pooled(values, real) - self.mean) / self.spread

    def standardize_features(self, batches: Iterable[tuple[Tensor, Tensor]]) -> None:
        """Makes the features standard on these (values, real), so that one rate suits any head."""
        features = torch.cat([self._pooled(*batch) for batch in batches])
        spread, self.mean = torch.std_mean(features, dim=0, correction=0)
        self.spread = spread.clamp(min=_LEAST_SPREAD * float(spread.median()) or 1.0)

    def real_points(self, layer: str, real: Tensor) -> Tensor | None:
        """Returns which of a layer's points are not padding, as (batch, channel, patch)."""
        if not self.has_patches(layer) and not layer.startswith("input_patch_embedding"):
            return None
        first_steps = real.shape[1] - real.sum(1)
        is_real = self.patch_ends(real.shape[1], real.device) >= first_steps[:, None]
        return is_real[:, None].expand(-1, self.channels, -1)

    def _pooled(self, values: Tensor, real: Tensor) -> Tensor:
        # Chronos takes its padding first, and as NaN.
        order = real.int().argsort(dim=1, stable=True)[..., None]
        padded = values.masked_fill(~real[..., None], torch.nan).take_along_dim(order, dim=1)
        encoded = self.pipeline.model.encode(**self.arguments(padded))[0]
        tokens = (encoded if self.is_bolt else encoded[0]).unflatten(0, (-1, self.channels))
        is_real = self.real_points("encoder.final_layer_norm", real)
        assert is_real is not None
        tokens = tokens[:, :, : is_real.shape[2]]  # (batch, channel, patch, d_model)
        return pooled(tokens, is_real).flatten(1)

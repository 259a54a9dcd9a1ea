"""Chronos-Bolt and Chronos-2 (Ansari et al. 2024, 2025) as forecasters."""

import math
import warnings

import torch
from torch import Tensor

from tsrep.models.chronos.backbone import DEFAULT_MODEL, Backbone
from tsrep.models.chronos.loading import Blueprint
from tsrep.models.forecaster import Shape

# A roll-out multiplies the series by nine, so it takes few at a time.
_SERIES_AT_ONCE = 32


class Chronos(Backbone):
    """A pretrained Chronos model, which forecasts quantiles. Its point forecast is the median.

    Args:
        pretrained: A Chronos-Bolt or Chronos-2 model: its name on the Hugging Face hub, or a
            folder.
        revision: The commit, tag or branch on the hub; by default the latest.
    """

    probes: tuple[str, ...] = ("encoder.block.*",)

    def __init__(
        self,
        shape: Shape,
        blueprint: Blueprint | None = None,
        *,
        pretrained: str = DEFAULT_MODEL,
        revision: str | None = None,
    ) -> None:
        super().__init__(blueprint, pretrained, revision, shape.channels)
        self.shape = shape
        self.levels: list[float] = self.pipeline.quantiles
        if self.is_bolt:
            self.probes = (*self.probes, "decoder.block.*")

    def forward(self, past: Tensor, calendar: Tensor | None = None) -> Tensor:
        return self.quantiles(past)[..., self.levels.index(0.5)]

    def quantiles(self, past: Tensor) -> Tensor:
        """Returns the package's own forecast, (batch, horizon, channel, level), without gradients.

        Past the steps that the model gives at once, the package feeds it its own forecast.
        """
        series, horizon = past.mT.float().cpu(), self.shape.horizon
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "We recommend keeping prediction length")
            warnings.filterwarnings("ignore", ".*'pin_memory' argument")
            if self.is_bolt:
                rows = series.flatten(0, 1).split(_SERIES_AT_ONCE * (16 if past.is_cuda else 1))
                parts = [self.pipeline.predict(part, horizon) for part in rows]
            else:
                parts = self.pipeline.predict(series, horizon)
        return self._by_window(torch.cat(parts)).to(past.device)

    def first_quantiles(self, past: Tensor) -> Tensor:
        """Returns the part of `quantiles` that one pass gives. It is what training improves."""
        steps, options = min(self.shape.horizon, self.pipeline.model_prediction_length), {}
        if not self.is_bolt:
            options["num_output_patches"] = math.ceil(steps / self.settings.output_patch_size)
        output = self.pipeline.model(**self.arguments(past), **options)
        return self._by_window(output.quantile_preds[..., :steps])

    def moments(self, layer: str, starts: Tensor) -> Tensor | None:
        """Returns the row of the series that each of the layer's points shows."""
        if self.has_patches(layer):
            offsets = self.patch_ends(self.shape.lookback, starts.device)
        elif self.is_bolt and layer.startswith(("decoder.", "output_patch_embedding")):
            offsets = starts.new_tensor([self.shape.lookback])
        else:
            return None
        return (starts[:, None, None] + offsets).expand(-1, self.channels, -1)

    def _by_window(self, rows: Tensor) -> Tensor:
        """Turns (batch × channel, level, step) into (batch, step, channel, level)."""
        return rows.unflatten(0, (-1, self.channels)).permute(0, 3, 1, 2)

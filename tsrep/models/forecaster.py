"""What every forecaster offers to the forecasting task."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from tsrep.errors import UsageError


@dataclass(frozen=True)
class Shape:
    """The sizes that the data decides."""

    lookback: int
    horizon: int
    channels: int
    calendar_features: int

    def label_length(self, given: int | None) -> int:
        """The observed steps that a decoder starts from; by default half the lookback."""
        if given is not None and not 0 <= given <= self.lookback:
            raise UsageError(f"model.label_length must be from 0 to the lookback, {self.lookback}.")
        return self.lookback // 2 if given is None else given


class Forecaster(nn.Module):
    """Called with `past` (batch, lookback, channels) and `calendar` (batch, lookback + horizon,
    calendar_features); returns the forecast, (batch, horizon, channels).
    """

    probes: tuple[str, ...] = ()
    """The layers that are measured by default."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape

    def moments(self, layer: str, starts: Tensor) -> Tensor | None:
        """The row of the series that each of the layer's points shows.

        `starts` is each window's first row in the series. None has it worked out.
        """
        return None

    def future_moments(self, starts: Tensor) -> Tensor:
        """Those of a layer with one point per forecast step."""
        return steps(starts, self.shape.lookback, self.shape.lookback + self.shape.horizon)


def steps(starts: Tensor, first: int, stop: int, stride: int = 1) -> Tensor:
    """(batch, steps): the series' rows for these steps of each window."""
    return starts[:, None] + torch.arange(first, stop, stride, device=starts.device)


def per_channel(moments: Tensor, channels: int) -> Tensor:
    """(batch, channel, steps), for a layer that keeps the channels apart.

    The channels of one moment are one moment, since they may repeat one another.
    """
    return moments[:, None].expand(-1, channels, -1)


def require_positive(**sizes: float) -> None:
    for name, size in sizes.items():
        if not size > 0:
            raise UsageError(f"model.{name} must be positive, not {size}.")


def require_heads(heads: int, d_model: int) -> None:
    require_positive(heads=heads, d_model=d_model)
    if d_model % heads:
        raise UsageError(f"model.heads={heads} must divide model.d_model={d_model}.")

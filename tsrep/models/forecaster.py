"""The forecasters' base class, and helpers that the models share."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from tsrep.errors import UsageError


@dataclass(frozen=True)
class Shape:
    """The sizes of a forecaster's inputs and output, which the data decides."""

    lookback: int
    horizon: int
    channels: int
    calendar_features: int

    def label_length(self, given: int | None) -> int:
        """Returns how many observed steps a decoder starts from: by default half the lookback."""
        if given is not None and not 0 <= given <= self.lookback:
            raise UsageError(f"model.label_length must be from 0 to the lookback, {self.lookback}.")
        return self.lookback // 2 if given is None else given


class Forecaster(nn.Module):
    """The base class of networks that forecast a window's next steps.

    It is called with `past`, (batch, lookback, channels), and `calendar`, (batch, lookback +
    horizon, calendar_features). It returns the forecast, (batch, horizon, channels).
    """

    probes: tuple[str, ...] = ()
    """The layers that are measured by default."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape

    def moments(self, layer: str, starts: Tensor) -> Tensor | None:
        """Returns the row of the series that each of the layer's points shows.

        `starts` is each window's first row in the series. If this returns None, the rows are
        inferred from the windows' overlap.
        """
        return None

    def future_moments(self, starts: Tensor) -> Tensor:
        """Returns the moments of a layer that has one point per forecast step."""
        return steps(starts, self.shape.lookback, self.shape.lookback + self.shape.horizon)


def steps(starts: Tensor, first: int, stop: int, stride: int = 1) -> Tensor:
    """Returns the series' rows for a range of steps in each window, as (batch, steps)."""
    return starts[:, None] + torch.arange(first, stop, stride, device=starts.device)


def require_positive(**sizes: float) -> None:
    """Raises a UsageError that names the first `model.*` key that is not positive."""
    for name, size in sizes.items():
        if not size > 0:
            raise UsageError(f"model.{name} must be positive, not {size}.")


def require_heads(heads: int, d_model: int) -> None:
    """Raises a UsageError unless `heads` and `d_model` are positive and `heads` divides it."""
    require_positive(heads=heads, d_model=d_model)
    if d_model % heads:
        raise UsageError(f"model.heads={heads} must divide model.d_model={d_model}.")

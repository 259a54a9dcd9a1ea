"""What every forecaster offers to the forecasting task."""

from dataclasses import dataclass

from torch import Tensor, nn

from tsrep.errors import UsageError


@dataclass(frozen=True)
class Shape:
    """The sizes that the data decides."""

    lookback: int
    horizon: int
    channels: int
    calendar_features: int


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
        """A number for each of the layer's points, equal where they show the same moment.

        `starts` is each window's first row in the series. None means unknown.
        """
        return None


def require_positive(**sizes: float) -> None:
    for name, size in sizes.items():
        if not size > 0:
            raise UsageError(f"model.{name} must be positive, not {size}.")

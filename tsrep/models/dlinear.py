"""DLinear (Zeng et al. 2023)."""

from torch import Tensor, nn

from tsrep.models.forecaster import Forecaster, Shape, require_positive, steps
from tsrep.models.layers.decomposition import Decomposition
from tsrep.models.layers.sublayers import OverTime


class DLinear(Forecaster):
    """Forecasts a window's season and trend with one linear map each, and adds the two.

    Args:
        window: The steps in the moving average that gives the trend.
    """

    probes = ("season", "trend", "forecast")

    def __init__(self, shape: Shape, *, window: int = 25) -> None:
        super().__init__(shape)
        require_positive(window=window)
        self.decomposition = Decomposition(window)
        self.season = OverTime(shape.lookback, shape.horizon)
        self.trend = OverTime(shape.lookback, shape.horizon)
        self.forecast = nn.Identity()

    def forward(self, past: Tensor, calendar: Tensor) -> Tensor:
        season, trend = self.decomposition(past)
        return self.forecast(self.season(season) + self.trend(trend))

    def moments(self, layer: str, starts: Tensor) -> Tensor | None:
        if layer == "decomposition":
            return steps(starts, 0, self.shape.lookback)
        return self.future_moments(starts)

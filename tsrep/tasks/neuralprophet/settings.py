"""NeuralProphet's `data.*` and `model.*` keys. The model's decide which features the data needs."""

from dataclasses import dataclass, field
from typing import ClassVar, Literal, NamedTuple, TypeAlias

from tsrep.data.catalogue import check_name
from tsrep.data.location import Location
from tsrep.data.splits import check_shares
from tsrep.data.table.options import TableOptions
from tsrep.errors import UsageError, at_least, unknown
from tsrep.utils.settings import Effect, setting

Mode: TypeAlias = Literal["additive", "multiplicative"]
BUILT_IN = ("yearly", "weekly", "daily")


@dataclass
class ProphetDataConfig(TableOptions, Location):
    lookback: int = 0
    """The number of lags."""
    horizon: int | None = None
    """Steps ahead: by default 1. Without lags only `predict` uses it, and by default 30."""
    target: str | None = None
    """By default `y`, or the only column that has no other use."""
    id_column: str | None = None
    """Tells several series apart; by default a column named ID."""
    split: list[float] | None = None
    normalize: Literal["auto", "soft", "soft1", "minmax", "standardize", "none"] = "auto"
    pooled: bool = False
    """One normalisation for all series, so that new ones can be predicted."""
    batch_size: int | None = setting(None, Effect.TRAINING, inherited="never")
    epoch_steps: int | None = setting(None, Effect.TRAINING, inherited="never")
    min_epoch_steps: int = setting(50, Effect.TRAINING, inherited="never")

    usual_name: ClassVar[str] = "ETTh1"

    def complete(self) -> None:
        super().complete()
        if self.name is not None:
            check_name(self.name)
        at_least(0, "data", lookback=self.lookback, max_fill=self.max_fill)
        at_least(1, "data", horizon=self.horizon, batch_size=self.batch_size)
        at_least(1, "data", epoch_steps=self.epoch_steps, min_epoch_steps=self.min_epoch_steps)
        check_shares(self.split, needs_test=False)


@dataclass
class Seasonality:
    period: float | None = None
    """In days, or in the time column's own unit if that holds plain numbers."""
    order: int = 3
    condition: str | None = None
    """A column from 0 to 1 that multiplies it."""


@dataclass
class Event:
    dates: list[str] | None = None
    """By default the event is the column of its name, 1 where it happens."""
    window: list[int] = field(default_factory=lambda: [0, 0])
    mode: Mode = "additive"
    penalty: float = 0.0


@dataclass
class FutureRegressor:
    mode: Mode = "additive"
    penalty: float = 0.0


@dataclass
class LaggedRegressor:
    lags: int | None = None
    """By default the lookback, or 1."""
    penalty: float = 0.0


@dataclass
class ProphetModelConfig:
    name: str = "neuralprophet"
    growth: Literal["linear", "flat", "discontinuous"] = "linear"
    changepoints: int = 10
    changepoint_range: float = 0.8
    changepoint_dates: list[str] | None = None
    yearly: bool | int | str = "auto"
    weekly: bool | int | str = "auto"
    daily: bool | int | str = "auto"
    seasonalities: dict[str, Seasonality] = field(default_factory=dict)
    seasonality_mode: Mode = "additive"
    events: dict[str, Event] = field(default_factory=dict)
    holidays: str | None = None
    holiday_window: list[int] = field(default_factory=lambda: [0, 0])
    holiday_mode: Mode = "additive"
    future_regressors: dict[str, FutureRegressor] = field(default_factory=dict)
    lagged_regressors: dict[str, LaggedRegressor] = field(default_factory=dict)
    ar_layers: list[int] = field(default_factory=list)
    lagged_layers: list[int] = field(default_factory=list)
    local: list[str] = field(default_factory=list)
    """`trend` and those seasonalities of which each series has its own."""
    quantiles: list[float] = field(default_factory=list)
    loss: str | None = None
    """huber, mae, mse or the user's own. By default huber, and mae with quantiles."""
    recency: float = 2.0
    """How much more the last training target counts than the first."""
    ar_penalty: float = 0.0
    trend_penalty: float = 0.0
    seasonality_penalty: float = 0.0
    holiday_penalty: float = 0.0
    local_penalty: float = 0.0

    @property
    def known_ahead(self) -> list[str]:
        """The columns whose future values a forecast needs."""
        conditions = (each.condition for each in self.seasonalities.values())
        return list(dict.fromkeys([*self.future_regressors, *filter(None, conditions)]))

    @property
    def flags(self) -> list[str]:
        return [name for name, event in self.events.items() if event.dates is None]

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys([*self.known_ahead, *self.flags, *self.lagged_regressors]))

    def check(self, lookback: int) -> None:
        at_least(0, "model", changepoints=self.changepoints)
        at_least(1, "model", ar_layers=min(self.ar_layers, default=1))
        at_least(1, "model", lagged_layers=min(self.lagged_layers, default=1))
        if not 0 < self.changepoint_range <= 1:
            raise UsageError("model.changepoint_range is a share of the training span, above 0.")
        if not all(0 < level < 1 for level in self.quantiles):
            raise UsageError("model.quantiles lie between 0 and 1, such as [0.05,0.95].")
        if not self.recency >= 1:
            raise UsageError(f"model.recency must be at least 1, not {self.recency}.")
        self._check_terms()
        self._check_uses(lookback)

    def _check_terms(self) -> None:
        for name in BUILT_IN:
            order = getattr(self, name)
            if order != "auto" and (isinstance(order, str) or order < 0):
                raise unknown(f"model.{name}", str(order), ["auto", "true", "false", "an order"])
        for name, season in self.seasonalities.items():
            if name in (*BUILT_IN, "trend") or not (season.period or 0) > 0:
                raise UsageError(
                    f"model.seasonalities.{name} needs a period, and a name of its own."
                )
            at_least(1, f"model.seasonalities.{name}", order=season.order)
        for name, regressor in self.lagged_regressors.items():
            at_least(1, f"model.lagged_regressors.{name}", lags=regressor.lags)
        for window in (self.holiday_window, *(event.window for event in self.events.values())):
            if len(window) != 2 or not -366 <= window[0] <= window[1] <= 366:
                raise UsageError(f"A window is its first and last offset, as [-1,1], not {window}.")
        own = (
            *self.events.values(),
            *self.future_regressors.values(),
            *self.lagged_regressors.values(),
        )
        penalties = [value for key, value in vars(self).items() if key.endswith("_penalty")]
        if not all(each >= 0 for each in (*penalties, *(each.penalty for each in own))):  # type: ignore[attr-defined]
            raise UsageError("A penalty must be 0 or more.")

    def _check_uses(self, lookback: int) -> None:
        """A setting that would do nothing is a mistake."""
        usual = ProphetModelConfig()
        needs = {
            "data.lookback above 0": (lookback, ["ar_layers", "ar_penalty"]),
            "model.lagged_regressors": (self.lagged_regressors, ["lagged_layers"]),
            "model.holidays": (
                self.holidays,
                ["holiday_window", "holiday_mode", "holiday_penalty"],
            ),
            "model.local": (self.local, ["local_penalty"]),
            "a growth": (self.growth != "flat", ["trend_penalty", "changepoint_dates"]),
        }
        for need, (given, keys) in needs.items():
            for key in keys:
                if not given and getattr(self, key) != getattr(usual, key):
                    raise UsageError(f"model.{key} needs {need}.")


class ProphetSettings(NamedTuple):
    data: ProphetDataConfig
    model: ProphetModelConfig

"""NeuralProphet's `data.*` and `model.*` keys. The model's decide which features the data needs."""

from dataclasses import dataclass, field
from typing import ClassVar, Literal, NamedTuple, TypeAlias

from tsrep.data.catalogue import check_name
from tsrep.data.location import Location
from tsrep.data.splits import check_shares
from tsrep.data.table.options import SeriesOptions
from tsrep.errors import UsageError, at_least, unknown
from tsrep.utils.settings import Effect, setting

Mode: TypeAlias = Literal["additive", "multiplicative"]
BUILT_IN = ("yearly", "weekly", "daily")


@dataclass
class ProphetDataConfig(SeriesOptions, Location):
    """The `data.*` keys of NeuralProphet."""

    lookback: int = 0
    """The number of lags that AR-Net reads. With none, any date can be predicted."""
    horizon: int | None = None
    """The steps to forecast; by default 1. Without lags only `predict` uses it, by default 30."""
    target: str | None = None
    """The column to forecast; by default `y`, the only unused column, or a named set's last."""
    split: list[float] | None = None
    """Shares for training, validation and test; by default as published, or 0.7, 0.1, 0.2."""
    normalize: Literal["auto", "soft", "soft1", "minmax", "standardize", "none"] = "auto"
    """How columns are scaled: `soft`, `soft1`, `minmax`, `standardize`, `none` or `auto`.

    `soft` spans the least value to the 95th percentile. `auto` is `minmax` for two distinct values,
    and otherwise `soft`.
    """
    refit: bool = setting(True, Effect.COVERAGE)
    """Whether the model that `predict` forecasts with is fitted again, on all rows."""
    stamps: Literal["auto", "calendar", "start", "end"] = "auto"
    """For events, whether a week's or month's stamp is the `start` or `end` of its period, or
    stands for its `calendar` week or month. `auto` goes by where the events show.
    """
    pooled: bool = False
    """Whether all series share one normalisation, so that new ones can be predicted."""
    batch_size: int | None = setting(None, Effect.TRAINING, inherited="never")
    """The most windows in a batch; by default it grows with their number, up to 4,096."""
    epoch_steps: int | None = setting(None, Effect.TRAINING, inherited="never")
    """Batches in an epoch; by default as many as show each training window once."""
    min_epoch_steps: int = setting(50, Effect.TRAINING, inherited="never")
    """The fewest batches in an epoch, unless `epoch_steps` is set."""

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
    """The keys of one entry in `model.seasonalities`."""

    period: float | None = None
    """The period in days, or in the time column's own unit if that holds plain numbers."""
    order: int = 3
    """The Fourier order: the number of pairs of a sine and a cosine."""
    condition: str | None = None
    """A column from 0 to 1 that multiplies the seasonality."""


@dataclass
class Event:
    """The keys of one entry in `model.events`."""

    dates: list[str] | None = None
    """The days on which it happens; by default the column of its name marks them with 1."""
    window: list[int] = field(default_factory=lambda: [0, 0])
    """The first and last offset with a coefficient: in steps for a column, in days for dates."""
    mode: Mode = "additive"
    """Whether the effect is `additive`, or `multiplicative` with the trend."""
    penalty: float = 0.0
    """The strength of an L1 penalty on its coefficients."""


@dataclass
class FutureRegressor:
    """The keys of one entry in `model.future_regressors`."""

    mode: Mode = "additive"
    """Whether the effect is `additive`, or `multiplicative` with the trend."""
    penalty: float = 0.0
    """The strength of an L1 penalty on its coefficient."""


@dataclass
class LaggedRegressor:
    """The keys of one entry in `model.lagged_regressors`."""

    lags: int | None = None
    """The number of its past values that are read; by default the lookback, or 1."""
    penalty: float = 0.0
    """The strength of a penalty that leaves few of its lags."""


@dataclass
class ProphetModelConfig:
    """The `model.*` keys of NeuralProphet: its components, loss and penalties."""

    name: str = "neuralprophet"
    """The model's name, which this task does not let you change."""
    growth: Literal["linear", "flat", "discontinuous"] = "linear"
    """The trend: piecewise `linear`, `flat`, or `discontinuous` with a jump at each changepoint."""
    changepoints: int | None = None
    """The number of times at which the slope may change; by default one in 10 rows, up to 25."""
    changepoint_range: float = 1.0
    """The share of the training span, from its start, that holds the changepoints."""
    changepoint_dates: list[str] | None = None
    """The changepoints' own times, in place of evenly spread ones."""
    yearly: bool | int | str = "auto"
    """Yearly seasonality: true (order 6), false, a Fourier order, or `auto` given two years."""
    weekly: bool | int | str = "auto"
    """Weekly seasonality: true (order 3), false, a Fourier order, or `auto` given two weeks."""
    daily: bool | int | str = "auto"
    """Daily seasonality: true (order 6), false, a Fourier order, or `auto` given two days."""
    seasonalities: dict[str, Seasonality] = field(default_factory=dict)
    """Further seasonalities by name, each with a `period`, an `order` and a `condition`."""
    seasonality_mode: Mode = "additive"
    """Whether seasonalities are `additive`, or `multiplicative` with the trend."""
    events: dict[str, Event] = field(default_factory=dict)
    """Events by name: a 0/1 column or `dates`, each with a `window`, `mode` and `penalty`."""
    holidays: str | None = None
    """The country whose holidays are events, as a code such as US or US-CA."""
    holiday_window: list[int] = field(default_factory=lambda: [0, 0])
    """The first and last day around each holiday that has a coefficient, such as [-1,1]."""
    holiday_mode: Mode = "additive"
    """Whether holidays are `additive`, or `multiplicative` with the trend."""
    future_regressors: dict[str, FutureRegressor] = field(default_factory=dict)
    """Columns whose future values are known, each with a `mode` and a `penalty`."""
    lagged_regressors: dict[str, LaggedRegressor] = field(default_factory=dict)
    """Columns that are known only up to the present, each with `lags` and a `penalty`."""
    ar_layers: list[int] = field(default_factory=list)
    """The widths of AR-Net's hidden layers. With none it is linear."""
    lagged_layers: list[int] = field(default_factory=list)
    """The hidden widths of the lagged regressors' network. With none it is linear."""
    local: list[str] = field(default_factory=list)
    """The terms that each series learns for itself: `trend`, or seasonalities by name."""
    quantiles: list[float] = field(default_factory=list)
    """The quantiles to forecast beside the median, such as [0.05,0.95]."""
    loss: str | None = None
    """`huber`, `mae`, `mse` or FILE.py:name; by default `huber`, or `mae` with quantiles."""
    recency: float = 2.0
    """How many times as much the last training target counts as the first."""
    ar_penalty: float = 0.0
    """The strength of a penalty that leaves AR-Net few lags; try 10."""
    trend_penalty: float = 0.0
    """The strength of an L1 penalty on the trend's changes of slope."""
    seasonality_penalty: float = 0.0
    """The strength of an L1 penalty on each seasonality's coefficients."""
    holiday_penalty: float = 0.0
    """The strength of an L1 penalty on the holidays' coefficients."""
    local_penalty: float = 0.0
    """The strength of a penalty that pulls each local term towards its mean over the series."""

    @property
    def known_ahead(self) -> list[str]:
        """The columns whose future values a forecast needs."""
        conditions = (each.condition for each in self.seasonalities.values())
        return list(dict.fromkeys([*self.future_regressors, *filter(None, conditions)]))

    @property
    def flags(self) -> list[str]:
        """The columns that mark events, which are those of the events without dates."""
        return [name for name, event in self.events.items() if event.dates is None]

    @property
    def columns(self) -> list[str]:
        """Every column that the model reads beside the target."""
        return list(dict.fromkeys([*self.known_ahead, *self.flags, *self.lagged_regressors]))

    def check(self, lookback: int) -> None:
        """Raises a `UsageError` for a value that is out of range or would have no effect."""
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
        """Refuses a setting that would do nothing, since it is a mistake."""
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
    """The keys that loading the data needs: the model's decide which columns are read."""

    data: ProphetDataConfig
    model: ProphetModelConfig

"""The keys of forecasting."""

from dataclasses import dataclass, field
from typing import ClassVar

from tsrep.config.schema import RunConfig
from tsrep.data.catalogue import check_name, usual_window
from tsrep.data.location import Location
from tsrep.data.splits import check_shares
from tsrep.data.table.options import SeriesOptions
from tsrep.errors import UsageError, at_least
from tsrep.utils.settings import Effect, setting


@dataclass
class ForecastDataConfig(SeriesOptions, Location):
    """The `data.*` keys of forecasting."""

    lookback: int | None = None
    """The steps that the model reads; by default as published: 96, or 36 for illness."""
    horizon: int | None = None
    """The steps that the model forecasts; by default as published: 96, or 24 for illness."""
    batch_size: int = setting(32, Effect.TRAINING, inherited="never")
    """The windows in a batch, over all devices together."""
    channels: list[str] | None = None
    """The columns to use; by default all."""
    target: str | None = None
    """The one column to forecast and score; by default all."""
    known: list[str] = field(default_factory=list)
    """Columns that are known ahead, such as a promotion. They are read but never scored."""
    split: list[float] | None = None
    """Shares for training, validation and test; by default as published, or 0.7, 0.1, 0.2."""
    scoring_stride: int = 1
    """Scores every nth validation and test window, to save time. The benchmarks score all."""

    usual_name: ClassVar[str] = "ETTh1"

    def complete(self) -> None:
        super().complete()
        if self.name is not None:
            check_name(self.name)
        lookback, horizon = usual_window(self.name)
        self.lookback = lookback if self.lookback is None else self.lookback
        self.horizon = horizon if self.horizon is None else self.horizon
        at_least(1, "data", lookback=self.lookback, horizon=self.horizon)
        at_least(1, "data", batch_size=self.batch_size, scoring_stride=self.scoring_stride)
        at_least(0, "data", max_fill=self.max_fill)

        if self.channels is not None and not 0 < len(set(self.channels)) == len(self.channels):
            raise UsageError("data.channels must name at least one column, and each only once.")
        if len(set(self.known)) < len(self.known) or self.target in self.known:
            raise UsageError("data.known must name each column once, and not data.target.")
        if self.channels is not None:
            self.channels = [name for name in self.channels if name not in self.known]
        check_shares(self.split)


@dataclass
class ForecastConfig(RunConfig):
    """The config of a forecasting run."""

    data: ForecastDataConfig = field(default_factory=ForecastDataConfig)
    """The series to forecast, and its windows."""

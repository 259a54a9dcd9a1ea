"""Forecasting a window's future from its past."""

from dataclasses import asdict, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tsrep.data.table.options import NO_TIME
from tsrep.errors import UsageError
from tsrep.models.chronos.forecaster import Chronos
from tsrep.models.forecaster import Shape, steps
from tsrep.probing.layers import INPUT
from tsrep.tasks.base import Prediction, Query, Task, call
from tsrep.tasks.baselines import Difference, StepErrors
from tsrep.tasks.forecast.config import ForecastDataConfig
from tsrep.tasks.forecast.data import ForecastData, check_length
from tsrep.tasks.forecast.examples import ExampleForecasts
from tsrep.tasks.forecast.sources import load_series, without_constants
from tsrep.tasks.forecast.windows import (
    ForecastBatch,
    ForecastMetadata,
    WindowCutter,
    last_window,
    times_after,
)
from tsrep.tasks.metrics import Errors, pinball_losses, with_baseline


class ForecastTask(Task):
    """Trains a network to forecast a window's future from its past, by mean squared error.

    Loss, `mse` and `mae` are in standardised units; `*_original` are in the data's own. The
    baseline repeats the last value. Chronos is trained by the pinball loss of its quantiles.
    """

    monitor = "val/mse"
    supplied = ("shape", *(field.name for field in fields(Shape)))
    outputs = ("forecast",)
    metadata_class = ForecastMetadata
    metadata: ForecastMetadata

    @staticmethod
    def load_data(settings: ForecastDataConfig, seed: int) -> ForecastData:
        lookback, horizon = settings.lookback, settings.horizon
        assert lookback is not None
        assert horizon is not None
        series = load_series(settings)
        check_length(series, lookback, horizon, settings.split, fixed=settings.path is None)
        return ForecastData(
            without_constants(series, settings.target),
            lookback=lookback,
            horizon=horizon,
            batch_size=settings.batch_size,
            target=settings.target,
            max_fill=settings.max_fill,
            scoring_stride=settings.scoring_stride,
            seed=seed,
        )

    def sizes(self) -> dict[str, Any]:
        data = self.metadata
        channels = len(data.columns)
        shape = Shape(data.lookback, data.horizon, channels, len(data.calendar_features))
        return {"shape": shape} | asdict(shape)

    @cached_property
    def targets(self) -> list[int]:
        """The indices of the channels that are trained on and scored."""
        return [self.metadata.columns.index(column) for column in self.metadata.targets]

    def forward(self, batch: ForecastBatch) -> Tensor:
        if isinstance(self.network, Chronos):
            return self.network(batch.past)
        return self.forward_network(self.network, batch)

    def forward_network(self, network: nn.Module, batch: ForecastBatch) -> Tensor:
        if isinstance(network, Chronos):  # a roll-out would call each layer again
            return network.first_quantiles(batch.past)
        forecast = call(network, batch.past, calendar=batch.calendar)
        if not isinstance(forecast, Tensor) or forecast.shape != batch.future.shape:
            found = tuple(forecast.shape) if isinstance(forecast, Tensor) else type(forecast)
            raise UsageError(  # the loss would broadcast
                f"The model must return (batch, horizon, channels), here "
                f"{tuple(batch.future.shape)}, but returned {found}."
            )
        return forecast

    def moments(self, batch: ForecastBatch, layer: str) -> Tensor | None:
        if layer == INPUT and not hasattr(self.network, INPUT):
            return steps(batch.start, 0, batch.past.shape[1])
        moments = getattr(self.network, "moments", None)
        return moments(layer, batch.start) if moments else None

    def training_step(self, batch: ForecastBatch) -> Tensor | None:
        if isinstance(self.network, Chronos):
            quantiles = self.network.first_quantiles(batch.past)[:, :, self.targets]
            truth = batch.future[:, : quantiles.shape[1], self.targets]
            known = ~truth.isnan()  # which may be none of these first steps
            losses = pinball_losses(quantiles[known], truth[known], self.network.levels)
            loss = losses.sum() / max(1, losses.numel())
        else:
            forecast, truth = self._forecast_and_truth(batch)
            known = ~truth.isnan()
            loss = F.mse_loss(forecast, truth.where(known, forecast.detach()))
            loss = loss / known.float().mean()
        self.log_loss(loss, len(batch.past))
        return loss if loss.requires_grad else None  # a baseline has nothing to learn

    def on_validation_epoch_start(self) -> None:
        std = self.metadata.std
        self._std = torch.tensor(std, dtype=torch.float64, device=self.device)[self.targets]
        self._errors = Errors(self.device)

    def on_test_epoch_start(self) -> None:
        self.on_validation_epoch_start()
        metadata, data = self.metadata, self.trainer.datamodule  # type: ignore[attr-defined]
        self._baseline = Errors(self.device)
        self._difference = Difference((metadata.lookback, metadata.horizon), data.scoring_stride)
        self._by_step = StepErrors(metadata.horizon, self.device)
        self._examples = ExampleForecasts(metadata, data.series.split, self.device)

    def validation_step(self, batch: ForecastBatch) -> None:
        self._errors.add(*self._forecast_and_truth(batch), self._std)

    def test_step(self, batch: ForecastBatch) -> None:
        every_channel = self(batch)
        forecast, truth = every_channel[..., self.targets], batch.future[..., self.targets]
        naive = batch.past[:, -1:, self.targets].expand_as(truth)
        self._errors.add(forecast, truth, self._std)
        self._baseline.add(naive, truth, self._std)
        self._difference.add_squared(forecast, naive, truth, batch.start)
        self._by_step.add(forecast, naive, truth)
        self._examples.add(batch, every_channel)

    def on_validation_epoch_end(self) -> None:
        self.log_scores("val", self._errors.scores(), "mse", "mae")

    def on_test_epoch_end(self) -> None:
        scores = with_baseline(self._errors, self._baseline) | self._difference.scores()
        self.log_scores("test", scores | {"windows": self._errors.samples()})
        self.test_figures = self._examples.figure_data() | self._by_step.figure_data()

    def predict(self, query: Query) -> Prediction:
        """Forecasts one horizon past the end of the data, in its own units."""
        metadata, settings = self.metadata, query.data
        if settings.horizon != metadata.horizon:
            raise UsageError(f"This model forecasts its own horizon, {metadata.horizon}.")
        step = metadata.step
        time_column = settings.time_column if step else NO_TIME
        settings = replace(settings, channels=metadata.columns, time_column=time_column)
        series = load_series(settings, step)
        if metadata.calendar_features and series.times is None:
            raise UsageError(f"{series.name} has no time column, and the model needs its dates.")

        window = last_window(WindowCutter(series, metadata), series)
        batch = self.transfer_batch_to_device(window, self.device, 0)
        forecasts = {"": self(batch)[0]}  # by the suffix of their columns
        if isinstance(self.network, Chronos):
            quantiles = self.network.quantiles(batch.past)[0].unbind(-1)
            names = (f" q{level:g}" for level in self.network.levels)
            forecasts |= dict(zip(names, quantiles, strict=True))
        scaled = torch.stack(list(forecasts.values()), dim=2).double().numpy(force=True)
        values = (scaled * np.c_[metadata.std] + np.c_[metadata.mean])[:, self.targets]
        columns = [f"{target}{suffix}" for target in metadata.targets for suffix in forecasts]
        table = pd.DataFrame(
            values.reshape(len(values), -1), times_after(series, len(values)), columns
        )
        if series.zone:
            table = table.tz_localize("UTC").tz_convert(series.zone)
        own_name = None if series.times is None else series.times.name
        name = own_name or ("time" if step else "step")
        table = table.reset_index(names=name, allow_duplicates=True)
        return Prediction(table, list(series.notes))

    def _forecast_and_truth(self, batch: ForecastBatch) -> tuple[Tensor, Tensor]:
        return self(batch)[..., self.targets], batch.future[..., self.targets]

"""Forecasting a window's future from its past."""

from dataclasses import asdict, fields
from functools import cached_property
from inspect import signature
from typing import Any

import torch.nn.functional as F
from torch import Tensor, nn

from tsrep.errors import UsageError
from tsrep.models.chronos.forecaster import Chronos
from tsrep.models.forecaster import Shape, steps
from tsrep.probing.layers import INPUT
from tsrep.registry import FORECASTERS, READ_THE_FUTURE
from tsrep.tasks.base import Prediction, Query, Task, call
from tsrep.tasks.baselines import Difference, StepErrors
from tsrep.tasks.forecast.config import ForecastDataConfig
from tsrep.tasks.forecast.data import ForecastData, check_length
from tsrep.tasks.forecast.examples import ExampleForecasts
from tsrep.tasks.forecast.predicting import future_table, history_table
from tsrep.tasks.forecast.sources import history_of, load_series, without_constants
from tsrep.tasks.forecast.windows import ForecastBatch, ForecastMetadata
from tsrep.tasks.metrics import Errors, pinball_losses, with_baseline
from tsrep.tasks.seasonal import repeated


class ForecastTask(Task):
    """Trains a network to forecast a window's future from its past, by mean squared error.

    Loss, `mse` and `mae` are in standardised units; `*_original` are in the data's own. The
    baseline repeats the last period. Chronos is trained by the pinball loss of its quantiles.
    """

    monitor = "val/mse"
    supplied = ("shape", "known_features", *(field.name for field in fields(Shape)))
    outputs = ("forecast", "history")
    metadata_class = ForecastMetadata
    metadata: ForecastMetadata

    @staticmethod
    def load_data(
        settings: ForecastDataConfig, seed: int, trained: ForecastMetadata | None = None
    ) -> ForecastData:
        lookback, horizon = settings.lookback, settings.horizon
        assert lookback is not None
        assert horizon is not None
        known = trained.known if trained else settings.known
        series = history_of(load_series(settings, trained, asks=False), len(known), settings.split)
        check_length(series, lookback, horizon, settings.split, fixed=settings.path is None)
        if trained is None:
            series = without_constants(series, settings.target, known)
        return ForecastData(
            series,
            lookback=lookback,
            horizon=horizon,
            batch_size=settings.batch_size,
            target=settings.target,
            known=[name for name in known if name in series.columns],
            max_fill=settings.max_fill,
            scoring_stride=settings.scoring_stride,
            seed=seed,
            trained=trained,
        )

    @classmethod
    def reload_data(cls, settings: Any, seed: int, trained: ForecastMetadata) -> ForecastData:
        return cls.load_data(settings, seed, trained)

    def sizes(self) -> dict[str, Any]:
        data = self.metadata
        features = len(data.calendar_features) + len(data.known)
        shape = Shape(data.lookback, data.horizon, len(data.columns), features)
        return {"shape": shape, "known_features": len(data.known)} | asdict(shape)

    def may_keep_start(self, is_pretrained: bool) -> bool:
        return is_pretrained

    def tune(self, data: ForecastData) -> None:
        name = self.model_settings["name"]
        arguments = signature(self.network.forward).parameters.keys()
        reads_future = (
            name in READ_THE_FUTURE if name in FORECASTERS else {"calendar", "known"} & arguments
        )
        if self.metadata.known and not reads_future:
            raise UsageError(
                f"{name} cannot use data.known. These can: {', '.join(READ_THE_FUTURE)}, a model "
                "of your own whose `forward` takes `known` or `calendar`, and NeuralProphet "
                "through model.future_regressors."
            )

    @cached_property
    def targets(self) -> list[int]:
        """The indices of the channels that are trained on and scored."""
        return self.metadata.target_places()

    def forward(self, batch: ForecastBatch) -> Tensor:
        if isinstance(self.network, Chronos):
            return self.network(batch.past)
        return self.forward_network(self.network, batch)

    def forward_network(self, network: nn.Module, batch: ForecastBatch) -> Tensor:
        if isinstance(network, Chronos):  # a roll-out would call each layer again
            return network.first_quantiles(batch.past)
        known = batch.calendar[..., len(self.metadata.calendar_features) :]
        forecast = call(network, batch.past, calendar=batch.calendar, known=known)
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

    def training_loss(self, batch: ForecastBatch) -> Tensor | None:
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
        self._errors = Errors(self.device)

    def on_test_epoch_start(self) -> None:
        self.on_validation_epoch_start()
        metadata, stride = self.metadata, self._data.scoring_stride
        self._baseline = Errors(self.device)
        self._difference = Difference((metadata.lookback, metadata.horizon), stride)
        self._by_step = StepErrors(metadata.horizon, self.device)
        self._examples = ExampleForecasts(self._data, self.device)

    def validation_step(self, batch: ForecastBatch) -> None:
        self._errors.add(*self._forecast_and_truth(batch), self._std(batch))

    def test_step(self, batch: ForecastBatch) -> None:
        every_channel, std = self(batch), self._std(batch)
        forecast, truth = every_channel[..., self.targets], batch.future[..., self.targets]
        naive = repeated(batch.past[..., self.targets], self._data.period, truth.shape[1])
        self._errors.add(forecast, truth, std)
        self._baseline.add(naive, truth, std)
        self._difference.add_squared(forecast, naive, truth, self._data.dates(batch))
        self._by_step.add(forecast, naive, truth)
        self._examples.add(batch, every_channel)

    def on_validation_epoch_end(self) -> None:
        self.log_scores("val", self._errors.scores(), "mse", "mae")

    def on_test_epoch_end(self) -> None:
        scores = with_baseline(self._errors, self._baseline) | self._difference.scores()
        period = self._data.period
        self.log_scores(
            "test", scores | {"windows": self._errors.samples(), "baseline_period": float(period)}
        )
        self.test_figures = self._examples.figure_data() | self._by_step.figure_data(period)

    def predict(self, query: Query) -> Prediction:
        """Forecasts past the end of each series or, as `history`, from origins within it."""
        metadata, settings = self.metadata, query.data
        if settings.horizon != metadata.horizon:
            raise UsageError(f"This model forecasts its own horizon, {metadata.horizon}.")
        series = load_series(settings, metadata, asks=query.is_new)
        if metadata.calendar_features and series.times is None:
            raise UsageError(f"{series.name} has no time column, and the model needs its dates.")
        if query.output == "forecast":
            return future_table(series, metadata, self._forecasts)
        series = history_of(series, len(metadata.known), settings.split)
        # A file that has changed would be split elsewhere.
        stride, is_new = settings.scoring_stride, query.is_new or series.sha256 != query.trained_on
        return history_table(series, metadata, self._forecasts, stride, is_new=is_new)

    def _forecasts(self, batch: ForecastBatch) -> dict[str, Tensor]:
        """Returns the point forecast under "", and each of any quantiles under its name."""
        batch = self.transfer_batch_to_device(batch, self.device, 0)
        if not isinstance(self.network, Chronos):
            return {"": self(batch)}
        names = (f"q{level:g}" for level in self.network.levels)
        quantiles = dict(zip(names, self.network.quantiles(batch.past).unbind(-1), strict=True))
        return {"": quantiles["q0.5"]} | quantiles

    @property
    def _data(self) -> ForecastData:
        return self.trainer.datamodule  # type: ignore[attr-defined]

    def _std(self, batch: ForecastBatch) -> Tensor:
        """Returns what brings the windows' scored channels to the data's own units."""
        return self._data.cutter.units(batch.start)[1][..., self.targets]

    def _forecast_and_truth(self, batch: ForecastBatch) -> tuple[Tensor, Tensor]:
        return self(batch)[..., self.targets], batch.future[..., self.targets]

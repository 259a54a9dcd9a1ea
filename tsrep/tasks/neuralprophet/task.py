"""Forecasting one column as a sum of components."""

import math
from dataclasses import asdict
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn
from torchmetrics import MeanMetric

from tsrep.models.forecaster import steps
from tsrep.models.neuralprophet import NeuralProphet
from tsrep.probing.isolation import seeded
from tsrep.probing.layers import INPUT
from tsrep.tasks.base import Prediction, Query, Task
from tsrep.tasks.baselines import Difference, StepErrors
from tsrep.tasks.metrics import Errors, pinball_losses, with_baseline
from tsrep.tasks.neuralprophet.components import component_figure_data, component_table
from tsrep.tasks.neuralprophet.config import OneCycleConfig
from tsrep.tasks.neuralprophet.data import ProphetData
from tsrep.tasks.neuralprophet.fitting import PENALTIES_FROM, Fitter, one_cycle
from tsrep.tasks.neuralprophet.future import future_windows, panel_to_predict, past_windows
from tsrep.tasks.neuralprophet.metadata import ProphetMetadata
from tsrep.tasks.neuralprophet.settings import ProphetModelConfig
from tsrep.tasks.neuralprophet.windows import ProphetBatch
from tsrep.tasks.seasonal import best_period, repeated, windows_to_compare
from tsrep.utils.importing import code_checksum
from tsrep.utils.plain import from_plain

_NETWORK_KEYS = ("quantiles", "ar_layers", "lagged_layers", "ar_penalty")
_STEPS, _LEAST_EPOCHS = 2500, 10
_ROUNDING = 1e-4  # where most values are 0, so is a quantile, but only up to the solver's error


class ProphetTask(Task):
    """Fits NeuralProphet, and forecasts with its components.

    The first step solves for the linear weights. Without hidden layers that is the whole run, and
    with them AdamW goes on for one cycle. The last step calibrates the intervals.

    The loss is in the model's normalised units, and `mse` and `mae` in standardised ones. With
    lags, the baseline repeats the last period. Without them the model is not shown it, so has none.
    """

    monitor = "val/mse"
    keeps_last = True  # the rate anneals to the end, and the intervals come last
    supplied = ("layout",)
    outputs = ("forecast", "history")
    load_data = staticmethod(ProphetData)
    metadata_class, optim_class = ProphetMetadata, OneCycleConfig
    metadata: ProphetMetadata
    network: NeuralProphet

    @classmethod
    def reload_data(cls, settings: Any, seed: int, trained: ProphetMetadata) -> ProphetData:
        return ProphetData(settings, seed, trained)

    @cached_property
    def settings(self) -> ProphetModelConfig:
        """The `model.*` keys."""
        return from_plain(ProphetModelConfig, self.model_settings)

    def sizes(self) -> dict[str, Any]:
        return {"layout": self.metadata}

    def network_arguments(self) -> dict[str, Any]:
        return {key: getattr(self.settings, key) for key in _NETWORK_KEYS}

    @property
    def has_cycle(self) -> bool:
        return self.network.has_hidden_layers

    def tune(self, data: ProphetData) -> None:
        self._train, self._fitter = data.train, Fitter(self.settings, data, self.network)
        self._fitter.check(self.network)
        data.provenance["loss/sha256"] = code_checksum(self.settings.loss or "")
        self.trainer_defaults = {"max_epochs": 1, "limit_train_batches": 1}
        if self.network.has_hidden_layers:
            steps = len(data.train_dataloader())
            self.trainer_defaults = {"max_epochs": max(_LEAST_EPOCHS, math.ceil(_STEPS / steps))}
            self.optim.lr = self.optim.lr or self._fitter.best_rate()
            data.notes.append(f"Batches of {data.batch_size:,}, at a rate of {self.optim.lr:g}.")

    def final(self, data: ProphetData) -> "ProphetTask | None":
        holds_out = data.validates or data.tests
        if not (data.settings.refit and holds_out and self.trainer.max_epochs):
            return None
        whole = data.whole()
        with seeded(self.network, data.seed):
            task = ProphetTask(self.model_settings, whole.facts, asdict(self.optim))
        fitter = Fitter(self.settings, whole, task.network)
        task.network = fitter.fitted(whole.train, 1.0, self.optim.lr, self._steps)
        fitter.calibrate(task.network, self.optim.lr, self._steps)
        return task

    def forward(self, batch: ProphetBatch) -> Tensor:
        return self.forward_network(self.network, batch)

    def forward_network(self, network: nn.Module, batch: ProphetBatch) -> Tensor:
        return network(*batch.inputs, batch.time)

    def moments(self, batch: ProphetBatch, layer: str) -> Tensor | None:
        if layer == INPUT:  # the features of the lookback's and the horizon's dates
            return steps(batch.rows[:, 0], -batch.past.shape[1], batch.rows.shape[1])
        return batch.rows if layer == "components" else batch.rows[:, 0]

    def training_loss(self, batch: ProphetBatch) -> Tensor | None:
        network = self.network
        if not network.has_hidden_layers:
            self._losses.append(torch.tensor(self._fitter.solve(network, self._train)))
            self.trainer.should_stop = True  # further epochs would find the same weights
            return None
        if self.global_step == 0:
            self._fitter.solve(network, self._train)
        loss = self._fitter.loss(network, batch)
        self._losses.append(loss.detach())  # `log` at every step would take a fifth of it
        return loss + (network.penalty() if self.global_step >= PENALTIES_FROM * self._steps else 0)

    def on_train_epoch_start(self) -> None:
        self._losses: list[Tensor] = []

    def on_train_batch_end(self, outputs: Any, batch: Any, batch_idx: int) -> None:
        is_last = self.trainer.should_stop or self.global_step >= self._steps
        if is_last:
            self._fitter.calibrate(self.network, self.optim.lr, self._steps)
        if is_last or self.trainer.is_last_batch:
            self.log_loss(torch.stack(self._losses).mean().to(self.device), 1)

    def configure_optimizers(self) -> Any:
        self._steps = int(self.trainer.estimated_stepping_batches)
        if not self.network.has_hidden_layers:
            return None
        optimizer, schedule = one_cycle(self.network, self.optim.lr, max(1, self._steps))
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def on_validation_epoch_start(self) -> None:
        self._errors = Errors(self.device)
        names = ("coverage", "pinball")  # in a dict, so that they are no part of this module
        self._interval = {
            name: MeanMetric(nan_strategy="disable").to(self.device) for name in names
        }

    def validation_step(self, batch: ProphetBatch) -> None:
        self._score(self(batch), batch)

    def _score(self, forecast: Tensor, batch: ProphetBatch) -> None:
        _, scale, std = batch.units.T[..., None]
        self._errors.add(forecast[..., 0] * scale / std, batch.future * scale / std, std)
        outside = (forecast.amin(2) - batch.future).maximum(batch.future - forecast.amax(2))
        inside = outside <= _ROUNDING
        losses = pinball_losses(forecast, batch.future, self.network.levels).mean(2) * scale / std
        for metric, values in zip(self._interval.values(), (inside, losses), strict=True):
            metric.update(values[~batch.future.isnan()])

    def on_test_epoch_start(self) -> None:
        self.on_validation_epoch_start()
        self._baseline = Errors(self.device)
        self._difference = Difference((self.metadata.lookback, self.metadata.horizon))
        self._by_step = StepErrors(self.metadata.horizon, self.device)

    def test_step(self, batch: ProphetBatch) -> None:
        forecast, (_, scale, std) = self(batch), batch.units.T[..., None]
        self._score(forecast, batch)
        if self.metadata.lookback:
            last = repeated(batch.past, self._period, self.metadata.horizon)
            median, naive, truth = (x * scale / std for x in (forecast[..., 0], last, batch.future))
            self._baseline.add(naive, truth, std)
            self._difference.add_squared(median, naive, truth, batch.time[:, 0])
            self._by_step.add(median[..., None], naive[..., None], truth[..., None])

    def on_validation_epoch_end(self) -> None:
        coverage = self._coverage()
        self.log_scores("val", self._errors.scores() | coverage, "mse", "mae", *coverage)

    def on_test_epoch_end(self) -> None:
        scores = self._errors.scores()
        if self.metadata.lookback:
            scores = with_baseline(self._errors, self._baseline) | self._difference.scores()
            scores["baseline_period"] = float(self._period)
            self.test_figures = self._by_step.figure_data(self._period)
        self.log_scores("test", scores | self._coverage())

    def predict(self, query: Query) -> Prediction:
        metadata = self.metadata
        panel = panel_to_predict(query.data, metadata, is_new=query.is_new)
        is_past = query.output == "history"
        if is_past:
            windows = past_windows(panel, metadata)
        else:
            windows = future_windows(panel, metadata, query.data.horizon)
        zone = next(iter(panel.series.values())).zone
        table = component_table(self.network, windows, metadata, zone, is_past=is_past)
        return Prediction(table, panel.notes)

    def figure_data(self, data: ProphetData) -> dict[str, Any]:
        arrays = component_figure_data(self.network, data)
        forecast = {name: array for name, array in arrays.items() if name.startswith("forecast/")}
        return forecast | self.test_figures | arrays  # in the report's order

    @cached_property
    def _period(self) -> int:
        """The steps that the baseline repeats, as chosen on training windows."""
        rows, firsts = self._train.rows, self._train.firsts
        chosen = firsts[windows_to_compare(len(firsts), rows.lookback + rows.horizon)]
        return best_period(*rows.standardized(chosen))

    def _coverage(self) -> dict[str, float]:
        intervals = self.network.intervals
        if len(self.network.levels) == 1 or (intervals and not intervals.noise.any()):
            return {}  # there is no interval, or none yet
        return {name: float(metric.compute()) for name, metric in self._interval.items()}

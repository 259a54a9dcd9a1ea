"""Forecasting one column as a sum of components."""

import math
from copy import deepcopy
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torchmetrics import MeanMetric

from tsrep.data.sampling import EpochDraws
from tsrep.models.forecaster import steps
from tsrep.models.neuralprophet import NeuralProphet
from tsrep.probing.layers import INPUT
from tsrep.tasks.base import Prediction, Query, Task
from tsrep.tasks.baselines import Difference, StepErrors
from tsrep.tasks.metrics import Errors, with_baseline
from tsrep.tasks.neuralprophet.components import component_figure_data, component_table
from tsrep.tasks.neuralprophet.config import OneCycleConfig
from tsrep.tasks.neuralprophet.data import ProphetData
from tsrep.tasks.neuralprophet.future import future_windows, panel_to_predict, past_windows
from tsrep.tasks.neuralprophet.losses import Loss, forecast_loss, loss_named, recency_weights
from tsrep.tasks.neuralprophet.metadata import ProphetMetadata
from tsrep.tasks.neuralprophet.settings import ProphetModelConfig
from tsrep.tasks.neuralprophet.windows import ProphetBatch
from tsrep.utils.importing import code_checksum
from tsrep.utils.plain import from_plain

_NETWORK_KEYS = ("quantiles", "ar_layers", "lagged_layers", "ar_penalty", "local_penalty")
_STEPS, _LEAST_EPOCHS, _PENALTIES_FROM = 2500, 10, 0.66
_RATES, _TRIAL_STEPS = (0.003, 0.01, 0.03, 0.1), 100


class ProphetTask(Task):
    """Trains NeuralProphet with a one-cycle schedule, and forecasts with its components.

    The loss is in the model's normalised units, and `mse` and `mae` in standardised ones. With
    lags, the baseline repeats the last value. Without them the model is not shown it, so has none.
    """

    monitor = "val/mse"
    keeps_last = True  # the rate anneals to the end, and the penalties start late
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

    def tune(self, data: ProphetData) -> None:
        steps = len(data.train_dataloader())
        self.trainer_defaults = {"max_epochs": max(_LEAST_EPOCHS, math.ceil(_STEPS / steps))}
        self.loss(self.network, data.train.take([0]))  # a mistake in a user's own shows now
        data.provenance["loss/sha256"] = code_checksum(self.settings.loss or "")
        if self.optim.lr is None:
            self.optim.lr = min(_RATES, key=lambda rate: self._trial(data, rate))
        data.notes.append(f"Batches of {data.batch_size:,}, at a rate of {self.optim.lr:g}.")

    @cached_property
    def _base_loss(self) -> tuple[Loss]:
        """The median's loss function, which is imported only to train.

        It is kept in a tuple, so that it does not become a part of this module.
        """
        settings = self.settings
        return (loss_named(settings.loss or ("mae" if settings.quantiles else "huber")),)

    def forward(self, batch: ProphetBatch) -> Tensor:
        return self.forward_network(self.network, batch)

    def forward_network(self, network: nn.Module, batch: ProphetBatch) -> Tensor:
        return network(batch.design, batch.past, batch.lagged, batch.series)

    def moments(self, batch: ProphetBatch, layer: str) -> Tensor | None:
        if layer == INPUT:  # the features of the lookback's and the horizon's dates
            return steps(batch.rows[:, 0], -batch.past.shape[1], batch.rows.shape[1])
        return batch.rows if layer == "components" else batch.rows[:, 0]

    def loss(self, network: NeuralProphet, batch: ProphetBatch) -> Tensor:
        """Returns the recency-weighted loss over the known targets, without the penalties."""
        known, forecast = ~batch.future.isnan(), self.forward_network(network, batch)
        target = batch.future.nan_to_num(1.0)
        losses = forecast_loss(self._base_loss[0], forecast, target, network.levels)
        weights = recency_weights(batch.time, self.settings.recency)
        return (losses * weights).where(known, 0).sum() / known.sum()

    def training_step(self, batch: ProphetBatch) -> Tensor:
        loss = self.loss(self.network, batch)
        self._losses.append(loss.detach())  # `log` at every step would take a fifth of it
        return loss + self.network.penalty(late=self.global_step >= _PENALTIES_FROM * self._steps)

    def on_train_epoch_start(self) -> None:
        self._losses: list[Tensor] = []

    def on_train_batch_end(self, outputs: Any, batch: Any, batch_idx: int) -> None:
        if self.ends_epoch:
            self.log_loss(torch.stack(self._losses).mean(), 1)

    def configure_optimizers(self) -> Any:
        self._steps = int(self.trainer.estimated_stepping_batches)
        optimizer, schedule = _one_cycle(self.network, self.optim.lr, self._steps)
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def on_validation_epoch_start(self) -> None:
        self._errors = Errors(self.device)
        self._covered = (MeanMetric(nan_strategy="disable").to(self.device),)

    def validation_step(self, batch: ProphetBatch) -> None:
        self._score(self(batch), batch)

    def _score(self, forecast: Tensor, batch: ProphetBatch) -> None:
        _, scale, std = batch.units.T[..., None]
        self._errors.add(forecast[..., 0] * scale / std, batch.future * scale / std, std)
        inside = (forecast.amin(2) <= batch.future) & (batch.future <= forecast.amax(2))
        self._covered[0].update(inside[~batch.future.isnan()])

    def on_test_epoch_start(self) -> None:
        self.on_validation_epoch_start()
        self._baseline = Errors(self.device)
        self._difference = Difference((self.metadata.lookback, self.metadata.horizon))
        self._by_step = StepErrors(self.metadata.horizon, self.device)

    def test_step(self, batch: ProphetBatch) -> None:
        forecast, (_, scale, std) = self(batch), batch.units.T[..., None]
        self._score(forecast, batch)
        if self.metadata.lookback:
            last = batch.past[:, -1:].expand_as(batch.future)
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
            self.test_figures = self._by_step.figure_data()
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

    def _coverage(self) -> dict[str, float]:
        has_interval = len(self.network.levels) > 1
        return {"coverage": float(self._covered[0].compute())} if has_interval else {}

    def _trial(self, data: ProphetData, rate: float) -> float:
        """Returns the training loss of a copy of the network after a short cycle at this rate."""
        network = deepcopy(self.network)
        optimizer, schedule = _one_cycle(network, rate, _TRIAL_STEPS)
        for draw in EpochDraws(data.set_sizes(), data.batch_size, _TRIAL_STEPS, data.seed):
            optimizer.zero_grad()
            self.loss(network, data.train.take(draw.cases)).backward()
            optimizer.step()
            schedule.step()
        with torch.no_grad():
            batches = islice(data.probe_batches(), 8)
            loss = sum(float(self.loss(network, batch)) for batch in batches)
        return loss if math.isfinite(loss) else math.inf


def _one_cycle(
    network: nn.Module, rate: float, steps: int
) -> tuple[torch.optim.Optimizer, torch.optim.lr_scheduler.LRScheduler]:
    """Returns AdamW and its schedule.

    The rate follows half-cosines from a tenth of `rate` to all of it, back, and on to a hundredth.
    """
    times, shares = (0, 0.3, 0.6, 1), (0.1, 1, 0.1, 0.01)

    def share(step: int) -> float:
        phase, within = divmod(np.interp(step / steps, times, range(4)), 1)
        return float(np.interp(phase + (1 - math.cos(math.pi * within)) / 2, range(4), shares))

    on_cpu = next(network.parameters()).device.type == "cpu"
    optimizer = torch.optim.AdamW(
        network.parameters(), rate, weight_decay=1e-3, fused=on_cpu or None
    )
    return optimizer, torch.optim.lr_scheduler.LambdaLR(optimizer, share)

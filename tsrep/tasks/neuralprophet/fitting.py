"""Fits a NeuralProphet network outside Lightning, as its calibration and its final model need."""

import math
from copy import deepcopy
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from tsrep.data.sampling import EpochDraws
from tsrep.errors import UsageError
from tsrep.models.neuralprophet import NeuralProphet
from tsrep.tasks.neuralprophet.calibration import calibrate, origins
from tsrep.tasks.neuralprophet.data import ProphetData
from tsrep.tasks.neuralprophet.losses import forecast_loss, loss_named, recency_weights
from tsrep.tasks.neuralprophet.problem import Problem
from tsrep.tasks.neuralprophet.settings import ProphetModelConfig
from tsrep.tasks.neuralprophet.solver import solve
from tsrep.tasks.neuralprophet.windows import ProphetBatch, WindowSet

PENALTIES_FROM = 0.66
_RATES, _TRIAL_STEPS = (0.003, 0.01, 0.03, 0.1), 100


class Fitter:
    """Fits networks on one data module's training windows.

    The linear weights are solved for. Hidden layers then learn what those leave, by AdamW.
    """

    def __init__(
        self, model: ProphetModelConfig, data: ProphetData, untrained: NeuralProphet
    ) -> None:
        self._model, self._data, self._untrained = model, data, deepcopy(untrained).cpu().float()
        self._loss = loss_named(model.loss or ("mae" if model.quantiles else "huber"))

    def loss(self, network: NeuralProphet, batch: ProphetBatch, end: float = 1.0) -> Tensor:
        """Returns the recency-weighted loss over the known targets, without the penalties."""
        known, forecast = ~batch.future.isnan(), network.forecast(network.decompose(*batch.inputs))
        levels = network.levels[: forecast.shape[2]]
        losses = forecast_loss(self._loss, forecast, batch.future.nan_to_num(1.0), levels)
        weights = recency_weights(batch.time / end, self._model.recency)
        return (losses * weights).where(known, 0).sum() / known.sum()

    def check(self, network: NeuralProphet) -> None:
        """Refuses a loss that fails on the targets, and an interval from too few rows."""
        train = self._data.train
        targets = train.rows.observed[train.firsts]
        known = targets[targets.isfinite(), None]
        if not self._loss(known + 0.1, known).isfinite().all():
            raise UsageError(
                f"model.loss={self._model.loss} is not finite on these targets. It is given "
                "normalised values, the least of which is 0. Try data.normalize=none."
            )
        if network.intervals is not None:
            origins(train)

    def solve(self, network: NeuralProphet, windows: WindowSet, end: float = 1.0) -> float:
        """Gives the network its linear weights, and returns their loss."""
        with torch.autocast("cpu", enabled=False), torch.no_grad():
            problem = Problem(windows, self._data.metadata, self._model, end)
            weights = solve(problem, self._loss)
            problem.store(weights, network)
            return float(problem.loss(self._loss, weights))

    def fitted(self, windows: WindowSet, end: float, rate: float, steps: int) -> NeuralProphet:
        """Returns a new network that is fitted on these windows, without its intervals."""
        network = deepcopy(self._untrained)
        self.solve(network, windows, end)
        if network.has_hidden_layers:
            self._descend(network, windows, end, rate, steps)
        return network.eval()

    def calibrate(self, network: NeuralProphet, rate: float, steps: int) -> None:
        """Gives a fitted network its intervals, if it has quantiles."""
        if network.intervals is not None:
            on_cpu = deepcopy(network).cpu().float().eval()
            with torch.autocast("cpu", enabled=False):
                calibrate(
                    on_cpu, self._data.train, lambda part, end: self.fitted(part, end, rate, steps)
                )
            network.load_state_dict(on_cpu.state_dict())

    def best_rate(self) -> float:
        """Returns the learning rate with the least training loss after a short cycle."""
        solved, losses = deepcopy(self._untrained), {}
        self.solve(solved, self._data.train)
        for rate in _RATES:
            network = deepcopy(solved)
            self._descend(network, self._data.train, 1.0, rate, _TRIAL_STEPS)
            with torch.no_grad():
                batches = islice(self._data.probe_batches(), 8)
                loss = sum(float(self.loss(network, batch)) for batch in batches)
            losses[rate] = loss if math.isfinite(loss) else math.inf
        return min(losses, key=losses.__getitem__)

    @torch.enable_grad()
    def _descend(
        self, network: NeuralProphet, windows: WindowSet, end: float, rate: float, steps: int
    ) -> None:
        optimizer, schedule = one_cycle(network.train(), rate, steps)
        draws = EpochDraws([windows.size], self._data.batch_size, steps, self._data.seed)
        for step, draw in enumerate(draws):
            network.zero_grad()
            loss = self.loss(network, windows.take(draw.cases), end)
            (loss + (network.penalty() if step >= PENALTIES_FROM * steps else 0)).backward()
            optimizer.step()
            schedule.step()


def one_cycle(
    network: NeuralProphet, rate: float, steps: int
) -> tuple[torch.optim.Optimizer, torch.optim.lr_scheduler.LRScheduler]:
    """Returns AdamW for the lags' networks, and its schedule.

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

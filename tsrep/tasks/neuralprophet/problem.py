"""NeuralProphet's objective as a function of its linear weights, with its rough curvature.

Each row's terms are worked out once, and not once for each window that holds it. All of it is in
float64 on the CPU.
"""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from tsrep.models.neuralprophet import NeuralProphet, sparsity
from tsrep.tasks.neuralprophet.losses import Loss, recency_weights
from tsrep.tasks.neuralprophet.metadata import ProphetMetadata
from tsrep.tasks.neuralprophet.priors import LAG_PRIOR, Priors, Target, smooth_abs, span
from tsrep.tasks.neuralprophet.settings import ProphetModelConfig
from tsrep.tasks.neuralprophet.windows import WindowSet

_NOISE_BLOCKS = 20


class Weights(NamedTuple):
    """The weights that are solved for."""

    shared: Tensor
    """(1, feature): those of all terms."""
    own: Tensor
    """(series, local feature): what each series adds to the local terms."""
    lags: Tensor
    """(horizon, lag): those of a linear AR-Net, and then of linear lagged regressors."""


class Problem:
    """The objective on some training windows. A network with hidden layers has no part in it.

    `end` is where those windows end, as a share of the training span.
    """

    def __init__(
        self, windows: WindowSet, metadata: ProphetMetadata, model: ProphetModelConfig, end: float
    ) -> None:
        rows, firsts = windows.rows, windows.firsts
        self._design, self._series = rows.design.double().nan_to_num(), rows.series
        self._zero = rows.zero.double() if metadata.above_zero else 0.0
        self._inputs, self._firsts = rows.inputs[:, 0].double().nan_to_num(), firsts
        self._targets = firsts[:, None] + torch.arange(rows.horizon)
        truth = rows.observed[self._targets].double()
        shares = recency_weights(rows.time[self._targets] / end, model.recency).double()
        self._shares = shares * truth.isfinite() / truth.isfinite().sum()
        self._truth = truth.nan_to_num(1.0)  # which a loss with a logarithm can take too
        self.unit = span(truth[:, 0])
        self._priors = Priors(metadata, model, end, Target(truth[:, 0], rows.time[firsts]))
        order = rows.time[firsts].argsort(stable=True).argsort()
        self._blocks = order * min(_NOISE_BLOCKS, len(firsts)) // len(firsts)

        self._lookback = 0 if model.ar_layers else rows.lookback
        self._past = firsts[:, None] + torch.arange(-self._lookback, 0)
        lagged = {} if model.lagged_layers else metadata.lagged
        self._lagged = rows.lagged(firsts).double()[:, : sum(lagged.values())]
        strengths = [model.ar_penalty] * self._lookback
        for lags, strength in zip(lagged.values(), metadata.lagged_penalties, strict=False):
            strengths += [strength] * lags
        spans = [self.unit] * self._lookback + list(map(span, self._lagged.T))
        self._lag_precision = (torch.tensor(spans) / self.unit / LAG_PRIOR).double().square()
        self._lag_penalties = torch.tensor(strengths, dtype=torch.float64)

        terms, widths = metadata.terms, torch.tensor([term.width for term in metadata.terms])
        self._scales = torch.tensor([term.multiplicative for term in terms]).repeat_interleave(
            widths
        )
        self._is_trend = torch.arange(len(self._scales)) < widths[0]
        self._local = torch.tensor([term.local for term in terms]).repeat_interleave(widths)
        self._local[0] = False  # all series share the trend's offset
        self._series_count = len(metadata.series) if self._local.any() else 1

    def start(self) -> Weights:
        """Returns weights of zero."""
        shapes = (
            (1, len(self._local)),
            (self._series_count, int(self._local.sum())),
            (self._targets.shape[1], len(self._lag_penalties)),
        )
        return Weights(*(torch.zeros(shape, dtype=torch.float64) for shape in shapes))

    def loss(self, loss: Loss, weights: Weights) -> Tensor:
        """Returns the recency-weighted mean loss over the known targets."""
        return (self._shares * loss(self.forecast(weights), self._truth)).sum()

    def objective(self, loss: Loss, weights: Weights, noise: float) -> Tensor:
        """Returns the loss, the penalties, and the priors at this `noise`."""
        total = self.loss(loss, weights) + self._priors.cost(
            self._by_series(weights), weights.own, noise
        )
        total = total + noise * (weights.lags.square() @ self._lag_precision).mean() / 2
        if self._lag_penalties.any():
            total = total + (self._lag_penalties * sparsity(smooth_abs(weights.lags))).sum(1).mean()
        return total

    def forecast(self, weights: Weights) -> Tensor:
        """Returns the median of each window, (window, horizon), as the network would."""
        known = self._known(weights)[0]
        forecast = known[self._targets]
        return forecast + self._lags(known) @ weights.lags.T if weights.lags.numel() else forecast

    def median_miss(self, weights: Weights) -> float:
        """Returns the median absolute error over the known targets."""
        return float((self.forecast(weights) - self._truth)[self._shares > 0].abs().median())

    def stiffness_and_noise(self, loss: Loss, weights: Weights) -> tuple[Tensor, float]:
        """Returns each target's weight in the nearest least-squares problem, and the noise.

        The noise is the variance of the mean loss's gradient, over its curvature. It says how far
        the data can be trusted against a prior. It is taken over blocks of time, since residuals
        that wander slowly are worth far less than their number.
        """
        with torch.enable_grad():
            forecast = self.forecast(weights).detach().requires_grad_()
            [slopes] = torch.autograd.grad(
                (self._shares * loss(forecast, self._truth)).sum(), forecast
            )
        misses = (forecast.detach() - self._truth).abs()
        usual = self.median_miss(weights) + 1e-9
        stiffness = slopes.abs() / misses.clamp(min=usual / 3)
        stiffness = stiffness.maximum(self._shares * stiffness.sum() / 1000)
        by_block = torch.bincount(self._blocks, slopes.sum(1))
        noise = (by_block - by_block.mean()).square().sum() / stiffness.sum().clamp(min=1e-30)
        return stiffness, float(noise)

    def curvatures(self, weights: Weights, stiffness: Tensor, noise: float) -> list[Tensor]:
        """Returns a rough Hessian for each of the weights' blocks."""
        known, height, share = self._known(weights)
        slopes = self._design * torch.where(self._scales, height[:, None], 1)
        slopes[:, self._is_trend] *= 1 + share[:, None]
        by_window, horizon = stiffness.sum(1), stiffness.shape[1]
        shared = torch.zeros(len(self._local), len(self._local), dtype=torch.float64)
        own = torch.zeros(*weights.own.shape, weights.own.shape[1], dtype=torch.float64)
        steps = sorted({0, horizon // 2, horizon - 1})
        for step in steps:
            scaled = (
                self._through_ar(slopes, weights, step) * (by_window / len(steps)).sqrt()[:, None]
            )
            shared += scaled.T @ scaled
            if own.numel():
                series, counts = self._series[self._firsts].unique_consecutive(return_counts=True)
                parts = scaled[:, self._local].split(counts.tolist())
                own[series] += torch.stack([part.T @ part for part in parts])
        prior, own_prior = self._priors.curvatures(self._by_series(weights), noise)
        own += (prior[self._local][:, self._local] + own_prior * torch.eye(own.shape[1])) / len(own)

        inputs = self._lags(known) * (by_window / horizon).sqrt()[:, None]
        lags = inputs.T @ inputs + (noise * self._lag_precision / horizon).diag()
        if self._lag_penalties.any():  # as parabolas that touch the penalty
            sizes = smooth_abs(weights.lags)
            lags = lags + (self._lag_penalties * sparsity(sizes) / sizes**2 / horizon).diag_embed()
        return [shared + prior, own, lags]

    def store(self, weights: Weights, network: NeuralProphet) -> None:
        """Gives the network these weights, as those of its median."""
        shared = weights.shared[0].split(network.widths)
        own = self._widened(weights.own).split(network.widths, dim=1)
        for term, its_shared, its_own in zip(network.linear_terms, shared, own, strict=True):
            term.weight.data[:, 0] = its_shared
            if term.own is not None:
                term.own.data[..., 0] = its_own[:, term.shared :]
        lags = weights.lags.tensor_split([self._lookback], dim=1)
        for net, its_lags in zip((network.ar, network.lagged), lags, strict=True):
            if net and its_lags.numel():
                net.first_weights.data.unflatten(0, (len(its_lags), -1))[:, 0] = its_lags

    def _known(self, weights: Weights) -> tuple[Tensor, Tensor, Tensor]:
        """Returns each row's sum of terms, its trend's height, and its multiplicative share."""
        kinds = torch.stack([self._is_trend, self._scales, ~self._is_trend & ~self._scales], dim=1)
        parts = self._design @ (weights.shared.T * kinds)
        if weights.own.numel():
            own = self._design[:, self._local] * weights.own[self._series]
            parts = parts + own @ kinds[self._local].double()
        trend, share, added = parts.unbind(1)
        return trend + added + (trend + self._zero) * share, trend + self._zero, share

    def _lags(self, known: Tensor) -> Tensor:
        residuals = (self._inputs - known)[self._past]
        return torch.cat([residuals, self._lagged], dim=1) if self._lagged.numel() else residuals

    def _through_ar(self, slopes: Tensor, weights: Weights, step: int) -> Tensor:
        """Returns how each window's forecast of one step moves with the terms' weights.

        AR-Net takes back whatever a term adds to the past, too.
        """
        direct = slopes[self._firsts + step]
        if not self._lookback:
            return direct
        taps = weights.lags[step, : self._lookback].float().view(1, 1, -1)
        taken_back = F.conv1d(slopes.T[:, None].float(), taps)[:, 0].T
        return direct - taken_back[self._firsts - self._lookback]

    def _by_series(self, weights: Weights) -> Tensor:
        return weights.shared + self._widened(weights.own)

    def _widened(self, own: Tensor) -> Tensor:
        zeros = own.new_zeros(len(own), len(self._local))
        return zeros.index_copy(1, self._local.nonzero()[:, 0], own)

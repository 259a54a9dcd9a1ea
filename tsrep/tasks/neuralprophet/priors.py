"""What NeuralProphet's terms cost apart from the loss: the user's penalties, and weak priors.

A prior is a standard deviation in units in which the target spans about 1 and the training rows
last 1. It counts in proportion to the noise, so clean data overrules it.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from tsrep.tasks.neuralprophet.metadata import ProphetMetadata
from tsrep.tasks.neuralprophet.settings import ProphetModelConfig

LAG_PRIOR = 1.0
# On the last slope, and on each change of slope. With lags, AR-Net follows the level better.
_TREND_PRIORS, _TREND_PRIORS_WITH_LAGS = (0.3, 3.0), (0.1, 0.03)
_SEASON_PRIOR, _OTHER_PRIOR = 0.3, 30.0
_FORBIDDEN = 1e3
_STRETCHES = 12


class Target(NamedTuple):
    """The normalised values that are fitted, which may be missing, and their times."""

    values: Tensor
    times: Tensor


def smooth_abs(values: Tensor) -> Tensor:
    """Returns the absolute values, rounded off at 0 so that a solver can come to rest there."""
    return (values.square() + 1e-10).sqrt()


class Priors:
    """The cost of the terms' weights. The trend may not bend near or after `end`."""

    def __init__(
        self, metadata: ProphetMetadata, model: ProphetModelConfig, end: float, target: Target
    ) -> None:
        terms, trend = metadata.terms, metadata.terms[0]
        unit, steadiness = span(target.values), _steadiness(target)
        deviations, strengths = [], []
        for term in terms:
            prior = _SEASON_PRIOR if term.kind == "season" else _OTHER_PRIOR
            deviations += [prior * (1 if term.multiplicative else unit)] * term.width
            share = {"trend": 0, "season": 1e-3 / term.width}.get(term.kind, 1)
            strengths += [share * term.penalty] * term.width
        self._strengths = torch.tensor(strengths, dtype=torch.float64)
        self._trend_strength, self._local_strength = 1e-3 * trend.penalty, model.local_penalty
        self._local_terms = [term.width - (term is trend) for term in terms if term.local]

        # A segment's slope is the shared slope and its own.
        slopes = torch.zeros(len(trend.changepoints) + 1, len(deviations), dtype=torch.float64)
        if trend.width > 1:
            slopes[:, 1], slopes[:, 2 : 2 + len(slopes)] = 1, torch.eye(len(slopes))
        self._changes = slopes.diff(dim=0)
        self._precision = torch.tensor(deviations, dtype=torch.float64).pow(-2).diag()
        self._precision[0, 0] = 0  # the level may lie anywhere
        is_given = model.changepoint_dates is not None
        last = end if is_given else end * max(trend.changepoints, default=0)
        is_late = torch.tensor(trend.changepoints) > last
        on_slope, on_change = _TREND_PRIORS_WITH_LAGS if metadata.lookback else _TREND_PRIORS
        # A steady series is expected to keep its mean slope, and one that wanders to stay put.
        turn = slopes[-1:] - steadiness * slopes[: 1 + int((~is_late).sum())].mean(0)
        wandering = max(1 - steadiness, 1e-3) * unit**2
        self._precision += turn.T @ turn / (on_slope**2 * wandering)
        if not is_given:
            self._precision += self._changes.T @ self._changes / (on_change**2 * wandering)
        late = [self._changes[is_late]]
        if model.growth == "discontinuous":
            late.append(torch.eye(len(deviations))[2 + len(slopes) : trend.width][is_late])
        self._forbidden = _FORBIDDEN * torch.cat(late).T @ torch.cat(late)

    def cost(self, weights: Tensor, own: Tensor, noise: float) -> Tensor:
        """Returns the mean cost of each series' (series, feature) weights, and of its `own`."""
        quadratic = weights @ (noise * self._precision + self._forbidden) * weights / 2
        costs = (quadratic + self._strengths * smooth_abs(weights)).sum(1)
        costs = costs + self._trend_strength * smooth_abs(weights @ self._changes.T).sum(1)
        spreads = (own - own.mean(0)).square().split(self._local_terms, dim=1)
        return costs.mean() + self._local_strength * sum(
            each.mean() for each in spreads if each.numel()
        )

    def curvatures(self, weights: Tensor, noise: float) -> tuple[Tensor, float]:
        """Returns the cost's rough Hessian, and what is added to its diagonal for own weights.

        An absolute value counts as the parabola that touches it.
        """
        hessian = noise * self._precision + self._forbidden
        hessian += (self._strengths / smooth_abs(weights)).mean(0).diag()
        bends = (self._trend_strength / smooth_abs(weights @ self._changes.T)).mean(0)
        own = 2 * self._local_strength / max([1, *self._local_terms])
        return hessian + self._changes.T * bends @ self._changes, own


def span(values: Tensor) -> float:
    """Returns about the distance from the least value to the 95th percentile, without outliers."""
    known = values[values.isfinite()].numpy()
    if not len(known):
        return 1.0
    least, low, high = np.quantile(known, [0, 0.05, 0.95])
    return float(min(high - least, 1.5 * (high - low)) or np.ptp(known) or 1.0)


def _steadiness(target: Target) -> float:
    """Returns the share of the target's slow movement that is one constant drift, from 0 to 1."""
    values = target.values[target.times.argsort()]
    known = values[values.isfinite()]
    stretches = known.tensor_split(max(1, min(_STRETCHES, len(known))))
    moves = torch.stack([stretch.median() for stretch in stretches]).diff()
    return float((moves.mean().square() / moves.square().mean()).nan_to_num(0))

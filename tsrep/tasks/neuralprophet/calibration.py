"""Sets NeuralProphet's quantiles from its errors on rows that it has not been fitted on."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from tsrep.errors import UsageError
from tsrep.models.neuralprophet import NeuralProphet
from tsrep.tasks.neuralprophet.windows import WindowSet

# (windows, where they end as a share of the training span) -> a network that is fitted on them.
Fit: TypeAlias = Callable[[WindowSet, float], NeuralProphet]

_ORIGINS = (0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
_FEW_ORIGINS = 1.4  # so few drifts understate the next; chosen by experiments.prophet.develop
_LEAST_WINDOWS, _LEAST_ERRORS, _MOST_WINDOWS = 5, 40, 20_000


def origins(train: WindowSet) -> list[tuple[float, WindowSet, WindowSet]]:
    """Returns each origin with the windows before and after it, or refuses if there is none."""
    starts, ends = (train.rows.time[train.firsts + step] for step in (0, train.rows.horizon - 1))
    found = []
    for origin in np.unique(np.quantile(ends, _ORIGINS, method="lower")):
        before, after = train.where(ends <= origin), train.where(starts > origin)
        if before.size >= _LEAST_WINDOWS and after.size:
            found.append((float(origin), before, after))
    if not found:
        raise UsageError(
            "The training rows are too few to set an interval from errors on unseen ones. "
            "Leave model.quantiles out, or shorten data.lookback and data.horizon."
        )
    return found


def calibrate(network: NeuralProphet, train: WindowSet, fit: Fit) -> None:
    """Fills in the intervals of a fitted network, from models that end at earlier origins.

    Those models' errors are split into a drift, which is their median at one origin and lead, and
    the noise around it. A few origins cannot show which way the next will drift, so it counts both
    ways. The noise keeps its skew, and its size follows the seasons and the series.
    """
    intervals = network.intervals
    assert intervals is not None
    _fit_spread(network, train)
    errors = pd.concat(
        _errors(fit(before, origin), after, network).assign(origin=origin)
        for origin, before, after in origins(train)
    )
    errors["time"] -= errors["origin"]

    levels = network.levels[1:]
    for place, near in enumerate(_by_lead(errors, intervals.leads.tolist(), network.has_lags)):
        drift = near.groupby(["origin", "series"])["error"].transform("median").to_numpy()
        noise, usual = ((near["error"] - drift) / near["spread"]).to_numpy(), near["spread"].mean()
        of_noise = _quantiles(noise, levels)
        both_ways = usual * noise + _FEW_ORIGINS * np.stack([drift, -drift])
        with_drift = _quantiles(both_ways.ravel(), levels)
        intervals.noise[place] = torch.from_numpy(of_noise)
        intervals.drift[place] = torch.from_numpy(with_drift - usual * of_noise)
    if not network.has_lags:  # where the origins do not reach, a wrong slope goes on
        reach = max(float(errors["time"].quantile(0.9)), 1e-6)
        intervals.drift *= (intervals.leads / reach).clamp(min=1)[:, None]


def _by_lead(errors: pd.DataFrame, leads: list[float], has_lags: bool) -> list[pd.DataFrame]:
    """Returns the errors at each step ahead or, without lags, near each time past the origin."""
    if has_lags:
        steps = dict(list(errors.groupby("step")))
        return [steps.get(step, errors) for step in range(len(leads))]
    near = []
    for lead in leads:
        distances = np.abs(np.log2(errors["time"].clip(lower=leads[0] / 2).to_numpy() / lead))
        near.append(errors[distances <= max(1, np.sort(distances)[:_LEAST_ERRORS][-1])])
    return near


def _quantiles(values: NDArray[np.float64], levels: list[float]) -> NDArray[np.float64]:
    """Returns quantiles beyond which a further value falls with the stated chance."""
    return np.quantile(values, levels, method="weibull")


@torch.no_grad()
def _errors(model: NeuralProphet, windows: WindowSet, network: NeuralProphet) -> pd.DataFrame:
    """Returns a row for each known target: the model's error, and the `network`'s spread there."""
    assert network.intervals is not None
    parts = []
    for batch in windows.thinned(_MOST_WINDOWS).split():
        columns = {
            "error": batch.future - model.decompose(*batch.inputs).sum(0)[..., 0],
            "spread": network.intervals.spread(batch.design[:, network.lookback :], batch.series),
            "time": batch.time,
            "step": torch.arange(network.horizon),
            "series": batch.series[:, None],
            "row": batch.rows,
        }
        shape = batch.future.shape
        parts.append(pd.DataFrame({name: x.expand(shape).flatten() for name, x in columns.items()}))
    return pd.concat(parts, ignore_index=True).dropna()


def _fit_spread(network: NeuralProphet, train: WindowSet) -> None:
    """Fits how the size of the errors follows the seasons, and how it differs between series."""
    from sklearn.linear_model import PoissonRegressor  # which is slow to import

    intervals = network.intervals
    assert intervals is not None
    intervals.seasons.zero_(), intervals.series.fill_(1)
    errors = _errors(network, train, network)
    sizes = errors["error"].abs().groupby(errors["row"]).mean()
    series = train.rows.series[sizes.index.tolist()].numpy()
    usual = sizes.mean() + 1e-9
    # As if each series had ten more errors of the usual size.
    scales = (np.bincount(series, sizes, len(intervals.series)) + 10 * usual) / (
        np.bincount(series, minlength=len(intervals.series)) + 10
    )
    if intervals.is_season.any():
        features = train.rows.design[sizes.index.tolist()][:, intervals.is_season].double().numpy()
        # The floor keeps a spread where the errors vanish, as at a solar panel's night.
        relative = (sizes.to_numpy() / scales[series]).clip(0.05, 10)
        fitted = PoissonRegressor(alpha=0.01 + 20 / len(sizes)).fit(features, relative)
        intervals.seasons[intervals.is_season] = torch.from_numpy(fitted.coef_).float()
    intervals.series[:] = torch.from_numpy(scales)

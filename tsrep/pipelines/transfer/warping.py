"""How far apart two sets are under dynamic time warping: the baseline for choosing sources."""

from itertools import product

import numpy as np
from numpy.typing import NDArray

from tsrep.data.cases.cases import Cases, without_padding
from tsrep.data.cases.scaler import interpolated

_SERIES, _STEPS = 32, 64


def set_distance(source: Cases, target: Cases) -> float:
    """Returns the mean distance from a sample of the target's series to the nearest source's."""
    return float(dtw(_sample(target), _sample(source)).min(1).mean())


def dtw(first: NDArray[np.float64], second: NDArray[np.float64]) -> NDArray[np.float64]:
    """Returns the distance between each row of `first` and each row of `second`."""
    costs = (first.T[:, None, :, None] - second.T[None, :, None]) ** 2
    totals = np.full((costs.shape[0] + 1, costs.shape[1] + 1, *costs.shape[2:]), np.inf)
    totals[0, 0] = 0
    for i, j in product(*map(range, costs.shape[:2])):
        cheapest = np.minimum(totals[i, j], np.minimum(totals[i + 1, j], totals[i, j + 1]))
        totals[i + 1, j + 1] = costs[i, j] + cheapest
    return np.sqrt(totals[-1, -1])


def _sample(cases: Cases) -> NDArray[np.float64]:
    """Returns some series, a random channel of each, at one length and standardised."""
    random, rows = np.random.default_rng(0), []
    for case in random.permutation(len(cases))[:_SERIES]:
        values = interpolated(without_padding(cases.series[case]))
        channel, places = random.choice(values.T), np.linspace(0, len(values) - 1, _STEPS)
        rows.append(np.interp(places, np.arange(len(values)), channel))
    sample = np.array(rows)
    return (sample - sample.mean(1, keepdims=True)) / sample.std(1, keepdims=True).clip(1e-9)

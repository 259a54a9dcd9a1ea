"""The forecasters' baseline, which repeats the last period of each window."""

import math

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

_MOST_VALUES, _LEAST_WINDOWS = 2**23, 64
_LEAST_LEAD, _CHANCE_LEAD = 0.05, 4
_ROUNDING = 1e-9


def repeated(past: Tensor, period: int, horizon: int) -> Tensor:
    """Continues (window, step, …) for a horizon, by repeating its last `period` steps."""
    return past[:, torch.arange(horizon, device=past.device) % period - period]


def best_period(past: Tensor, future: Tensor) -> int:
    """Returns the period whose repetition has the least MSE on these (window, step, channel).

    A divisor that does nearly as well is preferred, so a series without a season gets 1.
    `future` is NaN where nothing is scored.
    """
    past, future = (each.double().transpose(0, 1).flatten(1) for each in (past, future))
    known, future = future.isfinite().double(), future.nan_to_num()
    # (step of the past, step of the future): the squared error of taking one for the other.
    squares = past.square() @ known.T - 2 * past @ future.T + future.square().sum(1)
    steps, periods = torch.arange(len(future)), torch.arange(1, len(past) + 1)[:, None]
    errors = squares[steps % periods - periods, steps].sum(1)
    errors += _ROUNDING * errors.max()
    best = int(errors.argmin()) + 1
    # Every multiple of a period does about as well as the period, and one of them better by chance.
    tie = errors[best - 1] * (1 + max(_LEAST_LEAD, _CHANCE_LEAD / math.sqrt(past.shape[1])))
    return next((n for n in range(1, best) if best % n == 0 and errors[n - 1] <= tie), best)


def windows_to_compare(count: int, values_each: int) -> NDArray[np.int64]:
    """Returns which of `count` windows choose the period. They are the same for every seed."""
    most = max(_LEAST_WINDOWS, _MOST_VALUES // values_each)
    return np.random.default_rng(0).permutation(count)[:most]

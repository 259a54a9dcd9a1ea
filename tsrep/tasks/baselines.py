"""Compares a model with its naive baseline over the test pass."""

import math
from typing import Any

import torch
from torch import Tensor, distributed
from torchmetrics.utilities.distributed import gather_all_tensors

# Few and long, since a series' errors stay alike for longer than its windows overlap.
_MAX_BLOCKS = 10
_LEAST_BLOCKS = 3


class Difference:
    """Accumulates the model's score less the baseline's on the same samples, for its error.

    Separate series count as independent. Windows of one series do not, so they are summed over
    contiguous blocks of time, and the blocks count as independent.

    Args:
        window: The lookback and the horizon, or None if the samples are separate series.
        stride: The steps from one scored window to the next.
    """

    def __init__(self, window: tuple[int, int] | None = None, stride: int = 1) -> None:
        self._window, self._stride = window, stride
        self._rows: list[Tensor] = []  # each (sample, 3): its time, its sum and its count
        self._seen = 0

    def add(self, differences: Tensor, times: Tensor | None = None) -> None:
        """Adds a batch of (sample, …) differences, which are NaN where nothing is scored.

        `times` puts windows in order. Those of several series may share a time.
        """
        values = differences.double().reshape(len(differences), -1)
        if times is None:
            times = torch.arange(self._seen, self._seen + len(values), device=values.device)
        self._seen += len(values)
        columns = [times.double(), values.nansum(1), (~values.isnan()).sum(1).double()]
        self._rows.append(torch.stack(columns, dim=1))

    def add_squared(
        self, prediction: Tensor, baseline: Tensor, truth: Tensor, times: Tensor | None = None
    ) -> None:
        """Adds a batch's differences in squared error. `truth` is NaN where nothing is scored."""
        truth = truth.double()
        self.add((prediction - truth).square() - (baseline - truth).square(), times)

    def scores(self) -> dict[str, float]:
        """Returns the mean difference's standard error, and how many blocks it rests on.

        There are neither if the blocks are too few. A sample that several devices have scored
        falls into one block, which leaves the error as it is.
        """
        rows = from_all_devices(torch.cat(self._rows)).cpu()
        times, sums, counts = rows[rows[:, 2] > 0].T
        distinct, place = times.unique(return_inverse=True)
        blocks = len(distinct)
        if self._window:
            lookback, horizon = self._window
            apart = blocks * self._stride // (horizon + max(lookback, horizon))
            blocks = min(_MAX_BLOCKS, blocks, apart)
        if blocks < _LEAST_BLOCKS:
            return {}
        mean = sums.sum() / counts.sum()
        residuals = torch.bincount(place * blocks // len(distinct), sums - mean * counts)
        error = math.sqrt(blocks / (blocks - 1)) * float(residuals.norm() / counts.sum())
        return {"difference_se": error, "difference_blocks": float(blocks)}


class StepErrors:
    """Accumulates the MSE of a model and of its baseline at each step ahead."""

    def __init__(self, horizon: int, device: torch.device) -> None:
        # The model's squared errors, the baseline's, and their number.
        self._sums = torch.zeros(3, horizon, dtype=torch.float64, device=device)

    def add(self, prediction: Tensor, baseline: Tensor, truth: Tensor) -> None:
        """Adds a batch of (window, step, channel). `truth` is NaN where nothing is scored."""
        truth, known = truth.double(), ~truth.isnan()
        terms = torch.stack([(prediction - truth).square(), (baseline - truth).square(), known])
        self._sums += terms.where(known, 0).sum((1, 3))

    def figure_data(self, period: int) -> dict[str, Any]:
        """Returns the arrays of the figure `steps_ahead`, or none if there is only one step."""
        model, baseline, counts = from_all_devices(self._sums[None]).sum(0).cpu()
        if len(counts) == 1:
            return {}
        return {
            "steps_ahead/model": (model / counts).numpy(),
            "steps_ahead/baseline": (baseline / counts).numpy(),
            "steps_ahead/period": period,
        }


def from_all_devices(rows: Tensor) -> Tensor:
    """Returns every device's rows, one after the other. All devices must call it."""
    if distributed.is_available() and distributed.is_initialized():
        return torch.cat(gather_all_tensors(rows))
    return rows

"""Forecast errors that do not depend on how the windows were batched."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torchmetrics import MeanAbsoluteError, MeanSquaredError, MetricCollection, SumMetric


class ForecastErrors:
    """Means over every known value of a pass on all devices, standardised and in its own units."""

    def __init__(self, std: Sequence[float], device: torch.device) -> None:
        self._std = torch.tensor(std, dtype=torch.float64, device=device)
        errors = MetricCollection(
            {"mse": MeanSquaredError(), "mae": MeanAbsoluteError()}, compute_groups=False
        )
        self._scaled = errors.to(device).set_dtype(torch.float64)
        self._original = self._scaled.clone()
        self._windows = SumMetric().to(device).set_dtype(torch.float64)

    def add(self, forecast: Tensor, truth: Tensor) -> None:
        known = ~truth.isnan()
        std = self._std.expand_as(truth)[known]
        predicted, true = forecast[known].double(), truth[known].double()
        self._scaled.update(predicted, true)
        self._original.update(predicted * std, true * std)
        self._windows.update(known.flatten(1).any(1).sum())

    def scores(self) -> dict[str, float]:
        scaled, original = self._scaled.compute(), self._original.compute()
        return {
            "mse": float(scaled["mse"]),
            "mae": float(scaled["mae"]),
            "mae_original": float(original["mae"]),
            "rmse_original": float(original["mse"].sqrt()),
            "windows": float(self._windows.compute()),
        }

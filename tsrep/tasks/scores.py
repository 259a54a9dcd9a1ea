"""Forecast errors that do not depend on how the windows were batched."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torchmetrics import MeanAbsoluteError, MeanSquaredError


class ForecastErrors:
    """Sums over one pass, per channel, so that they convert exactly to the data's own units."""

    def __init__(self, std: Sequence[float], device: torch.device) -> None:
        self._std = torch.tensor(std, dtype=torch.float64, device=device)
        self._squared = MeanSquaredError(num_outputs=len(std)).to(device).set_dtype(torch.float64)
        self._absolute = MeanAbsoluteError(len(std)).to(device).set_dtype(torch.float64)
        self._windows = 0

    def add(self, forecast: Tensor, truth: Tensor) -> None:
        for metric in (self._squared, self._absolute):
            metric.update(forecast.double().flatten(0, 1), truth.double().flatten(0, 1))
        self._windows += len(truth)

    def scores(self) -> dict[str, float]:
        mse, mae = self._squared.compute(), self._absolute.compute()
        return {
            "mse": float(mse.mean()),
            "mae": float(mae.mean()),
            "mae_original": float((mae * self._std).mean()),
            "rmse_original": float((mse * self._std**2).mean().sqrt()),
            "windows": float(self._windows),
        }

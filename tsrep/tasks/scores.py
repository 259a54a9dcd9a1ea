"""Errors that do not depend on how the data was batched."""

import torch
from torch import Tensor
from torchmetrics import MeanAbsoluteError, MeanSquaredError, MetricCollection, SumMetric


class Errors:
    """Means over every known value of a pass on all devices, standardised and in its own units."""

    def __init__(self, device: torch.device) -> None:
        errors = MetricCollection(
            {"mse": MeanSquaredError(), "mae": MeanAbsoluteError()}, compute_groups=False
        )
        self._scaled = errors.to(device).set_dtype(torch.float64)
        self._original = self._scaled.clone()
        self._samples = SumMetric().to(device).set_dtype(torch.float64)

    def add(self, prediction: Tensor, truth: Tensor, scale: Tensor) -> None:
        """`truth` is NaN where there is nothing to score. `scale` gives the data's own units."""
        known = ~truth.isnan()
        std = scale.expand_as(truth)[known]
        predicted, true = prediction[known].double(), truth[known].double()
        self._scaled.update(predicted, true)
        self._original.update(predicted * std, true * std)
        self._samples.update(known.flatten(1).any(1).sum())

    def scores(self) -> dict[str, float]:
        scaled, original = self._scaled.compute(), self._original.compute()
        return {
            "mse": float(scaled["mse"]),
            "mae": float(scaled["mae"]),
            "mae_original": float(original["mae"]),
            "rmse_original": float(original["mse"].sqrt()),
        }

    def samples(self) -> float:
        return float(self._samples.compute())


def with_baseline(errors: Errors, baseline: Errors) -> dict[str, float]:
    return errors.scores() | {f"baseline_{name}": x for name, x in baseline.scores().items()}

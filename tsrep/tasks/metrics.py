"""Scores that do not depend on how the data was batched."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor
from torchmetrics import (
    MeanAbsoluteError,
    MeanMetric,
    MeanSquaredError,
    MetricCollection,
    SumMetric,
)
from torchmetrics.classification import MulticlassStatScores


class Errors:
    """Accumulates MSE and MAE over every known value of a pass, on all devices.

    It keeps them both in standardised units and in the data's own.
    """

    def __init__(self, device: torch.device) -> None:
        errors = MetricCollection(
            {"mse": MeanSquaredError(), "mae": MeanAbsoluteError()}, compute_groups=False
        )
        self._scaled = errors.to(device).set_dtype(torch.float64)
        self._original = self._scaled.clone()
        self._samples = SumMetric().to(device).set_dtype(torch.float64)

    def add(self, prediction: Tensor, truth: Tensor, scale: Tensor) -> None:
        """Adds a batch's errors.

        `truth` is NaN where there is nothing to score. `scale` gives the data's own units.
        """
        known = ~truth.isnan()
        std = scale.expand_as(truth)[known]
        predicted, true = prediction[known].double(), truth[known].double()
        self._scaled.update(predicted, true)
        self._original.update(predicted * std, true * std)
        self._samples.update(known.flatten(1).any(1).sum())

    def scores(self) -> dict[str, float]:
        """Returns the standardised MSE and MAE, and the MAE and RMSE in the data's own units."""
        scaled, original = self._scaled.compute(), self._original.compute()
        return {
            "mse": float(scaled["mse"]),
            "mae": float(scaled["mae"]),
            "mae_original": float(original["mae"]),
            "rmse_original": float(original["mse"].sqrt()),
        }

    def samples(self) -> float:
        """Returns how many samples had a value to score."""
        return float(self._samples.compute())


def with_baseline(
    errors: "Errors | ClassScores", baseline: "Errors | ClassScores"
) -> dict[str, float]:
    """Returns the model's scores, and the baseline's under names that start with `baseline_`."""
    return errors.scores() | {f"baseline_{name}": x for name, x in baseline.scores().items()}


class ClassScores:
    """Accumulates a classifier's scores over a pass.

    Precision, recall and F1 are means over the classes that occur or are predicted.
    """

    def __init__(self, weights: Tensor) -> None:
        self._weights, device = weights.double(), weights.device
        self._counts = MulticlassStatScores(len(weights), average=None, validate_args=False)
        self._counts.to(device)
        self._loss = MeanMetric(nan_strategy="disable").to(device).set_dtype(torch.float64)

    def add(self, logits: Tensor, target: Tensor) -> None:
        """Adds a batch's predictions."""
        self._counts.update(logits.argmax(1), target)
        self._loss.update(F.cross_entropy(logits.double(), target, self._weights, reduction="none"))

    def scores(self) -> dict[str, float]:
        """Returns the accuracy, precision, recall, F1 and weighted cross-entropy."""
        hits, false_alarms, _, _, true = self._counts.compute().double().T
        predicted = hits + false_alarms
        ratios = {
            "precision": hits / predicted,
            "recall": hits / true,
            "f1": 2 * hits / (predicted + true),
        }
        occurs = predicted + true > 0
        means = {name: float(x[occurs].nan_to_num().mean()) for name, x in ratios.items()}
        accuracy = float(hits.sum() / true.sum())
        return {"accuracy": accuracy, **means, "loss": float(self._loss.compute())}


def pinball_losses(quantiles: Tensor, truth: Tensor, levels: Sequence[float]) -> Tensor:
    """Returns the pinball loss of each of the (…, level) quantiles."""
    errors, level = truth[..., None] - quantiles, truth.new_tensor(levels)
    return torch.maximum(level * errors, (level - 1) * errors)

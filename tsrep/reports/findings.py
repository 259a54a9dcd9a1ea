"""A run's findings: the sentences that its numbers and their errors support.

docs/report.md gives each rule. Names of layers and scores stand between backticks.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from tsrep.folder import RunFolder
from tsrep.registry import TASKS
from tsrep.reports import layer_findings
from tsrep.reports.significance import errors_needed
from tsrep.reports.tables import last_steps, number

_LEAST_LATER_EPOCHS = 3
_LEAST_RISE = 0.05


def findings_of(folder: RunFolder) -> list[str]:
    """Returns a run's findings. A job has none, and nor has a run without a best checkpoint."""
    summary = folder.read_summary()
    if summary["task"] not in TASKS or "best_epoch" not in summary:
        return []
    layers = layer_findings.Layers.at(
        summary["best_epoch"], folder.read_geometry(), folder.read_input()
    )
    metrics = folder.read_metrics()
    found = [
        against_baseline(summary, _baseline_of(folder, summary)),
        layer_findings.best_probe(layers, _probe_target(folder, summary["task"])),
        layer_findings.most_changed(layers),
        layer_findings.bent(layers),
        layer_findings.collapsed(layers),
        no_gain(metrics, summary["monitor"], summary["best_epoch"]),
        overfitting(metrics, summary["monitor"], summary["best_epoch"]),
    ]
    return [finding for finding in found if finding]


def against_baseline(summary: Mapping[str, Any], baseline: str) -> str | None:
    """Says how the test score compares with that of the naive `baseline`, given in words."""
    key = TASKS[summary["task"]].score
    score, naive = summary.get(key), summary.get(key.replace("/", "/baseline_"))
    if score is None:
        return None
    name = "accuracy" if key == "test/accuracy" else "MSE"
    if naive is None:
        return f"The test {name} is {number(score)}. This run has no baseline to compare it with."
    if score == naive:
        return f"The model scores the same as {baseline}: test {name} {number(score)}."

    # Scores that differ must not be printed alike.
    digits = next((n for n in range(3, 9) if number(score, n) != number(naive, n)), 9)
    both = f"test {name} {number(score, digits)} against {number(naive, digits)}"
    if not (error := summary.get("test/difference_se")):
        return (
            f"The model cannot be ranked against {baseline}: {both}, but this run gives no "
            "standard error for the difference."
        )
    gain = score - naive if name == "accuracy" else naive - score
    places = max(0, 1 - math.floor(math.log10(error)))  # two digits of the error
    numbers = f"{both}, a difference of {abs(gain):.{places}f} ± {error:.{places}f}"
    if abs(gain) <= errors_needed(freedom=summary["test/difference_blocks"] - 1) * error:
        return f"The test cannot tell the model from {baseline}: {numbers}."
    return f"The model {'beats' if gain > 0 else 'does worse than'} {baseline}: {numbers}."


def no_gain(metrics: pd.DataFrame, monitor: str, tested_epoch: int) -> str | None:
    """Says so if training gave nothing that validates better than the run's first weights."""
    if monitor not in metrics:
        return None
    error = metrics.set_index("epoch")[monitor]
    if tested_epoch == 0 and len(error) > 1:
        return "Training did not help: no epoch validated better than the start, which is kept."
    if not error[tested_epoch] > error[0]:
        return None
    return (
        f"Training did not help: `{monitor}` was {number(error[0], 4)} before it, and "
        f"{number(error[tested_epoch], 4)} at the tested epoch."
    )


def overfitting(metrics: pd.DataFrame, monitor: str, tested_epoch: int) -> str | None:
    """Says so if the validation error rose steadily from its lowest while the loss fell."""
    if not monitor.startswith("val/") or not {monitor, "train/loss"} <= set(metrics):
        return None
    curves = metrics.set_index("epoch")[[monitor, "train/loss"]].dropna()
    if curves.empty or not np.isfinite(curves).all(axis=None):
        return None
    error, loss = curves[monitor], curves["train/loss"]
    turn = int(error.index[int(error.argmin())])
    # The lowest epoch was chosen for being low, so it is no evidence of a slope.
    later = error[error.index > turn]
    if len(later) < _LEAST_LATER_EPOCHS or not _rises(later):
        return None
    if later.iloc[-1] < (1 + _LEAST_RISE) * error[turn] or loss.iloc[-1] >= loss[turn]:
        return None
    return (
        f"The model overfits after epoch {turn}: `{monitor}` rose from {number(error[turn])} to "
        f"{number(later.iloc[-1])} by epoch {later.index[-1]}, while the training loss fell. The "
        f"best checkpoint is that of epoch {tested_epoch}."
    )


def _rises(curve: "pd.Series[float]") -> bool:
    """Returns whether a line through the curve slopes upwards by more than its error."""
    epochs = curve.index.to_numpy(float) - np.mean(curve.index)
    values, freedom = curve.to_numpy() - curve.mean(), len(curve) - 2
    slope = epochs @ values / (epochs @ epochs)
    error = math.sqrt(np.sum((values - slope * epochs) ** 2) / freedom / (epochs @ epochs))
    return bool(slope > errors_needed(freedom=freedom) * error)


def _baseline_of(folder: RunFolder, summary: Mapping[str, Any]) -> str:
    task = summary["task"]
    if period := summary.get("test/baseline_period"):
        return f"repeating {last_steps(round(period))}"
    if task == "regress" and (fit := folder.read_figure_data().get("fit")):
        return "predicting the training mean" if fit["of_label"] else "repeating the last step"
    return TASKS[task].baseline


def _probe_target(folder: RunFolder, task: str) -> str | None:
    """Returns `classes` or `values`, or None where pretraining's pictures do not tell which."""
    if task == "pretrain":
        return next(iter(folder.read_pictures().get("colour", {})), None)
    return {"test/accuracy": "classes", "test/mse": "values"}.get(TASKS[task].score)

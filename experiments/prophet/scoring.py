"""Fits tsrep's NeuralProphet on its defaults up to an origin, and scores what follows."""

from tempfile import TemporaryDirectory

import pandas as pd
from sklearn.metrics import mean_pinball_loss

import tsrep

_LEVELS = {"q0.05": 0.05, "y": 0.5, "q0.95": 0.95}


def forecasts(
    table: pd.DataFrame, fitted: int, lookback: int, horizon: int, *, quantiles: bool
) -> pd.DataFrame:
    """Returns the forecasts of the rows after the first `fitted`, from every origin among them."""
    settings = {
        "data.split": [1, 0, 0],
        "data.lookback": lookback,
        "data.horizon": horizon if lookback else None,
        "model.quantiles": [0.05, 0.95] if quantiles else [],
        "geometry.enabled": False,
        "wandb.mode": "disabled",
        "report": False,
    }
    with TemporaryDirectory() as out:
        run = tsrep.run(
            "forecast/neuralprophet", settings, data=table[:fitted], out=out, quiet=True
        )
        history = run.predict(table, "history")
    later = history[history["ds"] >= table["ds"][fitted]].dropna(subset="actual")
    return later if lookback else later.assign(step=1)


def scores(table: pd.DataFrame, unit: float) -> dict[str, float]:
    """Returns the MAE and, with quantiles, the coverage and the mean pinball loss."""
    found = {"mae": float((table["y"] - table["actual"]).abs().mean() / unit)}
    if "q0.05" in table:
        found["coverage"] = table["actual"].between(table["q0.05"], table["q0.95"]).mean()
        losses = [mean_pinball_loss(table["actual"], table[q], alpha=p) for q, p in _LEVELS.items()]
        found["pinball"] = sum(losses) / len(losses) / unit
    return found

"""Generated tables for NeuralProphet, and its task on them."""

import numpy as np
import pandas as pd
import torch

from tests.running import BARE, run
from tsrep.cli import main
from tsrep.config.loading import load_config
from tsrep.runs.build import build_task

CONF = "forecast/neuralprophet"


def table(rows, freq="D", start="2020-01-01", **columns):
    columns = {"y": np.random.default_rng(0).normal(size=rows)} | columns
    return pd.DataFrame({"ds": pd.date_range(start, periods=rows, freq=freq)} | columns)


def saved(folder, frame, name="data.csv"):
    frame.to_csv(folder / name, index=False)
    return f"data.path={folder / name}"


def fit(folder, frame, *settings, epochs=12, status=0):
    quick = (f"trainer.max_epochs={epochs}", "optim.lr=0.05")
    return run(
        folder / "run", *BARE, saved(folder, frame), *quick, *settings, conf=CONF, status=status
    )


def predict(folder, *settings):
    file = folder.path.parent / "out.csv"
    assert main(["predict", str(folder.path), f"out={file}", *settings]) == 0
    return pd.read_csv(file)


def built(folder, frame, *settings):
    """The task, with random weights, and its data."""
    _, task, data = build_task(
        load_config([f"conf={CONF}", saved(folder, frame), "optim.lr=1", *settings])
    )
    torch.manual_seed(0)
    for parameter in task.parameters():
        torch.nn.init.normal_(parameter, std=0.3)
    return task, data

import os
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import torch

from tsrep import load
from tsrep.cli import main
from tsrep.folder import RunFolder
from tsrep.tasks.metrics import Errors

# For tests that are about neither.
BARE = ("geometry.enabled=false", "wandb.mode=disabled")


def run(out, *overrides, conf="smoke/forecast", status=0):
    """Without the report, unless `report=true` is among the overrides."""
    settings = [f"conf={conf}", f"out={out}", "trainer.accelerator=cpu", "report=false"]
    assert main(["run", *settings, *overrides]) == status
    return RunFolder(out)


# A small run could end before a signal from outside reaches it, so this one waits for it.
_WAITING_RUN = """
import sys, time
from tsrep.cli import main
from tsrep.tasks.forecast.task import ForecastTask

def wait(self, *_):
    if self.current_epoch + 1 == int(sys.argv[1]):
        print("waiting", flush=True)
        while True:
            time.sleep(0.05)

ForecastTask.on_train_batch_end = wait
sys.exit(main(sys.argv[2:]))
"""


def stopped_in_epoch(epoch, signal, out, *overrides):
    """Starts or resumes a run in a process of its own. Returns its status after the signal."""
    command = [sys.executable, "-c", _WAITING_RUN, str(epoch), "run", "conf=smoke/forecast"]
    command += [f"out={out}", "resume=true", "trainer.accelerator=cpu", "report=false", *overrides]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert "waiting\n" in process.stdout
        process.send_signal(signal)
        process.communicate()
    return process.returncode


def weights(folder, name="last"):
    return torch.load(folder.checkpoint(name), weights_only=True)["state_dict"]


def assert_identical(first, second):
    torch.testing.assert_close(first, second, rtol=0, atol=0)


WINDOW = ("data.lookback=12", "data.horizon=4", "trainer.max_epochs=1")


def own_table(rows=200, step="15min", columns=("load", "temp", "wind")):
    values = np.random.default_rng(0).normal(size=(rows, 3)).cumsum(0) * [1000, 1, 0.01] + 5
    times = pd.date_range("2024-03-30", periods=rows, freq=step, name="timestamp")
    return pd.DataFrame(values, times, list(columns))


def run_on(folder, table, *settings, conf="forecast/repeat", status=0, **saving):
    folder.mkdir(exist_ok=True)
    table.to_csv(folder / "own.csv", **saving)
    settings = (f"data.path={folder}/own.csv", *WINDOW, *settings)
    return run(folder / "run", *settings, conf=conf, status=status)


def script_validation(monkeypatch, errors):
    """Replace the validation errors of epoch 0, 1, …; later scores, the test's, stay real."""
    scripted, real = iter(errors), Errors.scores
    monkeypatch.setattr(
        Errors,
        "scores",
        lambda self: real(self) | {"mse": next(scripted, real(self)["mse"])},
    )


SMALL = (
    *("geometry.layers=[projection]", "geometry.points=600", "data.batch_size=128"),
    *("trainer.max_epochs=4", "optim.lr=0.2", "optim.decay=0.9"),
)


def assert_same_run(first, second):
    for name in ("best", "last"):
        assert_identical(weights(first, name), weights(second, name))
    for name in ("metrics.csv", "geometry.csv"):
        assert (first.path / name).read_text() == (second.path / name).read_text()
    assert first.read_histograms() == second.read_histograms()
    assert first.read_summary()["test/mse"] == second.read_summary()["test/mse"]


def signal_before(monkeypatch, owner, method, call, number=signal.SIGINT):
    calls, real = iter(range(1, 10**6)), getattr(owner, method)

    def interrupted(*arguments, **options):
        if next(calls) == call:
            os.kill(os.getpid(), number)
        return real(*arguments, **options)

    monkeypatch.setattr(owner, method, interrupted)


def page_of(folder):
    """The text of a run's report, which is drawn now."""
    return load(folder.path).report().read_text()

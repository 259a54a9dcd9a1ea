"""Whole commands and fits, as a user starts them."""

import subprocess
import sys
import time
from collections.abc import Iterator
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

import tsrep
from experiments import BARE
from experiments.benchmarks.timing import timed
from experiments.clouds import autoregressive
from experiments.prophet.protocol import read
from tsrep.data.table.options import SeriesOptions
from tsrep.data.table.reader import read_table

_BRIEF = (
    *("trainer.max_epochs=1", "trainer.limit_train_batches=3"),
    *("data.scoring_stride=49", "wandb.mode=disabled", "report=false"),
)
# The peak that `getrusage` gives for a child includes its parent's.
_WITH_PEAK = """
import sys
from tsrep.cli import main
status = main(sys.argv[1:])
print(open("/proc/self/status").read())
sys.exit(status)
"""


def peak_memory() -> Iterator[str]:
    """Three steps, with the default geometry, on a wide table and at a long lookback."""
    narrow = ("model.d_model=64", "model.d_ff=256")
    with TemporaryDirectory() as folder:
        _series(17_544, 862).to_parquet(wide := Path(folder, "wide.parquet"))
        cases = {
            "Autoformer, 862 channels": ("conf=forecast/autoformer", *narrow, f"data.path={wide}"),
            "PatchTST, 862 channels": ("conf=forecast/patchtst", f"data.path={wide}"),
            "Transformer, lookback 2,000": (
                *("conf=forecast/transformer", "model.d_model=16", "model.d_ff=64"),
                "data.lookback=2000",
            ),
        }
        for number, (name, keys) in enumerate(cases.items()):
            _, peak = _command("run", *keys, *_BRIEF, f"out={folder}/{number}")
            yield f"{name}: {peak / 1e9:.1f} GB"


def starting_up() -> Iterator[str]:
    """A prediction from a small run, and a run whose file is missing."""
    with TemporaryDirectory() as out:
        tsrep.run("smoke/forecast", BARE, out=out, quiet=True)
        yield f"predict: {_command('predict', out)[0]:.1f} s"
    missing = _command("run", "conf=forecast/dlinear", "data.path=absent.csv", status=2)
    yield f"a missing file: {missing[0]:.1f} s"


def reading() -> Iterator[str]:
    """A CSV file of seven channels."""
    with TemporaryDirectory() as folder:
        file = Path(folder, "table.csv")
        for rows, dates in ((10**5, None), (10**6, None), (10**5, "%d.%m.%Y %H:%M")):
            _series(rows, 7).to_csv(file, date_format=dates)
            seconds, _ = timed(lambda: read_table(file, SeriesOptions()), 1)
            yield f"{rows:,} rows, dates as {dates or 'ISO'}: {seconds:.1f} s"


def prophet_fit() -> Iterator[str]:
    """NeuralProphet at 24 → 24 on the first 80% of the hospital file."""
    table = read("SF_hospital_load")
    table = table[: int(0.8 * len(table))]
    for refit in (False, True):
        settings = BARE | {"data.lookback": 24, "data.horizon": 24, "data.refit": refit}

        def fit(settings: dict[str, object] = settings) -> None:
            with TemporaryDirectory() as out:
                tsrep.run("forecast/neuralprophet", settings, data=table, out=out, quiet=True)

        yield f"data.refit={refit}: {timed(fit)[0]:.2f} s"


def callback_share() -> Iterator[str]:
    """The callback's default schedule in 300 steps of neuralforecast, on seven hourly series."""
    if not find_spec("neuralforecast"):
        yield "skipped: it needs the peers extra"
        return
    library = import_module("neuralforecast")
    panel = _series(5000, 7).reset_index().melt("ds", var_name="unique_id", value_name="y")
    for name in ("LSTM", "PatchTST", "NHITS"):
        callback = tsrep.GeometryCallback()
        quiet = dict.fromkeys(["logger", "enable_progress_bar", "enable_model_summary"], False)
        kind = getattr(import_module("neuralforecast.models"), name)
        model = kind(h=24, input_size=96, max_steps=300, callbacks=[callback], **quiet)
        started = time.perf_counter()
        library.NeuralForecast([model], freq="h").fit(panel)
        seconds = time.perf_counter() - started
        yield f"{name}: {callback.seconds / seconds:.0%} of {seconds:.0f} s"


def _series(rows: int, channels: int) -> pd.DataFrame:
    times = pd.date_range("2000", periods=rows, freq="h", name="ds")
    return pd.DataFrame(autoregressive(channels, 0.9, steps=rows), times).add_prefix("c")


def _command(*arguments: str, status: int = 0) -> tuple[float, int]:
    """Runs tsrep in a process of its own, and returns its seconds and its peak memory in bytes."""
    started, command = time.perf_counter(), [sys.executable, "-c", _WITH_PEAK, *arguments]
    child = subprocess.run(command, capture_output=True, text=True, check=False)
    if child.returncode != status:
        raise subprocess.CalledProcessError(child.returncode, command, stderr=child.stderr)
    peak = child.stdout.rpartition("VmHWM:")[2].split()[0]
    return time.perf_counter() - started, 1024 * int(peak)

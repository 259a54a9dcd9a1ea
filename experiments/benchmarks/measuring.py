"""Whole measurements, against the work that they accompany."""

import resource
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import islice
from multiprocessing import get_context
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
import torch
from rich.console import Console

from experiments.benchmarks.timing import DEVICE, timed
from experiments.benchmarks.trained import trained_task
from tsrep.columns import PROFILES, standard_error
from tsrep.config.loading import load_config
from tsrep.data.base import TaskData
from tsrep.probing.capture import MIN_WINDOWS
from tsrep.probing.measurement import measure_layers
from tsrep.probing.rows import history_table
from tsrep.probing.settings import MeasureSettings
from tsrep.runs.build import build_task
from tsrep.runs.runner import run
from tsrep.tasks.base import Task
from tsrep.utils.memory import reusing_memory

_README_RUN = (
    *("conf=forecast/autoformer", "data.name=ETTh1", "model.d_model=64", "model.d_ff=256"),
    *("optim.lr=1e-3", "trainer.max_epochs=3", "wandb.mode=offline"),
)


def against_forward_passes() -> Iterator[str]:
    """One epoch's default measurement of Autoformer at width 512."""
    task, data = trained_task()
    with reusing_memory():  # as from one epoch of a run to the next
        seconds, table = timed(lambda: _measure(task, data, 50_000))
    batches = list(islice(_batches(task, data, "train"), table["windows"].max() // 32))
    batches += islice(_batches(task, data, "val"), MIN_WINDOWS // 32)
    with torch.no_grad(), reusing_memory():
        bare, _ = timed(lambda: [task.eval()(batch) for batch in batches])
    yield f"{seconds:.1f} s against {bare:.1f} s: {seconds / bare:.2f}×"


def on_channel_tokens() -> Iterator[str]:
    """One epoch's default measurement of iTransformer on ETTm2, which has few points a window."""
    _, task, data = build_task(load_config(["conf=forecast/itransformer", "data.name=ETTm2"]))
    with reusing_memory():
        seconds, _ = timed(lambda: _measure(task.to(DEVICE), data, 50_000))
    yield f"{seconds:.1f} s"


def share_of_a_run() -> Iterator[str]:
    """The README's run on ETTh1."""
    with TemporaryDirectory() as out:
        folder = run(load_config([*_README_RUN, f"out={out}"]), Console(quiet=True))
        summary, geometry = folder.read_summary(), folder.read_geometry()
    total, measuring = summary["seconds/total"], summary["seconds/geometry"]
    yield f"{measuring:.1f} s of {total:.0f} s: {measuring / total:.1%}"
    yield f"test MSE: {summary['test/mse']:.4f}"
    for column in (name for name, each in PROFILES.items() if each.error):
        errors = standard_error(geometry, column) / geometry[column]
        yield f"median standard error of {column}: {errors.median():.1%}"


def at_the_papers_size() -> Iterator[str]:
    """500,000 points in each of 7 layers at width 512, against 50,000."""
    trained_task()
    seconds = []
    for points in (50_000, 500_000):
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:  # for its own peak memory
            taken, peak = fresh.submit(_time_and_memory, points).result()
        seconds.append(taken)
        yield f"{points:,} points: {taken:.1f} s"
    yield f"{seconds[1] / seconds[0]:.1f}× the time, with a peak of {peak / 1e9:.1f} GB"


def _time_and_memory(points: int) -> tuple[float, int]:
    _measure(*trained_task(), 1000)  # to warm up
    seconds, table = timed(lambda: _measure(*trained_task(), points), 1)
    assert table[["id", "mapc"]].notna().all(axis=None), table
    if DEVICE.type == "cuda":
        return seconds, torch.cuda.max_memory_allocated()
    return seconds, 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def _measure(task: Task, data: TaskData, points: int) -> pd.DataFrame:
    """As the callback does at the end of an epoch."""
    settings = MeasureSettings(moments=task.moments, targets=data.targets, points=points)
    measured = measure_layers(
        settings,
        task.network,
        _batches(task, data, "train"),
        task,
        flat=False,
        validation=partial(_batches, task, data, "val"),
    )
    return history_table([(1, measured.rows)])


def _batches(task: Task, data: TaskData, split: str) -> Iterator[Any]:
    return (task.transfer_batch_to_device(batch, DEVICE, 0) for batch in data.probe_batches(split))

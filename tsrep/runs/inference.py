"""Uses a run's checkpoint again, to predict or to measure. Its files are only read."""

from collections.abc import Callable
from typing import Any

import pandas as pd
import torch
from torch import Tensor

from tsrep.config.inheritance import check_trusted
from tsrep.config.schema import RunConfig
from tsrep.data.base import TaskData
from tsrep.errors import UsageError, check_choice
from tsrep.folder import RunFolder
from tsrep.probing.callback import GeometryCallback
from tsrep.probing.measurement import measure_with
from tsrep.probing.settings import MeasureSettings
from tsrep.registry import task_class
from tsrep.runs.build import geometry_arguments
from tsrep.runs.checkpoints import epoch_of, read_checkpoint
from tsrep.runs.models import network_class, warn_if_edited
from tsrep.runs.request import Request
from tsrep.runs.resuming import check_same_data
from tsrep.tasks.base import Prediction, Query, Task


def predict(request: Request) -> Prediction:
    """Applies a run's checkpoint to the requested data."""
    task, _ = restore(request)
    output = request.output or task.outputs[0]
    check_choice("output", output, task.outputs)
    task.to(device_of(request)).eval()
    summary = request.folder.read_summary()
    query = Query(request.config.data, output, request.names_data, summary["data/sha256"])
    with torch.no_grad():
        prediction = task.predict(query)
    if "forecasts_with" in summary:
        rows = "all rows" if request.checkpoint == "final" else "the training rows alone"
        prediction.notes.append(f"This is {request.checkpoint}.ckpt, fitted on {rows}.")
    return prediction


def measure_again(request: Request, progress: Callable[[int, int], None]) -> pd.DataFrame:
    """Measures a checkpoint on a split of the run's data, and returns rows as in geometry.csv."""
    task, data, epoch = restore_with_data(request)
    arguments = geometry_arguments(request.config, task, data, request.split)
    model, batches, forward = (arguments.pop(key) for key in ("model", "batches", "forward"))
    validation = arguments.pop("validation", None)
    # Only the training windows have been measured for the untrained model.
    start = _start_grams(request) if request.split == "train" else None
    settings = MeasureSettings(**arguments)
    task.to(device_of(request))
    table = measure_with(
        settings, model, batches, forward, validation, start=start, progress=progress
    )
    table.insert(0, "epoch", epoch)
    return table


def restore_with_data(request: Request) -> tuple[Task, TaskData, int]:
    """Returns the task, the run's own data, and the checkpoint's epoch."""
    config, folder = request.config, request.folder
    task, epoch = restore(request)
    data = task.reload_data(config.data_settings(), config.seed, task.metadata)
    check_same_data(folder, folder.read_summary(), data.provenance)
    if not {"train": True, "val": data.validates, "test": data.tests}[request.split]:
        raise UsageError(f"This run has no split={request.split}.")
    return task, data, epoch


def restore(request: Request) -> tuple[Task, int]:
    """Returns the task with the requested checkpoint's weights, and that checkpoint's epoch."""
    name, folder = request.config.model["name"], request.folder
    if not request.names_model:
        check_trusted(name)
    checkpoint = read_checkpoint(folder, request.checkpoint)
    task = _task_of(checkpoint, request.config)
    warn_if_edited(name, folder.read_summary())
    return task, epoch_of(checkpoint)


def _start_grams(request: Request) -> dict[str, Tensor] | None:
    """Returns the untrained model's Gram matrices, which a kept epoch does not hold."""
    name = "last" if request.folder.checkpoint("last").exists() else request.checkpoint
    states = read_checkpoint(request.folder, name).get("callbacks", {})
    return states.get(GeometryCallback.__qualname__, {}).get("start")


def best_task(folder: RunFolder, config: RunConfig) -> Task:
    """Returns a run's task with the weights of its best checkpoint."""
    return _task_of(read_checkpoint(folder, "best"), config)


def _task_of(checkpoint: dict[str, Any], config: RunConfig) -> Task:
    kind, name = task_class(config.task), config.model["name"]
    task = kind(**checkpoint["hyper_parameters"], network_class=network_class(name))
    try:
        task.load_state_dict(checkpoint["state_dict"])
    except RuntimeError as error:
        raise UsageError(f"{name} no longer fits the checkpoint. {error}") from error
    return task


def device_of(request: Request) -> torch.device:
    """Returns the device that is asked for, or else a GPU if there is one."""
    try:
        device = torch.device(request.device or ("cuda" if torch.cuda.is_available() else "cpu"))
        return torch.empty(0, device=device).device
    except (RuntimeError, AssertionError) as error:  # the latter from a build without CUDA
        raise UsageError(f"Cannot use device={request.device}: {error}") from error

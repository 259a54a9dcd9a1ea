"""Uses a run's checkpoint again, to predict or to measure. Its files are only read."""

from collections.abc import Callable
from typing import Any

import pandas as pd
import torch

from tsrep.config.inheritance import check_trusted
from tsrep.config.schema import RunConfig
from tsrep.errors import UsageError, check_choice
from tsrep.folder import RunFolder
from tsrep.probing.measurement import measure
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
    task.to(_device(request)).eval()
    with torch.no_grad():
        return task.predict(Query(request.config.data, output, request.names_data))


def measure_again(request: Request, progress: Callable[[int, int], None]) -> pd.DataFrame:
    """Measures a checkpoint on the run's training data, and returns rows as in geometry.csv."""
    config, folder = request.config, request.folder
    task, epoch = restore(request)
    data = task.load_data(config.data_settings(), config.seed)
    check_same_data(folder, folder.read_summary(), data.provenance)
    arguments = geometry_arguments(config, task, data)
    task.to(_device(request))
    table = measure(**arguments, progress=progress)
    table.insert(0, "epoch", epoch)
    return table


def restore(request: Request) -> tuple[Task, int]:
    """Returns the task with the requested checkpoint's weights, and that checkpoint's epoch."""
    name, folder = request.config.model["name"], request.folder
    if not request.names_model:
        check_trusted(name)
    checkpoint = read_checkpoint(folder, request.checkpoint)
    task = _task_of(checkpoint, request.config)
    warn_if_edited(name, folder.read_summary())
    return task, epoch_of(checkpoint)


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


def _device(request: Request) -> torch.device:
    try:
        device = torch.device(request.device or ("cuda" if torch.cuda.is_available() else "cpu"))
        return torch.empty(0, device=device).device
    except (RuntimeError, AssertionError) as error:  # the latter from a build without CUDA
        raise UsageError(f"Cannot use device={request.device}: {error}") from error

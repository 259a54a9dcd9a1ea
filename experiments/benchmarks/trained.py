"""The model that the benchmarks measure: Autoformer at width 512, briefly trained on ETTh1."""

from functools import cache
from itertools import islice
from pathlib import Path

import torch
from rich.console import Console
from torch import Tensor

from experiments.benchmarks.timing import DEVICE
from tsrep.config.loading import load_config
from tsrep.data.base import TaskData
from tsrep.folder import RunFolder
from tsrep.probing.hooks import ActivationHooks
from tsrep.probing.isolation import isolated
from tsrep.probing.layers import select_layers
from tsrep.runs.build import build_task
from tsrep.runs.checkpoints import read_checkpoint
from tsrep.runs.runner import run
from tsrep.tasks.base import Task

FOLDER = RunFolder(Path("runs/benchmark-model"))
_SETTINGS = (
    *("conf=forecast/autoformer", f"out={FOLDER.path}", "resume=true", "wandb.mode=disabled"),
    *("trainer.max_epochs=1", "trainer.limit_train_batches=60", "geometry.enabled=false"),
    *("trainer.limit_val_batches=0", "trainer.limit_test_batches=1"),
)


@cache
def trained_task() -> tuple[Task, TaskData]:
    """Trained on first use, and kept in FOLDER."""
    run(load_config(_SETTINGS), Console(quiet=True))
    _, task, data = build_task(load_config(_SETTINGS))
    task.load_state_dict(read_checkpoint(FOLDER, "best")["state_dict"])
    return task.to(DEVICE), data


@cache
def latents(points: int = 100_000) -> dict[str, Tensor]:
    """The clouds of the six probes that are 512 wide."""
    task, data = trained_task()
    layers = select_layers(
        task.network, ["encoder.*.season*", "decoder.0.season2", "decoder.0.season3"]
    )
    hooks = ActivationHooks(task.network, list(layers), task)
    with isolated(task, seed=0):
        batches = islice(data.probe_batches(), 1 + points // (32 * 96))
        passes = [
            hooks.run(task.transfer_batch_to_device(batch, DEVICE, 0)).outputs for batch in batches
        ]
    clouds = {}
    for name in layers:
        outputs = (each.pop(name) for each in passes)
        rows = [each.values.flatten(0, 1) for each in outputs if not isinstance(each, str)]
        clouds[name] = torch.cat(rows)[:points].clone()
    return clouds

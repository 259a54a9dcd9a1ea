"""Training steps of every forecaster, narrow and at its published width."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from experiments.benchmarks.timing import DEVICE, typical
from tsrep.config.loading import load_config
from tsrep.runs.build import build_task
from tsrep.utils.memory import reusing_memory

_NARROW, _WIDE = {"d_model": 64, "d_ff": 256}, {"d_model": 512, "d_ff": 2048}
MODELS: list[tuple[str, dict[str, Any]]] = [
    *(
        (name, size)
        for name in ("autoformer", "fedformer", "informer", "transformer")
        for size in (_NARROW, _WIDE)
    ),
    ("patchtst", {"d_model": 16, "d_ff": 128, "heads": 4, "dropout": 0.3}),
    ("patchtst", {"d_model": 128, "d_ff": 256, "heads": 16, "dropout": 0.2}),
    ("itransformer", {"d_model": 64, "d_ff": 64}),
    ("itransformer", {"d_model": 256, "d_ff": 256}),
    ("dlinear", {}),
]


def by_precision() -> Iterator[str]:
    """A step on 32 ETTh1 windows, with Adam, in float32 and in bf16-mixed."""
    for name, size in MODELS:
        settings = [f"conf=forecast/{name}", *(f"model.{key}={x}" for key, x in size.items())]
        _, task, data = build_task(load_config(settings))
        batch = task.transfer_batch_to_device(next(iter(data.train_dataloader())), DEVICE, 0)
        optimizer = task.to(DEVICE).configure_optimizers()["optimizer"]
        step = partial(train_step, partial(task, batch), batch.future, optimizer)
        with reusing_memory():
            full, mixed = typical(step), typical(partial(step, mixed=True))
        yield f"{label(name, size)}: {1000 * full:.1f} ms, and {1000 * mixed:.1f} ms in bf16"


def with_penalties() -> Iterator[str]:
    """A step of Autoformer at width 64 with each penalty, against one without."""
    settings = ["conf=forecast/autoformer", *(f"model.{key}={x}" for key, x in _NARROW.items())]
    seconds = {}
    for penalty in ("id=0", "id=1", "curvature=1", "curvature=-1"):
        _, task, data = build_task(load_config([*settings, f"penalty.{penalty}"]))
        batch = task.transfer_batch_to_device(next(iter(data.train_dataloader())), DEVICE, 0)
        optimizer = task.to(DEVICE).configure_optimizers()["optimizer"]
        term = partial(task.penalty, batch) if task.penalty else None
        step = partial(train_step, partial(task, batch), batch.future, optimizer, penalty=term)
        with reusing_memory():
            seconds[penalty] = typical(step)
        yield f"penalty.{penalty}: {seconds[penalty] / seconds['id=0']:.1f}×"


def train_step(
    forecast: Callable[[], Tensor],
    truth: Tensor,
    optimizer: torch.optim.Optimizer,
    *,
    mixed: bool = False,
    penalty: Callable[[], Tensor] | None = None,
) -> None:
    """Takes one step on the mean squared error, and on any penalty."""
    optimizer.zero_grad()
    with torch.autocast(DEVICE.type, torch.bfloat16, enabled=mixed):
        loss = F.mse_loss(forecast(), truth)
    (loss + penalty() if penalty else loss).backward()
    optimizer.step()


def label(name: str, size: dict[str, Any]) -> str:
    """Returns a model's name with its width."""
    return f"{name}, width {size['d_model']}" if size else name

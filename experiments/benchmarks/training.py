"""Training steps, against the rate at which the device multiplies matrices."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from experiments.benchmarks.timing import DEVICE, timed
from tsrep.config.loading import load_config
from tsrep.runs.build import build_task


def against_matmul() -> Iterator[str]:
    """A step on 32 ETTh1 windows, with Adam. Only the linear layers' work is counted."""
    square = torch.randn(2048, 2048, device=DEVICE)
    for name, width in product(("autoformer", "fedformer"), (64, 512)):
        seconds, operations = _step(name, width)
        rate = 2 * 2048**3 / timed(lambda: square @ square, 10)[0]  # afresh, since it drifts
        share = f"{operations / seconds / rate:.0%} of {rate / 1e9:.0f} GFLOP/s"
        yield f"{name}, width {width}: {seconds:.3f} s, {share}"


def _step(name: str, width: int) -> tuple[float, int]:
    settings = [f"conf=forecast/{name}", f"model.d_model={width}", f"model.d_ff={4 * width}"]
    _, task, data = build_task(load_config(settings))
    batch = task.transfer_batch_to_device(next(iter(data.probe_batches())), DEVICE, 0)
    optimizer = task.to(DEVICE).configure_optimizers()["optimizer"]

    def step() -> None:
        optimizer.zero_grad()
        F.mse_loss(task(batch), batch.future).backward()
        optimizer.step()

    operations = 0

    def count(layer: Any, inputs: tuple[Tensor], _output: Tensor) -> None:
        nonlocal operations
        # Forward, the weights' gradient and, unless the input is data, the input's gradient.
        products = 2 + inputs[0].requires_grad
        rows = inputs[0].shape[:-1].numel()
        operations += products * 2 * rows * layer.weight.numel()

    linear = (module for module in task.modules() if isinstance(module, nn.Linear))
    hooks = [module.register_forward_hook(count) for module in linear]
    step()
    for hook in hooks:
        hook.remove()
    return timed(step, 20 if width == 64 else 4)[0], operations

"""Runs a side pass that leaves no trace in the model or in training."""

import random
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import wraps
from typing import Any

import numpy as np
import torch
from lightning_utilities.core.apply_func import apply_to_collection
from torch import Tensor, nn

from tsrep.geometry.tensors import full_precision
from tsrep.probing.layers import hookable

HALF = (torch.float16, torch.bfloat16)


@contextmanager
def isolated(model: nn.Module, seed: int) -> Iterator[None]:
    """Runs a block in evaluation mode and full precision, seeded, and undoes all that on exit."""
    with seeded(model, seed), torch.no_grad(), full_precision(), ExitStack() as undo:
        _set_evaluation_mode(model, undo)
        _leave_half_precision(model, undo)
        _disable_fused_paths(undo)
        _route_forward_through_hooks(model, undo)
        yield


def widened(batch: Any) -> Any:
    """Casts a batch's half-precision tensors to float32, to match an isolated model."""

    def widen(tensor: Tensor) -> Tensor:
        return tensor.float() if tensor.dtype in HALF else tensor

    return apply_to_collection(batch, Tensor, widen, allow_frozen=True)


@contextmanager
def seeded(model: nn.Module, seed: int) -> Iterator[None]:
    """Seeds the global random generators, and restores them on exit.

    A data set that crops or augments then gives the same windows every time.
    """
    gpus = sorted({tensor.get_device() for tensor in model.parameters() if tensor.is_cuda})
    with torch.random.fork_rng(gpus, device_type="cuda"), ExitStack() as undo:
        undo.callback(random.setstate, random.getstate())
        undo.callback(np.random.set_state, np.random.get_state())
        random.seed(seed)
        np.random.seed(seed % 2**32)
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            torch.cuda.default_generators[gpu].manual_seed(seed)
        yield


def _set_evaluation_mode(model: nn.Module, undo: ExitStack) -> None:
    def stay_evaluating(module: nn.Module, _inputs: Any) -> None:  # should a step call train()
        module.training = False

    # `undo` runs backwards, so parents are restored first and cannot overwrite a child's mode.
    for module in reversed(list(model.modules())):
        undo.callback(module.train, module.training)
    model.eval()
    for module in hookable(model):
        undo.enter_context(module.register_forward_pre_hook(stay_evaluating))


def _leave_half_precision(model: nn.Module, undo: ExitStack) -> None:
    """Casts the model to float32, since half precision's rounding reads as extra dimensions."""

    def leave_autocast(*_call: Any) -> None:  # for a model that enters it in its own code
        for device in ("cpu", "cuda"):
            torch.set_autocast_enabled(device, False)

    for tensor in (*model.parameters(), *model.buffers()):
        if tensor.dtype in HALF:
            undo.callback(setattr, tensor, "data", tensor.data)
            tensor.data = tensor.data.float()
    for module in hookable(model):
        undo.enter_context(module.register_forward_pre_hook(leave_autocast))


def _route_forward_through_hooks(model: nn.Module, undo: ExitStack) -> None:
    """Makes `module.forward(x)`, which would skip the module's hooks, act as `module(x)`."""
    called: set[nn.Module] = set()

    def through_hooks(module: nn.Module) -> Callable[..., Any]:
        original = module.forward

        @wraps(original)
        def forward(*args: Any, **kwargs: Any) -> Any:
            if module not in called:
                return nn.Module.__call__(module, *args, **kwargs)
            called.remove(module)
            return original(*args, **kwargs)

        return forward

    for module in hookable(model):
        undo.enter_context(module.register_forward_pre_hook(lambda each, _: called.add(each)))
        own = vars(module)
        if "forward" in own:
            undo.callback(own.update, forward=own["forward"])
        else:
            undo.callback(own.pop, "forward")
        own["forward"] = through_hooks(module)


def _disable_fused_paths(undo: ExitStack) -> None:
    """Turns off compiled graphs and the fused Transformer path, which skip the hooks in them."""
    attention = torch.backends.mha
    undo.callback(attention.set_fastpath_enabled, attention.get_fastpath_enabled())
    attention.set_fastpath_enabled(False)
    if "torch._dynamo" in sys.modules:  # else nothing is compiled, and it is slow to import
        undo.enter_context(torch.compiler.set_stance("force_eager"))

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
    """Evaluation mode, full precision and seeded randomness; all undone on any exit."""
    with (
        seeded(model, seed),
        torch.no_grad(),
        _evaluating(model),
        _widened(model),
        _unfused(),
        _always_hooked(model),
    ):
        yield


def widened(batch: Any) -> Any:
    """The batch to go with an isolated model: no tensor in half precision."""
    return apply_to_collection(
        batch,
        Tensor,
        lambda tensor: tensor.float() if tensor.dtype in HALF else tensor,
        allow_frozen=True,
    )


@contextmanager
def seeded(model: nn.Module, seed: int) -> Iterator[None]:
    """So that a data set that crops or augments gives the same windows every time."""
    python_state, numpy_state = random.getstate(), np.random.get_state()
    gpus = sorted({tensor.get_device() for tensor in model.parameters() if tensor.is_cuda})
    try:
        with torch.random.fork_rng(gpus, device_type="cuda"):
            random.seed(seed)
            np.random.seed(seed % 2**32)
            torch.default_generator.manual_seed(seed)
            for gpu in gpus:
                torch.cuda.default_generators[gpu].manual_seed(seed)
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)


@contextmanager
def _evaluating(model: nn.Module) -> Iterator[None]:
    modes = [(module, module.training) for module in model.modules()]

    def stay_evaluating(module: nn.Module, _inputs: Any) -> None:  # should a step call train()
        module.training = False

    try:
        model.eval()
        with _before_every_call(model, stay_evaluating):
            yield
    finally:
        for module, training in modes:  # parents come first, so each child has the last word
            module.train(training)


@contextmanager
def _widened(model: nn.Module) -> Iterator[None]:
    """Rounding to half precision reads as extra dimensions, wherever it comes from."""

    def leave_autocast(*_call: Any) -> None:  # for a model that enters it in its own code
        for device in ("cpu", "cuda"):
            torch.set_autocast_enabled(device, False)

    with full_precision(), ExitStack() as undo:
        for tensor in (*model.parameters(), *model.buffers()):
            if tensor.dtype in HALF:
                undo.callback(setattr, tensor, "data", tensor.data)
                tensor.data = tensor.data.float()
        with _before_every_call(model, leave_autocast):
            yield


@contextmanager
def _before_every_call(model: nn.Module, hook: Callable[[nn.Module, Any], None]) -> Iterator[None]:
    with ExitStack() as hooks:
        for module in hookable(model):
            hooks.enter_context(module.register_forward_pre_hook(hook))
        yield


@contextmanager
def _always_hooked(model: nn.Module) -> Iterator[None]:
    """`module.forward(x)` passes over the module's hooks, so make it act as `module(x)`."""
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

    with _before_every_call(model, lambda module, _: called.add(module)), ExitStack() as undo:
        for module in hookable(model):
            own = vars(module)
            if "forward" in own:
                undo.callback(own.update, forward=own["forward"])
            else:
                undo.callback(own.pop, "forward")
            own["forward"] = through_hooks(module)
        yield


@contextmanager
def _unfused() -> Iterator[None]:
    """Compiled graphs and the fused Transformer path pass over the hooks within them."""
    with ExitStack() as undo:
        undo.callback(
            torch.backends.mha.set_fastpath_enabled, torch.backends.mha.get_fastpath_enabled()
        )
        torch.backends.mha.set_fastpath_enabled(False)
        if "torch._dynamo" in sys.modules:  # else nothing is compiled, and it is slow to import
            undo.enter_context(torch.compiler.set_stance("force_eager"))
        yield

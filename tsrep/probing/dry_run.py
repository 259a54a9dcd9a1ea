"""Runs a LightningModule's `training_step` for its forward pass alone."""

from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from copy import copy, deepcopy
from inspect import signature
from itertools import filterfalse
from typing import Any
from unittest.mock import MagicMock

import numpy as np
from lightning import LightningModule
from torch import Tensor, nn

from tsrep.probing.generators import GENERATORS
from tsrep.probing.layers import hookable

_SILENCED = (
    "log",
    "print",
    "manual_backward",
    "clip_gradients",
    "toggle_optimizer",
    "untoggle_optimizer",
)
_TORCH_OWN = frozenset(vars(nn.Module()))


class _LayersDone(BaseException):
    """Stops a step early. It is not an Exception, so that the user's handlers do not catch it."""


class StepRunner:
    """Runs `training_step` until the measured layers have run, and skips the rest of it.

    The first batch shows how often the step calls the layers. Later ones stop right after that.
    """

    def __init__(self, layers: Mapping[str, nn.Module]) -> None:
        self._layers = set(layers.values())
        self._calls: int | None = None

    def __call__(self, module: LightningModule, batch: Any) -> None:
        calls = depth = 0
        reached: set[nn.Module] = set()

        def enter(_module: nn.Module, _inputs: Any) -> None:
            nonlocal depth
            depth += 1

        def leave(called: nn.Module, _inputs: Any, _output: Any) -> None:
            nonlocal calls, depth
            depth -= 1
            if called in self._layers:
                calls += 1
                reached.add(called)
            if depth == 0 and self._calls is not None and calls >= self._calls:
                raise _LayersDone

        with ExitStack() as hooks, suppress(_LayersDone):
            for submodule in hookable(module):
                hooks.enter_context(submodule.register_forward_pre_hook(enter))
                hooks.enter_context(submodule.register_forward_hook(leave))
            takes_index = len(signature(module.training_step).parameters) > 1
            arguments = (batch, 0) if takes_index else (batch,)
            try:
                module.training_step(*arguments)
            except Exception as error:
                # Once every layer has run, it does not matter that the step misses its gradients.
                if depth or reached != self._layers:
                    error.add_note(
                        "GeometryCallback ran training_step without gradients. Say how to call the "
                        "model instead, with forward=."
                    )
                    raise
        if self._calls is None:
            self._calls = calls


@contextmanager
def dry_run(module: LightningModule) -> Iterator[None]:
    """Silences a step's logging and optimising, and undoes its changes to the module on exit."""
    with ExitStack() as undo:
        for tensor in filterfalse(nn.parameter.is_lazy, [*module.parameters(), *module.buffers()]):
            undo.callback(tensor.data.copy_, tensor.detach().to("cpu", copy=True))
        for submodule in module.modules():
            state = vars(submodule)
            undo.callback(_reset, state, dict(state))
            undo.callback(_reset, submodule._buffers, dict(submodule._buffers))
            state.update({key: _copied(state[key]) for key in state.keys() - _TORCH_OWN})
        optimizers, schedulers = module.optimizers(), module.lr_schedulers()
        vars(module).update({name: MagicMock() for name in _SILENCED})
        vars(module).update(
            optimizers=lambda *_, **__: _stand_in(optimizers),
            lr_schedulers=lambda: _stand_in(schedulers),
        )
        yield


def _reset(state: dict[str, Any], saved: dict[str, Any]) -> None:
    state.clear()
    state.update(saved)


def _copied(value: Any) -> Any:
    """Copies the mutable state that a step may change, such as tensors, lists and generators."""
    if isinstance(value, Tensor) and not isinstance(value, nn.Parameter):
        return value.clone()
    if isinstance(value, GENERATORS):
        return deepcopy(value)
    if type(value) is list:
        return list(map(_copied, value))
    if isinstance(value, dict):
        items = copy(value)
        items.update({key: _copied(item) for key, item in value.items()})
        return items
    return copy(value) if isinstance(value, list | set | deque | np.ndarray) else value


def _stand_in(real: Any) -> Any:
    return [MagicMock() for _ in real] if isinstance(real, list) else MagicMock()

"""Works out how to run a model on its batches, where the user has not said."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from inspect import Parameter, signature
from typing import Any, TypeAlias

import torch
from lightning.fabric.utilities.apply_func import move_data_to_device
from torch import Tensor, nn

from tsrep.errors import UsageError
from tsrep.probing.layers import uncompiled

# (model, batch) -> anything: runs the model on one batch.
Forward: TypeAlias = Callable[[Any, Any], object]
# A torch module, or an object with one as its `model`, as the pipelines of Chronos have.
Model: TypeAlias = Any

_VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
_HINT = "Say how to call it with forward=, as in forward=lambda model, batch: model(*batch)."


def module_of(model: Model) -> nn.Module:
    """Returns the model itself, or the module within a pipeline."""
    module = model if isinstance(model, nn.Module) else getattr(model, "model", None)
    if not isinstance(module, nn.Module):
        raise UsageError(
            f"A {type(model).__name__} is no torch module, and has none as its `model`. Give the "
            "module within it."
        )
    return module


def bound(forward: Forward | None, model: Model) -> Callable[[Any], object] | None:
    """Returns the user's `forward` as a function of the batch alone, if there is one."""
    return None if forward is None else partial(forward, model)


def whole_call(model: nn.Module) -> Callable[[Any], object]:
    """Returns a function that gives the model a batch as it is."""
    return partial(_call, "model(batch)", model)


def unpacking_call(model: nn.Module, batch: Any) -> Callable[[Any], object] | None:
    """Returns a function that runs a model which has failed on the whole batch, if one is likely.

    A dict gives the arguments that it names, and a tuple those that have no default, which leaves
    out the y of (x, y).
    """
    if not isinstance(batch, Mapping | tuple | list):
        return None
    parameters = signature(uncompiled(model).forward).parameters.values()
    named = [each for each in parameters if each.kind not in _VARIADIC]
    if isinstance(batch, Mapping):
        keys = [key for key in batch if key in {each.name for each in named}]
        if not keys:
            return None
        if any(each.kind is Parameter.VAR_KEYWORD for each in parameters):
            keys = list(batch)
        _refuse_masks(batch[key] for key in batch if key not in keys)
        text = f"model({', '.join(f'{key}=…' for key in keys)})"
        return partial(_call, text, lambda batch: model(**{key: batch[key] for key in keys}))
    count = max(1, sum(each.default is Parameter.empty for each in named))
    _refuse_masks(batch[count:])
    for parameter, item in zip(named[count:], batch[count:], strict=False):
        if "len" in parameter.name and isinstance(item, Tensor) and not item.is_floating_point():
            raise UsageError(
                f"The batch may hold the model's `{parameter.name}`, or a target. {_HINT}"
            )
    return partial(_call, f"model(*batch[:{count}])", lambda batch: model(*batch[:count]))


def _call(text: str, run: Callable[[Any], object], batch: Any) -> object:
    try:
        return run(batch)
    except Exception as error:
        shape = f" of shape {tuple(batch.shape)}" if hasattr(batch, "shape") else ""
        error.add_note(
            f"tsrep called {text}, where the batch is a {type(batch).__name__}{shape}. If that is "
            "the model's input, say how to call it with forward=."
        )
        raise


def _refuse_masks(unused: Iterable[Any]) -> None:
    """Refuses to leave out what may be a mask, since the padding would then pass for data."""
    for item in unused:
        is_per_step = isinstance(item, Tensor) and item.ndim > 1 and item[0].numel() > 1
        if is_per_step and ((item == 0) | (item == 1)).all():
            raise UsageError(
                f"The batch holds a {tuple(item.shape)} tensor of 0 and 1, which may be a mask "
                f"that the model needs. {_HINT}"
            )


def on_device_of(model: nn.Module, batches: Iterable[Any]) -> Iterator[Any]:
    """Yields each batch on the model's device."""
    device = next((tensor.device for tensor in model.parameters()), torch.device("cpu"))
    # A generator function starts a DataLoader, which draws a random number, only once isolated.
    for batch in batches:
        yield move_data_to_device(batch, device)

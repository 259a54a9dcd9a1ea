"""Recognises the layers that only look up their own weights, as a table of positions does."""

from typing import Any

import torch
from lightning_utilities.core.apply_func import apply_to_collection
from torch import Tensor, nn

from tsrep.probing.outputs import first_tensor


def ignores_windows(
    module: nn.Module, given: Any, output: Any, batch: Any, *, is_repeat: bool
) -> bool:
    """Returns whether a call of a module has nothing to do with the batch's windows.

    A constant output alone does not show that, since a block that has collapsed must be seen.
    """
    first, result, inputs = first_tensor(batch), first_tensor(output), _tensors_in(given)
    if first is None or result is None or first.size(0) < 2 or result.is_nested:
        return False
    if is_repeat:
        return len(result) > 1 and bool(inputs) and all(map(_is_the_same_for_all, inputs))
    if not _may_be_table(module):
        return False
    if any(each.is_floating_point() for each in inputs):  # it may only have read their shape
        return len(result) == 1 or result.stride(0) == 0
    of_the_batch = {each.untyped_storage().data_ptr() for each in _tensors_in(batch)}
    return all(
        each.untyped_storage().data_ptr() not in of_the_batch
        and (_is_the_same_for_all(each) or (each.ndim == 1 and bool((each.diff() == 1).all())))
        for each in inputs
    )


def _may_be_table(module: nn.Module) -> bool:
    """Returns whether a module's weights are all embeddings, or its own."""
    return all(
        isinstance(part, nn.Embedding)
        or not type(part).__module__.startswith("torch.")
        or next(part.parameters(recurse=False), None) is None
        for part in module.modules()
    )


def _is_the_same_for_all(tensor: Tensor) -> bool:
    return torch.equal(tensor, tensor[:1].expand_as(tensor))


def _tensors_in(value: Any) -> list[Tensor]:
    found: list[Tensor] = []
    apply_to_collection(value, Tensor, found.append, allow_frozen=True)
    return [
        each for each in found if each.ndim and each.layout == torch.strided and not each.is_nested
    ]

"""Turns a layer's output into points: one row per time step, patch or token."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence, pad_sequence, unpack_sequence

from tsrep.utils.limits import MAX_WIDTH


class UnreadableOutputError(Exception):
    """The output cannot be read as points without a guess."""


class Added(NamedTuple):
    """How many tokens a model puts before and after those of a window."""

    front: int
    back: int

    def cut_from(self, tensor: Tensor, axis: int) -> Tensor:
        """Returns the tensor without them."""
        return tensor.narrow(axis, self.front, tensor.shape[axis] - self.front - self.back)


@dataclass(frozen=True)
class Output:
    """One layer's output for one batch, with the features on the last axis."""

    values: Tensor
    """(batch, …, features)"""
    real: Tensor | None = None
    """True for each point that is not padding, or None if there is no padding."""
    axes_are_clear: bool = True
    follows_windows: bool = True
    """False if the batch axis is longer than the batch, in an order that could not be found."""
    stacked: int = 1
    """How many copies of the batch the layer stacked. `values` has each window's rows together."""
    added: Added | None = None
    """The model's own tokens, which have been cut from `values`."""
    caveat: str | None = None
    tensor: str = ""
    """Where in the module's result it was found, such as `output[0]`."""
    shape: tuple[int, ...] = ()
    """Its shape as the module returned it."""

    def without(self, added: Added) -> "Output":
        """Returns the output without the model's own tokens."""
        return replace(self, values=added.cut_from(self.values, -2).contiguous(), added=added)

    def per_point(self, labels: Tensor, what: str) -> Tensor:
        """Flattens labels of the output's steps, such as a mask, into the order of its points."""
        by_row = self._flattened(labels, what).view(len(self.values), -1)
        return unstacked(by_row, self.stacked).flatten()

    def without_padding(self, per_point: Tensor) -> Tensor:
        """Drops the padding from a tensor that has a row for each point."""
        return per_point if self.real is None else per_point[self.real]

    def _flattened(self, labels: Tensor, what: str) -> Tensor:
        steps = self.values.shape[:-1]
        labels = labels.to(self.values.device)
        if not self.axes_are_clear:
            raise UnreadableOutputError(
                f"batch and time are equally long, so {what} fits both ways; use another batch size"
            )
        if self.added:  # labels may still cover those tokens
            whole = (*steps[:-1], steps[-1] + sum(self.added))
            if labels.shape != whole and labels.shape[::-1] == whole:
                labels = labels.T
            if labels.numel() == math.prod(whole):
                labels = self.added.cut_from(labels.reshape(whole), -1)
        if labels.shape != steps and labels.shape[::-1] == steps:
            return labels.T.flatten()
        same_batch = labels.ndim == 1 or len(steps) == 1 or steps[0] % len(labels) == 0
        if labels.numel() != steps.numel() or not same_batch:
            raise UnreadableOutputError(
                f"{what}, {tuple(labels.shape)}, does not fit the output's steps, {tuple(steps)}"
            )
        return labels.flatten()


def unstacked(rows: Tensor, copies: int) -> Tensor:
    """Reorders stacked copies of a batch, so that each window's rows lie together."""
    return rows.unflatten(0, (copies, -1)).transpose(0, 1).flatten(0, 1)


def first_tensor(value: Any) -> Tensor | None:
    """Returns the value or the first tensor in its tuples, lists and dicts, skipping scalars."""
    if isinstance(value, Tensor):
        return value if value.ndim else None
    items = value.values() if isinstance(value, Mapping) else value
    if isinstance(value, Mapping | tuple | list):
        return next((found for found in map(first_tensor, items) if found is not None), None)
    return None


def is_time_first(module: nn.Module) -> bool:
    """Returns whether a module takes (time, batch, …), as torch's sequence layers do by default."""
    if isinstance(module, nn.TransformerEncoder | nn.TransformerDecoder):
        module = module.layers[0]
    if isinstance(module, nn.TransformerEncoderLayer | nn.TransformerDecoderLayer):
        module = module.self_attn
    return getattr(module, "batch_first", True) is False


def read_output(
    output: Any, module: nn.Module, feature_axis: Callable[[Tensor], int], batch_size: int | None
) -> Output:
    """Arranges a module's output as (batch, …, features), in a copy that it cannot overwrite.

    `batch_size` is given only for a model in which time may come first.
    """
    tensor = first_tensor(output)
    if tensor is None or tensor.is_complex() or tensor.is_sparse:
        raise UnreadableOutputError("the output is not a dense, real tensor")
    clear, real = True, None
    place, shape = f"output{_place_of(tensor, output)}", () if tensor.is_nested else tensor.shape
    if sequences := _unpacked(output, tensor):
        tensor = pad_sequence(sequences, batch_first=True)
        lengths = torch.tensor(list(map(len, sequences)), device=tensor.device)
        real = (torch.arange(tensor.shape[1], device=tensor.device) < lengths[:, None]).flatten()
    elif tensor.ndim == 1:
        tensor = tensor[:, None]
    elif tensor.ndim > 2 and (axis := feature_axis(tensor)) != -1:
        tensor = tensor.movedim(axis, -1)
    elif tensor.ndim > 2 and tensor.shape[1] == batch_size:
        time_first = len(tensor) != batch_size or is_time_first(module)
        clear = time_first or getattr(module, "batch_first", False)
        tensor = tensor.transpose(0, 1) if time_first else tensor
    if tensor.shape[-1] > MAX_WIDTH:
        raise UnreadableOutputError(
            f"{tensor.shape[-1]:,} features exceed the limit of {MAX_WIDTH:,}"
        )
    values = tensor.clone(memory_format=torch.contiguous_format)
    return Output(values, real, clear, tensor=place, shape=tuple(shape))


def _place_of(tensor: Tensor, output: Any) -> str:
    """Returns the subscripts that lead from a module's result to its first tensor."""
    if output is tensor:
        return ""
    items = output.items() if isinstance(output, Mapping) else enumerate(output)
    key, item = next((key, item) for key, item in items if first_tensor(item) is tensor)
    return f"[{key!r}]{_place_of(tensor, item)}"


def _unpacked(output: Any, first: Tensor) -> list[Tensor]:
    """Returns the sequences of a packed or nested output, each as (steps, features)."""
    if first.is_nested:
        return [part.reshape(-1, part.shape[-1]) for part in first.unbind()]
    for item in (output, *(output if isinstance(output, tuple | list) else ())):
        if isinstance(item, PackedSequence) and item.data is first:
            return [part.reshape(len(part), -1) for part in unpack_sequence(item)]
    return []

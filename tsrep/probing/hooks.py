"""Hooks that collect each chosen layer's output while the model runs."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeAlias

from torch import Tensor, nn

from tsrep.probing.inputs import NO_NUMBERS, InputWatch
from tsrep.probing.layers import INPUT, hookable
from tsrep.probing.layout import LayoutWatch
from tsrep.probing.outputs import (
    Output,
    UnreadableOutputError,
    first_tensor,
    is_time_first,
    read_output,
)
from tsrep.probing.padding import PaddingWatch, takes_mask

# (batch, layer) -> True for each real step and False for padding; None if there is no padding.
Mask: TypeAlias = Callable[[Any, str], Tensor | None]


class Pass(NamedTuple):
    """What one forward pass gave. A string says why something cannot be read."""

    outputs: dict[str, Output | str]
    """In depth order."""
    inputs: Output | str


@dataclass
class ActivationHooks:
    model: nn.Module
    layers: Mapping[str, nn.Module]
    forward: Callable[[Any], object]
    mask: Mask | None = None
    input_names: Sequence[str] = ()
    """The names under which the model's input counts as a layer."""
    _time_axis: int | None = field(default=None, init=False)
    """Of the input. The first pass decides it for all."""

    def run(self, batch: Any, only: Collection[str] | None = None) -> Pass:
        outputs: dict[str, Output | str] = {}
        masks: dict[str, Tensor | None] = {}
        calls: Counter[str] = Counter()
        first = first_tensor(batch)
        layout, watch, given = LayoutWatch(first), PaddingWatch(), InputWatch(batch)
        size = None
        if self._has_time_first and first is not None:
            size = first.size(1 if self._time_axis == 0 and first.ndim > 1 else 0)

        def keep(name: str, module: nn.Module, _inputs: Any, output: Any) -> None:
            calls[name] += 1
            if calls[name] > 1:  # each call of a shared module is a layer of its own
                name = f"{name}#{calls[name]}"
            if only is None or name in only:
                masks[name] = watch.innermost()
                outputs[name] = _or_reason(read_output, output, module, layout.feature_axis, size)

        def unpadded(name: str, output: Output) -> Output:
            if output.real is not None:  # it was packed
                return output
            if self.mask:
                return _unpadded(output, self.mask(batch, self.public_name(name)))
            return _unpadded(output, watch.mask_for(output.values.shape[:-1], masks.get(name)))

        with ExitStack() as hooks:
            for module in hookable(self.model):
                hooks.enter_context(module.register_forward_pre_hook(given.enter, with_kwargs=True))
            for module in filter(layout.watches, self.model.modules()):
                hooks.enter_context(module.register_forward_hook(layout.note))
            for name, module in self.layers.items():
                hooks.enter_context(module.register_forward_hook(partial(keep, name)))
            for module in filter(takes_mask, [] if self.mask else hookable(self.model)):
                hooks.enter_context(module.register_forward_pre_hook(watch.enter, with_kwargs=True))
                hooks.enter_context(module.register_forward_hook(watch.leave))
            self.forward(batch)

        if self._time_axis is None:
            self._time_axis = given.time_axis()
            if self._time_axis == 0:  # the outputs were read with the wrong batch size
                return self.run(batch, only)
        inputs = _or_reason(given.read, self._time_axis)
        raw = inputs if given.is_raw else NO_NUMBERS
        wanted = {name: raw for name in self.input_names if only is None or name in only}
        return Pass(
            {
                name: output if isinstance(output, str) else _or_reason(unpadded, name, output)
                for name, output in (wanted | outputs).items()
            },
            inputs,
        )

    def public_name(self, name: str) -> str:
        """What the user's `mask` and `moments` know a layer by."""
        return INPUT if name in self.input_names else name

    @cached_property
    def _has_time_first(self) -> bool:
        return any(map(is_time_first, self.model.modules()))


def _or_reason(read: Callable[..., Output], *arguments: Any) -> Output | str:
    try:
        return read(*arguments)
    except UnreadableOutputError as error:
        return str(error)


def _unpadded(output: Output, real: Tensor | None) -> Output:
    steps = output.values.ndim > 2
    # Rows without a time axis are pooled or packed, unless there is one for every step.
    if real is None or real.all() or not (steps or real.numel() == len(output.values)):
        return output
    return replace(output, real=output.per_point(real, "the padding mask") != 0)

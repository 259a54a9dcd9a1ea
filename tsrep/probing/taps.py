"""Hooks that collect each chosen layer's output while the model runs."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, TypeAlias

from torch import Tensor, nn

from tsrep.probing.layers import hookable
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


@dataclass(frozen=True)
class Taps:
    model: nn.Module
    layers: Mapping[str, nn.Module]
    forward: Callable[[Any], object]
    mask: Mask | None = None

    def run(self, batch: Any, only: Collection[str] | None = None) -> dict[str, Output | str]:
        """One forward pass: each layer's output, or why it cannot be read, in depth order."""
        outputs: dict[str, Output | str] = {}
        masks: dict[str, Tensor | None] = {}
        calls: Counter[str] = Counter()
        inputs = first_tensor(batch)
        layout, watch = LayoutWatch(inputs), PaddingWatch()
        size = len(inputs) if self._has_time_first and inputs is not None else None

        def keep(name: str, module: nn.Module, _inputs: Any, output: Any) -> None:
            calls[name] += 1
            if calls[name] > 1:  # each call of a shared module is a layer of its own
                name = f"{name}#{calls[name]}"
            if only is None or name in only:
                masks[name] = watch.innermost()
                try:
                    outputs[name] = read_output(output, module, layout.channels_come_first, size)
                except UnreadableOutputError as error:
                    outputs[name] = str(error)

        with ExitStack() as hooks:
            for module in filter(layout.watches, self.model.modules()):
                hooks.enter_context(module.register_forward_hook(layout.note))
            for name, module in self.layers.items():
                hooks.enter_context(module.register_forward_hook(partial(keep, name)))
            for module in filter(takes_mask, [] if self.mask else hookable(self.model)):
                hooks.enter_context(module.register_forward_pre_hook(watch.enter, with_kwargs=True))
                hooks.enter_context(module.register_forward_hook(watch.leave))
            self.forward(batch)

        for name, output in outputs.items():
            if isinstance(output, Output):
                try:
                    found = watch.mask_for(output.values.shape[:-1], masks[name])
                    outputs[name] = _unpadded(
                        output, self.mask(batch, name) if self.mask else found
                    )
                except UnreadableOutputError as error:
                    outputs[name] = str(error)
        return outputs

    @cached_property
    def _has_time_first(self) -> bool:
        return any(map(is_time_first, self.model.modules()))


def _unpadded(output: Output, real: Tensor | None) -> Output:
    steps = output.values.ndim > 2
    # Rows without a time axis are pooled or packed, unless there is one for every step.
    if real is None or real.all() or not (steps or real.numel() == len(output.values)):
        return output
    return replace(output, real=output.per_point(real, "the padding mask") != 0)

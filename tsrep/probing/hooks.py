"""Hooks that collect each chosen layer's output while the model runs."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, TypeAlias

from torch import Tensor, nn

from tsrep.probing.inputs import NO_NUMBERS, InputWatch
from tsrep.probing.layers import INPUT, hookable
from tsrep.probing.layout import LayoutWatch, shows_layout
from tsrep.probing.outputs import (
    Output,
    UnreadableOutputError,
    first_tensor,
    is_time_first,
    read_output,
)
from tsrep.probing.padding import PaddingWatch, takes_mask
from tsrep.probing.stacking import in_window_order, is_stacked, rolled

# (batch, layer) -> True for each real step and False for padding; None if there is no padding.
Mask: TypeAlias = Callable[[Any, str], Tensor | None]


class Pass(NamedTuple):
    """The outputs and inputs of one forward pass. A string says why one cannot be read."""

    outputs: dict[str, Output | str]
    """Each layer's output, in depth order."""
    inputs: Output | str


@dataclass
class ActivationHooks:
    """Runs a model with hooks that collect its chosen layers' outputs."""

    model: nn.Module
    layers: Mapping[str, nn.Module]
    forward: Callable[[Any], object]
    mask: Mask | None = None
    input_names: Sequence[str] = ()
    """The names under which the model's input counts as a layer."""
    _time_axis: int | None = field(default=None, init=False)
    """The input's time axis. The first pass decides it for all."""
    _stacked: dict[str, bool | None] = field(default_factory=dict, init=False)
    """What `is_stacked` has found for each layer that has several rows for a window."""

    def run(self, batch: Any, only: Collection[str] | None = None) -> Pass:
        """Runs one batch, and returns the outputs of all layers or `only` of those named."""
        outputs, inputs = self._run(batch, only)
        if isinstance(inputs, str) or (windows := len(inputs.values)) < 2:
            return Pass(outputs, inputs)
        folded = {
            name: output
            for name, output in outputs.items()
            if isinstance(output, Output)
            and len(output.values) > windows
            and len(output.values) % windows == 0
        }
        if new := [name for name in folded if name not in self._stacked]:
            moved: dict[str, Output | str] = {}
            with suppress(RuntimeError):  # as for packed sequences, which must stay sorted
                moved = self._run(rolled(batch, windows, int(self._time_axis == 0)), new).outputs
            self._stacked |= {
                name: is_stacked(folded[name], moved.get(name), windows) for name in new
            }
        for name, output in folded.items():
            outputs[name] = in_window_order(output, windows, self._stacked[name])
        return Pass(outputs, inputs)

    def public_name(self, name: str) -> str:
        """Returns the name under which the user's `mask` and `moments` know a layer."""
        return INPUT if name in self.input_names else name

    def _run(self, batch: Any, only: Collection[str] | None) -> Pass:
        outputs: dict[str, Output | str] = {}
        masks: dict[str, Tensor | None] = {}
        calls: Counter[str] = Counter()
        first = first_tensor(batch)
        layout, watch, given = LayoutWatch(first), PaddingWatch(), InputWatch(batch)
        size = None
        if first is not None and any(map(is_time_first, self.model.modules())):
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
            for module in filter(shows_layout, self.model.modules()):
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
                return self._run(batch, only)
        inputs = _or_reason(given.read, self._time_axis)
        raw = NO_NUMBERS if given.is_embedded else inputs
        wanted = {name: raw for name in self.input_names if only is None or name in only}
        outputs = wanted | outputs
        for name, output in outputs.items():
            if isinstance(output, Output):
                outputs[name] = _or_reason(unpadded, name, output)
        return Pass(outputs, inputs)


def _or_reason(read: Callable[..., Output], *arguments: Any) -> Output | str:
    """Calls `read`, and returns the reason as a string if the output cannot be read."""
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

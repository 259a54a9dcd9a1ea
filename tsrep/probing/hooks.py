"""Hooks that collect each chosen layer's output while the model runs."""

import warnings
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import torch
from torch import Tensor, nn

from tsrep.errors import UsageError
from tsrep.probing.added import AddedWatch, embeds
from tsrep.probing.calling import way_to_call
from tsrep.probing.inputs import NO_NUMBERS, InputWatch
from tsrep.probing.layers import (
    INPUT,
    are_named,
    hookable,
    may_be_table,
    names_input,
    select_layers,
)
from tsrep.probing.layout import LayoutWatch, shows_layout
from tsrep.probing.outputs import (
    Added,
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


class ActivationHooks:
    """Runs a model with hooks that collect its chosen layers' outputs.

    `patterns` choose the layers, as in `select_layers`. `forward(batch)` runs the model, and is
    worked out from the first batch if it is None.
    """

    def __init__(
        self,
        model: nn.Module,
        patterns: Sequence[str] | None,
        forward: Callable[[Any], object] | None,
        mask: Mask | None = None,
    ) -> None:
        self.model, self.layers = model, select_layers(model, patterns)
        self.input_names = [INPUT] if names_input(model, patterns) else []
        """The names under which the model's input counts as a layer."""
        self._forward, self._mask, self._are_named = forward, mask, are_named(model, patterns)
        self._time_axis: int | None = None
        """The input's time axis. The first pass decides it for all."""
        self._added: Added | None = None
        self._stacked: dict[str, bool | None] = {}
        """What `is_stacked` has found for each layer that has several rows for a window."""
        self._tables: set[str] | None = None
        """The default layers that ignore the windows. The first pass finds them."""

    def run(self, batch: Any, only: Collection[str] | None = None) -> Pass:
        """Runs one batch, and returns the outputs of all layers or `only` of those named."""
        self._forward = self._forward or way_to_call(self.model, batch)
        outputs, inputs = self._run(batch, only)
        windows = 0 if isinstance(inputs, str) else len(inputs.values)
        if self._tables is None:
            if only is None:
                self._check_all_ran(outputs)
            self._tables = self._find_tables(batch, outputs, windows)
        outputs = {name: output for name, output in outputs.items() if name not in self._tables}
        folded = {
            name: output
            for name, output in outputs.items()
            if isinstance(output, Output)
            and len(output.values) > windows > 1
            and len(output.values) % windows == 0
        }
        if new := [name for name in folded if name not in self._stacked]:
            moved = self._run_rolled(batch, windows, new)
            self._stacked |= {
                name: is_stacked(folded[name], moved.get(name), windows) for name in new
            }
        for name, output in folded.items():
            outputs[name] = in_window_order(output, windows, self._stacked[name])
        return Pass(outputs, inputs)

    def public_name(self, name: str) -> str:
        """Returns the name under which the user's `mask` and `moments` know a layer."""
        return INPUT if name in self.input_names else name

    def _check_all_ran(self, ran: Collection[str]) -> None:
        """Refuses a named layer that the pass has not reached, and warns of a default one."""
        silent = [name for name in self.layers if name not in ran]
        if silent and (self._are_named or len(silent) == len(self.layers)):
            raise UsageError(
                f"These layers never ran: {', '.join(silent)}. Check that the forward pass calls "
                "them."
            )
        # Blocks that were chosen for the user may belong to another path, such as inference.
        if blocks := [name for name in silent if not isinstance(self.layers[name], nn.Embedding)]:
            message = f"These layers never ran: {', '.join(blocks)}. They are not measured."
            warnings.warn(message, stacklevel=6)

    def _find_tables(self, batch: Any, outputs: dict[str, Output | str], windows: int) -> set[str]:
        """Returns the default layers whose output stays the same when the windows are moved.

        Only tables and a module's later calls are tried: a block that has collapsed must be seen.
        """
        tried = (
            {
                name: output
                for name, output in outputs.items()
                if isinstance(output, Output) and ("#" in name or may_be_table(self.layers[name]))
            }
            if not self._are_named
            else {}
        )
        if not tried or windows < 2:
            return set()
        moved = self._run_rolled(batch, windows, outputs)
        same = {name for name, output in outputs.items() if _are_alike(output, moved.get(name))}
        # If nothing has changed, the windows may not have moved.
        return same & tried.keys() if len(same) < len(outputs) else set()

    def _run_rolled(
        self, batch: Any, windows: int, only: Collection[str]
    ) -> dict[str, Output | str]:
        """Returns the outputs with the windows moved on by one place, if the model allows that."""
        with suppress(RuntimeError):  # as for packed sequences, which must stay sorted
            return self._run(rolled(batch, windows, int(self._time_axis == 0)), only).outputs
        return {}

    def _run(self, batch: Any, only: Collection[str] | None) -> Pass:
        outputs: dict[str, Output | str] = {}
        masks: dict[str, Tensor | None] = {}
        calls: Counter[str] = Counter()
        first = first_tensor(batch)
        layout, watch, given = LayoutWatch(first), PaddingWatch(), InputWatch(batch)
        added, size = AddedWatch(self._added), None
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
            real = self._mask(batch, self.public_name(name)) if self._mask else None
            steps = output.values.shape[:-1]
            # A mask of the user's that covers the model's own tokens decides on them too.
            is_decided = name in self.input_names or (
                real is not None and real.numel() == steps.numel()
            )
            if added.found and steps[1:][-1:] == (added.found.tokens,) and not is_decided:
                output = output.without(added.found.added)
            if self._mask:
                return _unpadded(output, real)
            steps = added.unfolded(output.values.shape[:-1])
            return _unpadded(output, watch.mask_for(steps, masks.get(name)))

        with ExitStack() as hooks:
            for module in hookable(self.model):
                hooks.enter_context(module.register_forward_pre_hook(given.enter, with_kwargs=True))
                hooks.enter_context(module.register_forward_pre_hook(added.enter, with_kwargs=True))
            for module in filter(embeds, self.model.modules()):
                hooks.enter_context(module.register_forward_hook(added.note))
            for module in filter(shows_layout, self.model.modules()):
                hooks.enter_context(module.register_forward_hook(layout.note))
            for name, module in self.layers.items():
                hooks.enter_context(module.register_forward_hook(partial(keep, name)))
            for module in filter(takes_mask, [] if self._mask else hookable(self.model)):
                hooks.enter_context(module.register_forward_pre_hook(watch.enter, with_kwargs=True))
                hooks.enter_context(module.register_forward_hook(watch.leave))
            assert self._forward is not None
            self._forward(batch)

        if added.found:
            self._added = added.found.added
            watch.leave_out(added.found)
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


def _are_alike(first: Output | str, second: Output | str | None) -> bool:
    if not isinstance(first, Output) or not isinstance(second, Output):
        return False
    return first.shape == second.shape and torch.allclose(first.values, second.values, atol=1e-6)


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

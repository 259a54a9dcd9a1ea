"""Hooks that collect each chosen layer's output while the model runs."""

import warnings
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeAlias

from torch import Tensor, nn

from tsrep.errors import UsageError
from tsrep.probing.added import AddedWatch, embeds
from tsrep.probing.calling import unpacking_call, whole_call
from tsrep.probing.inputs import NO_NUMBERS, InputWatch
from tsrep.probing.layers import (
    INPUT,
    are_named,
    hookable,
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
from tsrep.probing.tables import ignores_windows

# (batch, layer) -> True for each real step and False for padding; None if there is no padding.
Mask: TypeAlias = Callable[[Any, str], Tensor | None]

_MAY_HAVE_ADDED = "tokens that the model adds may count as points; give mask=, or larger batches"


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
        self._forward, self._may_unpack = forward or whole_call(model), forward is None
        self._mask, self._are_named, self._has_run = mask, are_named(model, patterns), False
        self._time_axis: int | None = getattr(model, "tsrep_time_axis", None)
        """The input's time axis. Unless a task has declared it, the first pass decides it."""
        self._added: Added | None = None
        self._stacked: dict[str, bool | None] = {}
        """What `is_stacked` has found for each layer that has several rows for a window."""
        self._tables: set[str] = set()
        """The default layers that ignore the windows. The first pass finds them."""

    def run(self, batch: Any, only: Collection[str] | None = None) -> Pass:
        """Runs one batch, and returns the outputs of all layers or `only` of those named."""
        outputs, inputs = self._run(batch, only) if self._has_run else self._run_first(batch, only)
        windows = 0 if isinstance(inputs, str) else len(inputs.values)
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
            warnings.warn(message, stacklevel=7)

    def _run_first(self, batch: Any, only: Collection[str] | None) -> Pass:
        """Runs the first batch, which shows how to call the model and which layers are tables."""
        try:
            first = self._run(batch, only)
        except Exception:
            unpacking = unpacking_call(self.model, batch) if self._may_unpack else None
            if unpacking is None:
                raise
            self._forward = unpacking
            first = self._run(batch, only)
        if only is None:
            self._check_all_ran(first.outputs)
        self._has_run = True
        return first

    def _run_rolled(
        self, batch: Any, windows: int, only: Collection[str]
    ) -> dict[str, Output | str]:
        """Returns the outputs with the windows moved on by one place, if the model allows that."""
        # Packed sequences, for one, must stay sorted.
        with ExitStack() as undo, suppress(RuntimeError):
            for module in self.model.modules():  # which may carry a state from batch to batch
                undo.callback(vars(module).update, dict(vars(module)))
            return self._run(rolled(batch, windows, int(self._time_axis == 0)), only).outputs
        return {}

    def _run(self, batch: Any, only: Collection[str] | None) -> Pass:
        outputs: dict[str, Output | str] = {}
        masks: dict[str, Tensor | None] = {}
        calls: Counter[str] = Counter()
        first = first_tensor(batch)
        layout, watch, given = LayoutWatch(first), PaddingWatch(), InputWatch(batch)
        size = None
        if first is not None and any(map(is_time_first, self.model.modules())):
            size = first.size(1 if self._time_axis == 0 and first.ndim > 1 else 0)
        added = AddedWatch(self._added, size or (0 if first is None else first.size(0)))

        def keep(name: str, module: nn.Module, args: Any, kwargs: Any, output: Any) -> None:
            calls[name] += 1
            if is_repeat := calls[name] > 1:  # each call of a shared module is a layer of its own
                name = f"{name}#{calls[name]}"
            is_judged = not (self._has_run or self._are_named)
            if is_judged and ignores_windows(
                module, (args, kwargs), output, batch, is_repeat=is_repeat
            ):
                self._tables.add(name)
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
            if len(steps) > 1 and not is_decided:
                if steps[-1] in added.found:
                    output = output.without(added.found[steps[-1]])
                elif steps[-1] in added.doubted:
                    output = replace(output, caveat=_MAY_HAVE_ADDED)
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
                hooks.enter_context(
                    module.register_forward_hook(partial(keep, name), with_kwargs=True)
                )
            for module in filter(takes_mask, [] if self._mask else hookable(self.model)):
                hooks.enter_context(module.register_forward_pre_hook(watch.enter, with_kwargs=True))
                hooks.enter_context(module.register_forward_hook(watch.leave))
            self._forward(batch)

        self._added = added.known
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

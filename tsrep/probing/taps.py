"""Hooks that hand over each chosen layer's output while the model runs."""

from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

from torch import Tensor, nn

from tsrep.probing.outputs import (
    CHANNELS_FIRST,
    FEATURES_LAST,
    UnreadableOutputError,
    features_last,
    first_tensor,
)

# (layer, its output with the features on the last axis, or why it cannot be read)
Sink: TypeAlias = Callable[[str, Tensor | str], None]


@dataclass(frozen=True)
class Taps:
    model: nn.Module
    layers: Mapping[str, nn.Module]
    forward: Callable[[Any], object]

    def run(self, batch: Any, sink: Sink) -> None:
        """One forward pass. The sink must copy what it keeps: the model may yet overwrite it."""
        calls: Counter[str] = Counter()
        convolved: Tensor | None = None

        def note_layout(module: nn.Module, _inputs: Any, output: Any) -> None:
            nonlocal convolved
            tensor = first_tensor(output)
            # A layer on pooled vectors, such as a gate, says nothing about the sequence's layout.
            if tensor is not None and tensor.ndim > 2:
                convolved = tensor if isinstance(module, CHANNELS_FIRST) else None

        def hand_over(name: str, _module: nn.Module, _inputs: Any, output: Any) -> None:
            calls[name] += 1
            if calls[name] > 1:  # each call of a shared module is a layer of its own
                name = f"{name}#{calls[name]}"
            try:
                sink(name, features_last(output, convolved))
            except UnreadableOutputError as error:
                sink(name, str(error))

        with ExitStack() as hooks:
            for module in self.model.modules():
                if isinstance(module, CHANNELS_FIRST + FEATURES_LAST):
                    hooks.enter_context(module.register_forward_hook(note_layout))
            for name, module in self.layers.items():
                hooks.enter_context(module.register_forward_hook(partial(hand_over, name)))
            self.forward(batch)

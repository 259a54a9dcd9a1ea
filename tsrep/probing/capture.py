"""Collects each chosen layer's cloud from forward passes."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

from torch import Tensor, nn

from tsrep.errors import UsageError
from tsrep.probing.outputs import (
    CHANNELS_FIRST,
    FEATURES_LAST,
    UnreadableOutputError,
    as_rows,
    first_tensor,
)
from tsrep.probing.reservoir import Reservoir

# (batch, layer) -> an integer per point, equal where points show the same moment; None if unknown.
Moments: TypeAlias = Callable[[Any, str], Tensor | None]

MIN_WINDOWS = 256


@dataclass
class Activations:
    """One layer's sample. Equal seeds make the two reservoirs keep the same rows."""

    points: Reservoir
    moments: Reservoir
    windows: int = 0
    width: int = 0
    reason: str | None = None
    """Why the layer could not be read, if so."""

    def known_moments(self) -> Tensor | None:
        return self.moments.sample() if self.moments.seen == self.points.seen else None


def capture(
    model: nn.Module,
    layers: Mapping[str, nn.Module],
    batches: Iterable[Any],
    forward: Callable[[Any], object],
    moments: Moments | None,
    points: int,
    seed: int,
) -> dict[str, Activations]:
    """Run batches until the first layer has given `points` points. Layers come in depth order."""
    recorder = _Recorder(moments, points, seed)
    with ExitStack() as hooks:
        for module in model.modules():
            if isinstance(module, CHANNELS_FIRST + FEATURES_LAST):
                hooks.enter_context(module.register_forward_hook(recorder.note_layout))
        for name, module in layers.items():
            hooks.enter_context(module.register_forward_hook(partial(recorder.record, name)))

        for batch in batches:
            recorder.begin(batch)
            forward(batch)
            first = next((found for found in recorder.layers.values() if not found.reason), None)
            if first is None or (first.points.seen >= points and first.windows >= MIN_WINDOWS):
                break

    if silent := [name for name in layers if name not in recorder.layers]:
        raise UsageError(
            f"These layers never ran: {', '.join(silent)}. "
            "Check that there are batches, and that the forward pass calls them."
        )
    return recorder.layers


class _Recorder:
    def __init__(self, moments: Moments | None, points: int, seed: int) -> None:
        self.layers: dict[str, Activations] = {}
        self._moments = moments
        self._new_reservoir = partial(Reservoir, points, seed)
        self.begin(None)

    def begin(self, batch: Any) -> None:
        self._batch = batch
        self._calls: Counter[str] = Counter()
        self._convolved: Tensor | None = None

    def note_layout(self, module: nn.Module, _inputs: Any, output: Any) -> None:
        tensor = first_tensor(output)
        # A layer on pooled vectors, such as a gate, says nothing about the sequence's layout.
        if tensor is not None and tensor.ndim > 2:
            self._convolved = tensor if isinstance(module, CHANNELS_FIRST) else None

    def record(self, name: str, _module: nn.Module, _inputs: Any, output: Any) -> None:
        self._calls[name] += 1
        if self._calls[name] > 1:  # each call of a shared module is a layer of its own
            name = f"{name}#{self._calls[name]}"
        if name not in self.layers:
            self.layers[name] = Activations(self._new_reservoir(), self._new_reservoir())
        layer = self.layers[name]
        try:
            rows = as_rows(output, self._convolved)
        except UnreadableOutputError as error:
            layer.reason = str(error)
            return
        if layer.points.seen and rows.shape[1] != layer.width:
            layer.reason = "the output's width changes from batch to batch"
            return
        layer.points.add(rows)
        layer.width = rows.shape[1]
        inputs = first_tensor(self._batch)
        layer.windows += len(rows if inputs is None else inputs)

        moments = self._moments(self._batch, name) if self._moments else None
        if moments is not None:
            if moments.numel() != len(rows):
                raise UsageError(f"{name} gave {len(rows)} points but {moments.numel()} moments.")
            layer.moments.add(moments.flatten())

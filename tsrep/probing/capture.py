"""Collects each chosen layer's cloud from forward passes."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

from torch import Tensor

from tsrep.errors import UsageError
from tsrep.probing.outputs import first_tensor
from tsrep.probing.reservoir import Reservoir
from tsrep.probing.taps import Taps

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
    taps: Taps, batches: Iterable[Any], moments: Moments | None, points: int, seed: int
) -> dict[str, Activations]:
    """Run batches until the first layer has given `points` points. Layers come in depth order."""
    layers: dict[str, Activations] = {}

    def record(batch: Any, name: str, output: Tensor | str) -> None:
        if name not in layers:
            layers[name] = Activations(Reservoir(points, seed), Reservoir(points, seed))
        layer = layers[name]
        if isinstance(output, str):
            layer.reason = output
        elif layer.points.seen and output.shape[-1] != layer.width:
            layer.reason = "the output's width changes from batch to batch"
        else:
            _add(layer, name, output, batch, moments(batch, name) if moments else None)

    for batch in batches:
        taps.run(batch, partial(record, batch))
        first = next((layer for layer in layers.values() if not layer.reason), None)
        if first is None or (first.points.seen >= points and first.windows >= MIN_WINDOWS):
            break

    if silent := [name for name in taps.layers if name not in layers]:
        raise UsageError(
            f"These layers never ran: {', '.join(silent)}. "
            "Check that there are batches, and that the forward pass calls them."
        )
    return layers


def _add(layer: Activations, name: str, output: Tensor, batch: Any, moments: Tensor | None) -> None:
    rows = output.flatten(0, -2)
    layer.points.add(rows)
    layer.width = rows.shape[1]
    inputs = first_tensor(batch)
    layer.windows += len(output if inputs is None else inputs)
    if moments is not None:
        if moments.numel() != len(rows):
            raise UsageError(f"{name} gave {len(rows)} points but {moments.numel()} moments.")
        layer.moments.add(moments.flatten())

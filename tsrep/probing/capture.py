"""Collects each chosen layer's cloud from forward passes."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice, tee
from typing import Any, TypeAlias

from torch import Tensor

from tsrep.errors import UsageError
from tsrep.geometry.tensors import free_bytes
from tsrep.limits import MAX_CLOUD_BYTES
from tsrep.probing.isolation import HALF
from tsrep.probing.outputs import Output, UnreadableOutputError, first_tensor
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
    caveat: str | None = None

    def known_moments(self) -> Tensor | None:
        return self.moments.sample() if self.moments.seen == self.points.seen else None

    def add(self, output: Output | str, batch: Any, moments: Tensor | None) -> None:
        if isinstance(output, str):
            self.reason = output
            return
        rows = output.without_padding(output.values.flatten(0, -2))
        if self.points.seen and rows.shape[1] != self.width:
            self.reason = "the output's width changes from batch to batch"
            return
        self.points.add(rows)
        self.width = rows.shape[1]
        inputs = first_tensor(batch)
        self.windows += (output.values if inputs is None else inputs).size(0)
        if rows.dtype in HALF:
            self.caveat = f"the model computes it in {rows.dtype}, whose rounding raises id"
        if moments is not None:
            try:
                self.moments.add(output.without_padding(output.per_point(moments, "moments")))
            except UnreadableOutputError as error:
                self.caveat = f"id_distinct: {error}"


def fitting_in_memory(outputs: Mapping[str, Output | str], points: int) -> list[list[str]]:
    """The layers in groups, each with clouds that can be held at one time."""
    groups: list[list[str]] = []
    room = 0
    for name, output in outputs.items():
        size = 0
        if isinstance(output, Output):
            size = points * output.values.shape[-1] * max(4, output.values.itemsize)
            if size > MAX_CLOUD_BYTES:
                raise UsageError(
                    f"{points:,} points of {name} would take {size / 2**30:.1f} GiB, and the limit "
                    f"is {MAX_CLOUD_BYTES / 2**30:g}. Ask for at most "
                    f"{points * MAX_CLOUD_BYTES // size:,} points."
                )
        if size > room or not groups:
            groups.append([])
            room = _budget(output)
        groups[-1].append(name)
        room -= size
    return groups


def capture(
    taps: Taps,
    batches: Iterator[Any],
    first_outputs: dict[str, Output | str],
    moments: Moments | None,
    points: int,
    seed: int,
) -> Iterator[dict[str, Activations]]:
    """Each group's clouds, from as many batches as give the first layer `points` points.

    `first_outputs` are the first batch's, and are used up. Each group's dict is emptied to make
    room for the next.
    """
    count = None
    groups = fitting_in_memory(first_outputs, points)
    # Batches are kept only if a later group needs them: together they can outweigh the clouds.
    streams = tee(batches, len(groups)) if len(groups) > 1 else [batches]
    for group, stream in zip(groups, streams, strict=True):
        layers = {
            name: Activations(Reservoir(points, seed), Reservoir(points, seed)) for name in group
        }
        decides = count is None
        for number, batch in enumerate(islice(stream, count), start=1):
            if number == 1:
                outputs = {name: first_outputs.pop(name) for name in group}
            else:
                outputs = taps.run(batch, layers)
            for name, output in outputs.items():
                layers[name].add(output, batch, moments(batch, name) if moments else None)
            first = next((layer for layer in layers.values() if not layer.reason), None)
            if first is None:
                break
            if decides:
                count = number
                if first.points.seen >= points and first.windows >= MIN_WINDOWS:
                    break
        yield layers
        layers.clear()


def _budget(output: Output | str) -> int:
    if isinstance(output, Output) and output.values.is_cuda:
        return min(MAX_CLOUD_BYTES, free_bytes(output.values.device) // 2)
    return MAX_CLOUD_BYTES

"""Collects each chosen layer's cloud from forward passes."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import tee
from typing import Any, TypeAlias

import torch
from torch import Tensor

from tsrep.errors import UsageError
from tsrep.geometry.moments import Times
from tsrep.geometry.tensors import free_bytes
from tsrep.probing.hooks import ActivationHooks, Pass
from tsrep.probing.isolation import HALF
from tsrep.probing.outputs import Output, UnreadableOutputError, first_tensor
from tsrep.probing.reservoir import Reservoir
from tsrep.probing.timeline import Timeline
from tsrep.probing.windows import Targets, WindowSample
from tsrep.utils.limits import MAX_CLOUD_BYTES

# (batch, layer) -> each point's step in its series, or None to have it worked out.
Moments: TypeAlias = Callable[[Any, str], Tensor | None]

MIN_WINDOWS = 256
# A layer with one moment for each window needs more of them than one with a moment for each step.
_THIN_WINDOWS = 1024


@dataclass
class LayerSample:
    """A sample of one layer's points. Equal seeds make its reservoirs keep the same rows."""

    points: Reservoir
    moments: Reservoir
    """The points' moments, where the user gave them."""
    places: Reservoir
    """The points' windows and tokens on the timeline, where the user gave no moments."""
    timeline: Timeline
    windows: int = 0
    width: int = 0
    reason: str | None = None
    """Why the layer could not be read, or None if it could."""
    timeless: str | None = None
    """Why its points' moments are unknown, or None if they are known."""
    caveat: str | None = None
    tensor: str = ""
    """Where in the module's result the points were found."""
    shape: tuple[int, ...] = ()
    """That tensor's shape for the first batch."""

    def times(self) -> Times | None:
        """Returns each point's step in its series, or None if each is a series of its own."""
        if self.moments.seen:
            return self.moments.sample()
        return self.timeline.times(self.points.sample(), self.places.sample())

    def is_thin(self) -> bool:
        """Returns whether the layer has too few points or moments, and more windows would help."""
        if self.reason or self.windows >= self.most_windows:
            return False
        if self.points.seen < self.most_windows:
            return True
        if self.timeless:
            return False
        times = self.times()
        return times is not None and len(torch.as_tensor(times).unique()) <= self.windows

    @property
    def most_windows(self) -> int:
        """The windows that a thin layer gets."""
        return min(self.points.capacity, _THIN_WINDOWS)

    def add(self, output: Output | str, windows: int | None, moments: Tensor | None) -> None:
        """Adds one batch's output to the sample, or records why it cannot be used."""
        if isinstance(output, str):
            self.reason = output
            return
        if not self.tensor:
            self.tensor, self.shape = output.tensor, output.shape
        rows = output.without_padding(output.values.flatten(0, -2))
        if self.width and rows.shape[1] != self.width:
            self.reason = "the output's width changes from batch to batch"
            return
        self.points.add(rows)
        self.width = rows.shape[1]
        self.windows += windows or len(output.values)
        self.caveat = self.caveat or output.caveat
        if rows.dtype in HALF:
            self.caveat = f"the model computes it in {rows.dtype}, whose rounding raises id"
        try:
            if moments is None:
                self.places.add(output.without_padding(self.timeline.places(output)))
            else:
                self.moments.add(output.without_padding(output.per_point(moments, "moments")))
        except UnreadableOutputError as error:
            self.timeless = f"{error}; give moments=" if moments is None else str(error)
        if self.moments.seen and self.places.seen:
            self.timeless = "moments are given for only some of the batches"


def fitting_in_memory(outputs: Mapping[str, Output | str], points: int) -> list[list[str]]:
    """Splits the layers into groups whose clouds fit in memory together."""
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
    hooks: ActivationHooks,
    batches: Iterator[Any],
    first: Pass,
    moments: Moments | None,
    new_windows: Callable[[], WindowSample],
    points: int,
    seed: int,
) -> Iterator[tuple[dict[str, LayerSample], WindowSample]]:
    """Yields each group's clouds and windows, from as many batches as give `points` points.

    The first layer decides how many that is. Layers that are thin by then get further
    batches. `first` is the first batch's pass, and is used up. Each group's dict is emptied to make
    room for the next.
    """
    count, sample = None, partial(Reservoir, points, seed)
    # Measuring the input too must not change how many windows the layers get, so it comes last.
    names = sorted(first.outputs, key=lambda name: name in hooks.input_names)
    groups = fitting_in_memory({name: first.outputs[name] for name in names}, points)
    # Batches are kept only if a later group needs them: together they can outweigh the clouds.
    streams = tee(batches, len(groups)) if len(groups) > 1 else [batches]
    for group, stream in zip(groups, streams, strict=True):
        windows = new_windows()
        layers = {
            name: LayerSample(sample(), sample(), sample(), windows.timeline) for name in group
        }
        wanted = layers
        for number, batch in enumerate(stream, start=1):
            if number == 1:
                outputs, inputs = {name: first.outputs.pop(name) for name in group}, first.inputs
            else:
                outputs, inputs = hooks.run(batch, wanted)
            given = given_moments(hooks, moments, batch, outputs)
            if count is None or number <= count:
                windows.add(batch, outputs, inputs, given)
            else:
                windows.timeline.add(inputs)
            for name, output in outputs.items():
                layers[name].add(output, _windows(batch, inputs), given[name])
            leader = next((layer for layer in layers.values() if not layer.reason), None)
            if leader is None:
                break
            if count is None and leader.points.seen >= points and leader.windows >= MIN_WINDOWS:
                count = number
            if count is None or number < count:
                continue
            if number == count:
                wanted = {name: layer for name, layer in layers.items() if layer.is_thin()}
            thin = [layer for name, layer in wanted.items() if name not in hooks.input_names]
            if all(layer.reason or layer.windows >= layer.most_windows for layer in thin):
                break
        yield layers, windows
        layers.clear()


def capture_windows(
    hooks: ActivationHooks,
    batches: Iterable[Any],
    names: Collection[str],
    moments: Moments | None,
    targets: Targets,
) -> WindowSample:
    """Returns only the windows of these layers, from as many batches as a probe is scored on."""
    windows = WindowSample(targets)
    for batch in batches:
        outputs, inputs = hooks.run(batch, names)
        windows.add(batch, outputs, inputs, given_moments(hooks, moments, batch, outputs))
        if windows.count >= MIN_WINDOWS:
            break
    return windows


def given_moments(
    hooks: ActivationHooks, moments: Moments | None, batch: Any, names: Iterable[str]
) -> dict[str, Tensor | None]:
    """Returns each layer's moments for this batch, or None where they are not given."""
    return {name: moments(batch, hooks.public_name(name)) if moments else None for name in names}


def _windows(batch: Any, inputs: Output | str) -> int | None:
    first = inputs.values if isinstance(inputs, Output) else first_tensor(batch)
    return None if first is None else first.size(0)


def _budget(output: Output | str) -> int:
    if isinstance(output, Output) and output.values.is_cuda:
        return min(MAX_CLOUD_BYTES, free_bytes(output.values.device) // 2)
    return MAX_CLOUD_BYTES

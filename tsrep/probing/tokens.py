"""Tells which axes of a layer's output are its windows, its channels and its tokens in time."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from tsrep.probing.outputs import Output, UnreadableOutputError


class TokenAxes(NamedTuple):
    """The output's points as (window, outer, token, inner), in their own order."""

    windows: int
    outer: int
    tokens: int
    inner: int

    def arrange(self, per_point: Tensor) -> Tensor:
        """Turns (points, …) into (window, channel, token, …).

        A layer that mixes the input's channels has just one.
        """
        rest = per_point.shape[1:]
        return per_point.view(*self, *rest).transpose(2, 3).flatten(1, 2)


def input_shape(inputs: Output) -> tuple[int, int, int]:
    """Returns the windows, steps and channels of a batch."""
    windows, length, *channels = inputs.values.shape
    return windows, length, math.prod(channels)


def token_axes(output: Output, inputs: Output | str, moments: Tensor | None = None) -> TokenAxes:
    """Tells a layer's axes apart by their sizes, and by its `moments` if they are given."""
    steps = output.values.shape[:-1]
    windows, length, channels = (steps[0], 0, 0) if isinstance(inputs, str) else input_shape(inputs)
    if steps[0] % windows or not output.axes_are_clear or not output.follows_windows:
        raise UnreadableOutputError("its points cannot be traced to windows")
    # A model may fold channels or steps into the batch axis.
    sizes = (steps[0] // windows, *steps[1:])
    if moments is not None:
        moments = output.per_point(moments, "moments").view(windows, *sizes)
    axis = _time_axis(sizes, length, channels, moments)
    if axis is None:
        return TokenAxes(windows, math.prod(sizes), 1, 1)
    return TokenAxes(windows, math.prod(sizes[:axis]), sizes[axis], math.prod(sizes[axis + 1 :]))


def _time_axis(
    sizes: tuple[int, ...], length: int, channels: int, moments: Tensor | None
) -> int | None:
    """Returns the axis along which a window's tokens follow time, if there is one."""
    longer = [axis for axis, size in enumerate(sizes) if size > 1]
    stepwise = [axis for axis in longer if sizes[axis] == length]
    if moments is not None:
        found = [axis for axis in longer if moments.diff(dim=axis + 1).any()]
        if not found and length != channels:  # the user counts each window as one moment
            found = stepwise
    elif not (found := stepwise):
        # Only one axis can be the input's channels, though there may be as many patches.
        of_channels = next((axis for axis in longer if sizes[axis] == channels), None)
        found = [axis for axis in longer if axis != of_channels]
    return found[-1] if found else None


def by_window(output: Output, axes: TokenAxes) -> tuple[Tensor, Tensor]:
    """Returns the output as (window, channel, token, feature), and which tokens are not padding."""
    points = output.values.flatten(0, -2)
    real = output.real
    if real is None:
        real = torch.ones(len(points), dtype=torch.bool, device=points.device)
    return axes.arrange(points), axes.arrange(real)

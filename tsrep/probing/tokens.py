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


def token_axes(output: Output, inputs: Output | str) -> TokenAxes:
    """Finds the time axis: one as long as the input, or else one that is not its channels."""
    steps = output.values.shape[:-1]
    windows, length, channels = (steps[0], 0, 0) if isinstance(inputs, str) else input_shape(inputs)
    if steps[0] % windows or not output.axes_are_clear:
        raise UnreadableOutputError("its points cannot be traced to windows")
    # A model may fold channels or steps into the batch axis.
    sizes = (steps[0] // windows, *steps[1:])
    longer = [axis for axis, size in enumerate(sizes) if size > 1]
    in_time = [axis for axis in longer if sizes[axis] == length]
    if not in_time:
        in_time = [axis for axis in longer if sizes[axis] != channels]
    if not in_time:
        return TokenAxes(windows, math.prod(sizes), 1, 1)
    axis = in_time[-1]
    return TokenAxes(windows, math.prod(sizes[:axis]), sizes[axis], math.prod(sizes[axis + 1 :]))


def by_window(output: Output, inputs: Output | str) -> tuple[Tensor, Tensor]:
    """Returns the output as (window, channel, token, feature), and which tokens are not padding."""
    axes, points = token_axes(output, inputs), output.values.flatten(0, -2)
    real = output.real
    if real is None:
        real = torch.ones(len(points), dtype=torch.bool, device=points.device)
    return axes.arrange(points), axes.arrange(real)

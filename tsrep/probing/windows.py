"""Sums up each window in each layer, for the measures that compare windows: probes and CKA."""

import zlib
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from tsrep.errors import UsageError
from tsrep.probing.outputs import Output, UnreadableOutputError
from tsrep.probing.timeline import Timeline, with_targets_overlap
from tsrep.probing.tokens import by_window, input_shape, token_axes
from tsrep.utils.threads import own_cache

# batch -> what a probe is to predict for each window.
Targets: TypeAlias = Callable[[Any], Any]
# batch -> each window's place in time, where several series share their dates.
Dates: TypeAlias = Callable[[Any], Tensor]

BEFORE_LAYERS = "<before>"
"""The name under which the input is kept, for the first layer to be compared with."""
MAX_WINDOWS = 768

_IGNORED_CLASS = -100  # as in torch's cross-entropy
_STRETCHES = 8
_MOST_CHANNELS = 8


class WindowSample:
    """The first windows of a pass: their features in each layer, their targets and their times."""

    def __init__(self, targets: Targets | None = None, dates: Dates | None = None) -> None:
        self.timeline = Timeline()
        self.count = 0
        self.length = 0
        """The steps of the longest input."""
        self.reasons: dict[str, str] = {}
        """Why a layer's windows could not be summed up."""
        self.keeps_channels: dict[str, bool] = {}
        """Whether a layer has its own tokens for each channel of the targets."""
        self._target_of, self._dates_of = targets, dates
        self._features: dict[str, list[Tensor]] = defaultdict(list)
        self._tokens: dict[str, list[Tensor]] = defaultdict(list)
        self._targets: list[Tensor] = []
        self._starts: list[Tensor] = []
        self._channels: Tensor | None = None

    def add(
        self,
        batch: Any,
        outputs: Mapping[str, Output | str],
        inputs: Output | str,
        moments: Mapping[str, Tensor | None],
    ) -> None:
        """Adds one batch, with the moments of those layers for which they are given."""
        self.timeline.add(inputs)
        if self.count >= MAX_WINDOWS:
            return
        size, length, channels = (0, 0, 0) if isinstance(inputs, str) else input_shape(inputs)
        self.length, room = max(self.length, length), MAX_WINDOWS - self.count
        if self._target_of:
            self._add_targets(_as_tensor(self._target_of(batch)), size, channels, room)
        for name, output in {BEFORE_LAYERS: inputs, **outputs}.items():
            try:
                if isinstance(output, str):
                    raise UnreadableOutputError(output)
                values, real = by_window(output, token_axes(output, inputs, moments.get(name)))
                size = size or len(values)
                self._add_layer(name, values[:room], real[:room], channels)
            except UnreadableOutputError as error:
                self.reasons[name] = str(error)
        given = [self._dates_of(batch)] if self._dates_of else moments.values()
        times = next((each for each in given if each is not None and len(each) == size), None)
        if size and times is not None:
            self._starts.append(times.reshape(size, -1).amax(1)[:room].cpu())
        self.count += min(size, room)

    def features(self, name: str) -> Tensor:
        """Returns (window, channel, stretch, feature): the mean token of each stretch of time."""
        return torch.cat(self._features[name])

    def tokens(self, name: str) -> Tensor:
        """Returns (window, feature): one token of each window, from anywhere in it."""
        return torch.cat(self._tokens[name])

    def has(self, name: str) -> bool:
        """Returns whether the layer has features for every window."""
        return name not in self.reasons and sum(map(len, self._features[name])) == self.count > 0

    def targets(self) -> Tensor | None:
        """Returns (window,) classes, or (window, step, channel) values with NaN for the unknown."""
        if not self._targets or not self._targets[0].is_floating_point():
            return torch.cat(self._targets) if self._targets else None
        steps = max(each.shape[1] for each in self._targets)
        return torch.cat(
            [F.pad(x, (0, 0, 0, steps - x.shape[1]), value=torch.nan) for x in self._targets]
        )

    @own_cache
    def times(self) -> Tensor | None:
        """Returns each window's place in its series, or None if the windows are separate series.

        Every layer's probe asks for it once the pass has ended, so the first answer is kept.
        """
        if sum(map(len, self._starts)) == self.count:
            return torch.cat(self._starts)
        starts = self.timeline.overlapping_starts()
        starts = None if starts is None else starts[: self.count]
        if (targets := self.targets()) is not None:
            starts = with_targets_overlap(starts, targets)
        return None if starts is None else torch.from_numpy(starts)

    def _add_targets(self, targets: Tensor, size: int, channels: int, room: int) -> None:
        if not targets.ndim or size not in (0, len(targets)):
            raise UsageError(f"targets gave {tuple(targets.shape)} for {size} windows.")
        targets = targets[:room]
        if not targets.is_floating_point():
            if targets[0].numel() > 1:
                raise UsageError("Whole-number targets are classes: give one for each window.")
            self._targets.append(targets.flatten().long())
            return
        if targets.ndim != 3 or targets.shape[2] != channels:
            targets = targets.reshape(len(targets), -1, 1)
        elif self._channels is None:
            scored = targets.isfinite().flatten(0, 1).any(0).nonzero()[:, 0]
            self._channels = _spread_over(scored) if len(scored) else None
        if self._channels is not None:
            targets = targets[..., self._channels]
        self._targets.append(targets.double().where(targets.isfinite(), torch.nan))

    def _add_layer(self, name: str, values: Tensor, real: Tensor, channels: int) -> None:
        self.keeps_channels[name] = self._channels is not None and values.shape[1] == channels
        chosen = _spread_over(torch.arange(values.shape[1], device=values.device))
        if self.keeps_channels[name] and self._channels is not None:
            chosen = self._channels.to(values.device)
        if len(chosen) < values.shape[1]:
            values, real = values[:, chosen], real[:, chosen]
        values = values.float()
        if not real.all():
            values = values.masked_fill(~real[..., None], 0)
        features = _stretch_weights(real) @ values
        if self._features[name] and features.shape[1:] != self._features[name][0].shape[1:]:
            raise UnreadableOutputError("its shape changes from batch to batch")
        self._features[name].append(features)

        # The golden ratio spreads the choice evenly over the real tokens, and needs no seed.
        windows = torch.arange(len(values), device=values.device)
        ranks = real.flatten(1).cumsum(1)
        places = ((self.count + windows) * 0.618034 % 1 * ranks[:, -1]).long()
        self._tokens[name].append(
            values.flatten(1, 2)[windows, (ranks > places[:, None]).int().argmax(1)]
        )


def is_known(targets: Tensor) -> Tensor:
    """Returns which rows have a class, or at least one value."""
    if targets.is_floating_point():
        return targets.flatten(1).isfinite().any(1)
    return targets != _IGNORED_CLASS


def _as_tensor(targets: Any) -> Tensor:
    """Returns the targets as a tensor. A class's name gets the same number in every batch."""
    if isinstance(targets, Tensor):
        return targets
    array = np.array(targets)
    if array.dtype.kind in "UO":
        array = np.vectorize(lambda name: zlib.crc32(str(name).encode()))(array)
    return torch.from_numpy(array)


def _spread_over(channels: Tensor) -> Tensor:
    """Returns evenly spaced ones of these channels, few enough to keep features for."""
    count = min(len(channels), _MOST_CHANNELS)
    return channels[torch.arange(count, device=channels.device) * len(channels) // count]


def _stretch_weights(real: Tensor) -> Tensor:
    """Returns (…, stretch, token): each real token's share of each of the equal stretches."""
    stretches = 1 if real.shape[-1] == 1 else _STRETCHES
    counts = real.sum(-1, keepdim=True).clamp(min=1)
    ends = (real.cumsum(-1) * stretches / counts)[..., None, :]
    starts = ends - (real * stretches / counts)[..., None, :]
    edges = torch.arange(stretches, device=real.device)[:, None]
    return (ends.minimum(edges + 1) - starts.maximum(edges)).clamp(min=0)

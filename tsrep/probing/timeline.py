"""Works out which moment of the series each point shows, for a model that does not say."""

import hashlib
import math
from functools import cached_property

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from tsrep.probing.outputs import Output, UnreadableOutputError
from tsrep.probing.overlap import window_starts

_MATCHED_CHANNELS = 8
_LEAST_TOKENS = 5
_LEAST_PAIRS, _MOST_PAIRS = 30, 1000
_CLEARLY_NEARER = 0.9

# Every epoch measures the same windows, so the latest answer is kept, by their digest.
_latest_starts: dict[bytes, NDArray[np.int64]] = {}


class Timeline:
    """The input windows of one measurement, in the order in which they came."""

    def __init__(self) -> None:
        self.count = 0
        self._batches: list[Tensor] = []
        self._latest: Tensor | None = None

    def add(self, inputs: Output | str) -> None:
        """Records the input windows of the next batch."""
        self._latest = None
        if isinstance(inputs, Output):
            values = inputs.values
            self._latest = values[..., None] if values.ndim == 2 else values.flatten(2)
            stride = math.ceil(self._latest.shape[2] / _MATCHED_CHANNELS)
            self._batches.append(self._latest[..., ::stride].to("cpu", torch.float32, copy=True))
            self.count += len(values)

    def places(self, output: Output) -> Tensor:
        """Returns the window and time token of each point of the latest batch, as (points, 2)."""
        steps = output.values.shape[:-1]
        if self._latest is None or steps[0] % len(self._latest) or not output.axes_are_clear:
            raise UnreadableOutputError("its points cannot be traced to windows; give moments=")
        size, length, channels = self._latest.shape
        # A model may fold channels or steps into the batch axis.
        shape = (size, steps[0] // size, *steps[1:])
        tokens = [axis for axis in range(1, len(shape)) if shape[axis] > 1]
        in_time = [axis for axis in tokens if shape[axis] == length]
        if not in_time:
            in_time = [axis for axis in tokens if shape[axis] != channels]
        points = torch.arange(steps.numel())
        window, token = self.count - size + points // math.prod(shape[1:]), torch.zeros_like(points)
        if in_time:
            token = points // math.prod(shape[in_time[-1] + 1 :]) % shape[in_time[-1]]
        return torch.stack([window, token], dim=1).to(output.values.device)

    def times(self, points: Tensor, places: Tensor) -> NDArray[np.int64] | None:
        """Returns each point's row in the series, or None if each is a series of its own."""
        windows, tokens = places.numpy(force=True).T
        count, starts = int(tokens.max()) + 1, self._starts[windows]
        windows_overlap = (np.diff(np.unique(self._starts)) < self._length).any()
        if not windows_overlap:
            is_pooled = len(np.unique(windows)) == len(windows) and count == 1
            return None if is_pooled else starts * count + tokens
        if count == self._length:
            return starts + tokens
        return starts + tokens * _pace(points, starts, tokens, self._length)

    @property
    def _length(self) -> int:
        return max(batch.shape[1] for batch in self._batches)

    @cached_property
    def _starts(self) -> NDArray[np.int64]:
        """The row of the series at which each window starts."""
        channels, length = min(batch.shape[2] for batch in self._batches), self._length
        padded = (F.pad(x[..., :channels], (0, 0, 0, length - x.shape[1])) for x in self._batches)
        values = torch.cat(list(padded)).nan_to_num(0, 0, 0).numpy()
        key = hashlib.sha256(repr(values.shape).encode() + values.data).digest()
        if key not in _latest_starts:
            _latest_starts.clear()
            # Far enough for the tokens of any forecast to end before the next series begins.
            _latest_starts[key] = window_starts(values, spacing=1000 * length)
        return _latest_starts[key]


def _pace(points: Tensor, starts: NDArray[np.int64], tokens: NDArray[np.int64], length: int) -> int:
    """Infers the steps from one token to the next: 1 for a forecast, or the stride of patches.

    At the right pace, the points that fall on one moment are most alike. Tokens that do not follow
    time at all are as alike when read backwards. They get 0, so that a window is one moment.
    """
    count = int(tokens.max()) + 1
    if count < _LEAST_TOKENS:
        return 0
    by_token = torch.from_numpy(tokens).to(points.device)
    # Without what each position adds to every window, such as its embedding.
    totals = points.new_zeros(count, points.shape[1]).index_add_(0, by_token, points.nan_to_num())
    means = totals / by_token.bincount(minlength=count).clamp(min=1)[:, None]

    def distance(pace: int) -> float:
        times = starts + pace * tokens
        order = np.argsort(times, kind="stable")
        pairs = np.stack([order[:-1], order[1:]])
        pairs = pairs[:, (np.diff(times[order]) == 0) & (np.diff(starts[order]) != 0)]
        if pairs.shape[1] < _LEAST_PAIRS:
            return math.inf
        rows = torch.from_numpy(pairs[:, :: 1 + pairs.shape[1] // _MOST_PAIRS]).to(points.device)
        first, second = points[rows] - means[by_token[rows]]
        return float((first - second).norm(dim=1).nanmedian())

    # Patches may overlap, and one or two of the tokens may stand for no steps.
    paces = {1, *range(1 + length // (2 * count), 2 + length // (count - 2))}
    least, pace = min((distance(pace), pace) for pace in paces)
    if least == math.inf:  # the windows hardly overlap, so only the tokens' order counts
        return max(1, length // count)
    return pace if least < _CLEARLY_NEARER * distance(-pace) else 0

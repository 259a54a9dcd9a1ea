"""Works out which moment of the series each point shows, for a model that does not say."""

import hashlib
import math
from functools import cached_property
from threading import Lock

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from tsrep.probing.matching import LEAST_OVERLAP
from tsrep.probing.outputs import Output, UnreadableOutputError
from tsrep.probing.overlap import window_starts
from tsrep.probing.tokens import input_shape, token_axes

_MATCHED_CHANNELS = 8
_CHANCE_OVERLAP = 0.2
_KEPT_ANSWERS = 4
_LEAST_TOKENS = 5
_LEAST_PAIRS, _MOST_PAIRS = 30, 1000
_CLEARLY_NEARER = 0.9
_NEARLY_ALL = 0.9
# In windows' lengths: far enough for any forecast's tokens to end before the next series begins.
_SPACING = 1000

# Every epoch measures the same windows, so the latest answers are kept, by their digest.
_latest_starts: dict[bytes, NDArray[np.int64]] = {}
_answers_lock = Lock()


class Timeline:
    """The input windows of one measurement, in the order in which they came."""

    def __init__(self) -> None:
        self.count = 0
        self._batches: list[Tensor] = []
        self._latest: Output | str = ""

    def add(self, inputs: Output | str) -> None:
        """Records the input windows of the next batch."""
        self._latest = inputs
        if isinstance(inputs, Output):
            values = inputs.values.reshape(input_shape(inputs))
            stride = math.ceil(values.shape[2] / _MATCHED_CHANNELS)
            self._batches.append(values[..., ::stride].to("cpu", torch.float32, copy=True))
            self.count += len(values)
            for cached in ("_windows", "_starts"):
                vars(self).pop(cached, None)

    def places(self, output: Output) -> Tensor:
        """Returns the window and time token of each point of the latest batch, as (points, 2)."""
        if isinstance(self._latest, str):
            raise UnreadableOutputError("its points cannot be traced to windows")
        axes = token_axes(output, self._latest)
        points = torch.arange(math.prod(axes), device=output.values.device)
        window = self.count - axes.windows + points // math.prod(axes[1:])
        return torch.stack([window, points // axes.inner % axes.tokens], dim=1)

    def overlapping_starts(self) -> NDArray[np.int64] | None:
        """Returns each window's first row, or None if no more overlap than may by chance."""
        if not self._batches:
            return None
        gaps = np.diff(np.unique(self._starts))
        return self._starts if (gaps < self._length).sum() > _CHANCE_OVERLAP * self.count else None

    def times(self, points: Tensor, places: Tensor) -> NDArray[np.int64] | None:
        """Returns each point's row in the series, or None if each is a series of its own."""
        windows, tokens = places.numpy(force=True).T
        tokens = tokens - tokens.min()  # those before it are padding in every window
        count, starts = int(tokens.max()) + 1, self._starts[windows]
        windows_overlap = (np.diff(np.unique(self._starts)) < self._length).any()
        if not windows_overlap:
            is_pooled = len(np.unique(windows)) == len(windows) and count == 1
            return None if is_pooled else starts * count + tokens
        if count in (self._length, max(batch.shape[1] for batch in self._batches)):
            return starts + tokens
        return starts + tokens * _pace(points, starts, tokens, self._length)

    @property
    def _length(self) -> int:
        return self._windows.shape[1]

    @cached_property
    def _windows(self) -> NDArray[np.float32]:
        """All windows, without the steps at either end that are the same padding in each."""
        channels = min(batch.shape[2] for batch in self._batches)
        length = max(batch.shape[1] for batch in self._batches)
        padded = (F.pad(x[..., :channels], (0, 0, 0, length - x.shape[1])) for x in self._batches)
        values = torch.cat(list(padded)).nan_to_num(0, 0, 0).numpy()
        varying = np.flatnonzero((values != values[0]).any((0, 2)))
        return values[:, varying[0] : varying[-1] + 1].copy() if len(varying) else values

    @cached_property
    def _starts(self) -> NDArray[np.int64]:
        """The row of the series at which each window starts."""
        values, length = self._windows, self._length
        key = hashlib.sha256(repr(values.shape).encode() + values.data).digest()
        with _answers_lock:  # layers are measured side by side
            if key not in _latest_starts:
                if len(_latest_starts) == _KEPT_ANSWERS:
                    del _latest_starts[next(iter(_latest_starts))]
                _latest_starts[key] = window_starts(values, spacing=_SPACING * length)
            return _latest_starts[key]


def with_targets_overlap(
    starts: NDArray[np.int64] | None, targets: Tensor
) -> NDArray[np.int64] | None:
    """Returns the inputs' `starts`, or those of the targets if they show overlap that it misses.

    Windows hide their overlap once they are patches or spectra, but their horizons still show it.
    """
    count, steps = len(targets), targets.shape[1] if targets.is_floating_point() else 0
    # Targets of a few values, such as flags, would match by chance.
    if steps <= LEAST_OVERLAP or len(targets.nan_to_num().unique()) < _CHANCE_OVERLAP * count:
        return starts
    horizons = Timeline()
    horizons.add(Output(targets))
    own = horizons.overlapping_starts()
    if own is None or starts is None:
        return starts if own is None else own
    # Short or repeated horizons also match by chance, and then contradict the inputs.
    is_better = _kept_share(starts, own) >= _NEARLY_ALL > _kept_share(own, starts)
    return own if is_better else starts


def _kept_share(starts: NDArray[np.int64], others: NDArray[np.int64]) -> float:
    """Returns the share of the links between successive `starts` that `others` has too."""
    order = starts.argsort()
    gaps, other_gaps = np.diff(starts[order]), np.diff(others[order])
    # Separate stretches lie at least that many rows apart, however short the windows are.
    is_link, is_other_link = ((each > 0) & (each < _SPACING) for each in (gaps, other_gaps))
    return (is_link & is_other_link).sum() / max(1, is_link.sum())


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

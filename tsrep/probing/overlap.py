"""Finds where shuffled windows lay in their series, from the steps that they share."""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np
from scipy.spatial.distance import cdist

from tsrep.probing.matching import LEAST_OVERLAP, Indices, Link, Windows, exact_links, rough_links

_NONE = -1
# A share of the windows that is too large to be linked, or left unlinked, by chance.
_MANY = 0.05
_MOST_ROUGH_STEPS = 2**20
_MOST_ORDERED_CHAINS = 4096
_MOST_PROFILE_SHARE = 0.05
_LEAST_SLOW_MEMORY = 0.5


class _Chains:
    """Chains of windows: for each, the one that starts next within it and how much later."""

    def __init__(self, count: int) -> None:
        self.following, self.gaps = np.full(count, _NONE), np.zeros(count, dtype=np.int64)
        self.is_led = np.zeros(count, dtype=bool)
        self._other_end = np.arange(count)

    @property
    def ends(self) -> Indices:
        """The windows that no other follows."""
        return np.flatnonzero(self.following == _NONE)

    @property
    def heads(self) -> Indices:
        """The windows that follow no other."""
        return np.flatnonzero(~self.is_led)

    @property
    def linked_share(self) -> float:
        return float(self.is_led.mean())

    def join(self, links: Iterable[Link]) -> None:
        """Takes each link that joins the end of one chain to the head of another."""
        for gap, end, head in links:
            first, last = self._other_end[end], self._other_end[head]
            if self.following[end] == _NONE and not self.is_led[head] and first != head:
                self.following[end], self.gaps[end], self.is_led[head] = head, gap, True
                self._other_end[first], self._other_end[last] = last, first


def window_starts(windows: Windows, spacing: int) -> Indices:
    """Assigns each of (window, step, channel) a first row, so that shared steps get equal rows.

    Windows that share no steps, directly or through others, are put `spacing` rows apart.
    """
    rows = np.ascontiguousarray(windows).reshape(len(windows), -1)
    as_bytes = rows.view(np.dtype((np.void, rows.strides[0])))[:, 0]
    _, firsts, copy_of = np.unique(as_bytes, return_index=True, return_inverse=True)
    distinct, padding = windows[firsts], np.zeros(len(firsts), dtype=np.int64)

    chains = _exact_chains(distinct)
    if chains.linked_share < 1 - _MANY and distinct[..., 0].size <= _MOST_ROUGH_STEPS:
        known, leading = _known_parts(distinct)
        if _start_anywhere(known):
            rough = _rough_chains(known)
            if rough.linked_share > chains.linked_share + _MANY:
                chains, padding = rough, leading
    if chains.linked_share > _MANY:
        _order_slow_chains(chains, distinct, spacing)

    starts, row = np.zeros(len(firsts), dtype=np.int64), 0
    for window in sorted(chains.heads, key=firsts.__getitem__):
        while window != _NONE:
            starts[window] = row
            row, window = row + chains.gaps[window], chains.following[window]
        row += spacing
    return (starts - padding)[copy_of]


def _exact_chains(windows: Windows) -> _Chains:
    """Chains windows that overlap exactly.

    The longest overlaps come first, so a short one that matches by chance can do little harm.
    """
    chains = _Chains(len(windows))
    for gap in range(1, windows.shape[1] - LEAST_OVERLAP + 1):
        if len(chains.ends) > 1:
            chains.join(exact_links(windows, chains.ends, chains.heads, gap))
    return chains


def _rough_chains(windows: Windows) -> _Chains:
    """Chains windows that overlap apart from noise.

    Some links are missed, so a window is placed by any other, and not only by the one before.
    """
    groups, starts = np.arange(len(windows)), np.zeros(len(windows), dtype=np.int64)
    for gap, earlier, later in rough_links(windows):
        if groups[earlier] != groups[later]:
            moved = groups == groups[later]
            starts[moved] += starts[earlier] + gap - starts[later]
            groups[moved] = groups[earlier]
    chains = _Chains(len(windows))
    chains.join(
        Link(starts[later] - starts[earlier], earlier, later)
        for earlier, later in pairwise(np.lexsort((starts, groups)))
        if groups[earlier] == groups[later]
    )
    return chains


def _known_parts(windows: Windows) -> tuple[Windows, Indices]:
    """Shifts each window past its leading padding, and returns the shifts too.

    Zeros may be masks, and repeats at either end may be padding, so both become NaN.
    """
    length, steps = windows.shape[1], np.arange(windows.shape[1])
    leading = (windows != windows[:, :1]).any(2).argmax(1)
    trailing = (windows != windows[:, -1:]).any(2)[:, ::-1].argmax(1)
    rows = leading[:, None] + steps
    moved = np.take_along_axis(windows, rows.clip(max=length - 1)[..., None], axis=1)
    is_known = (moved != 0) & (rows < length - trailing[:, None])[..., None]
    return np.where(is_known, moved, np.nan), leading


def _start_anywhere(windows: Windows) -> bool:
    """Returns whether the windows' mean is level, as it is when they start at random steps.

    The mean of recordings of one event has the event's shape instead.
    """
    values = np.ma.masked_invalid(windows)
    values = values - values.mean(1, keepdims=True)
    profile = np.ma.median(np.square(values.mean(0)))
    return bool(profile < _MOST_PROFILE_SHARE * np.square(values).mean())


def _order_slow_chains(chains: _Chains, windows: Windows, spacing: int) -> None:
    """Joins chains that end and begin alike, if the series remembers more than a window."""
    ends, heads = chains.ends, chains.heads
    first, last = (each - each.mean(0) for each in (windows[:, 0], windows[:, -1]))
    spreads = np.sqrt(first.var(0) * last.var(0)).clip(min=1e-30)
    is_slow = (first * last / spreads).mean() > _LEAST_SLOW_MEMORY
    if is_slow and 1 < len(ends) <= _MOST_ORDERED_CHAINS:
        distances = cdist(*(windows[[ends, heads], [[-1], [0]]] / np.sqrt(spreads)))
        # Each end needs only its likeliest heads.
        nearest = np.argsort(distances, axis=1)[:, :32]
        order = np.argsort(np.take_along_axis(distances, nearest, axis=1), axis=None)
        earlier, later = ends[order // nearest.shape[1]], heads[nearest.ravel()[order]]
        chains.join(Link(spacing, *pair) for pair in zip(earlier, later, strict=True))

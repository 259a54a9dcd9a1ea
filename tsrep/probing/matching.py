"""Finds the pairs of windows that share steps. Windows are (window, step, channel)."""

from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

Windows: TypeAlias = NDArray[np.float32]
Indices: TypeAlias = NDArray[np.int64]

LEAST_OVERLAP = 4
# A stretch is looked up by a few of its steps, and a match is then checked on more of them.
_KEY_STEPS, _KEY_WIDTH = 16, 6
_CANDIDATES = 4
_TOLERANCE, _KEY_TOLERANCE = 1e-3, 5e-3

_ROUGH_KEY_TOLERANCE = 0.6
_CHECKED_STEPS, _LEAST_CHECKED_VALUES = 96, 48
_MOST_NOISE_SHARE = 0.05
_MOST_NOISE_MEMORY = 0.25


class Link(NamedTuple):
    """The window `later` begins `gap` steps into the window `earlier`."""

    gap: int
    earlier: int
    later: int


def exact_links(windows: Windows, ends: Indices, heads: Indices, gap: int) -> list[Link]:
    """Finds the `heads` that begin exactly `gap` steps into one of the `ends`.

    Each window may have been standardised on its own.
    """
    overlap = windows.shape[1] - gap
    steps = np.linspace(0, overlap - 1, min(overlap, _KEY_STEPS)).astype(np.int64)
    tree = KDTree(_keys(_standardized(windows[heads[:, None], steps])), balanced_tree=False)
    keys = _keys(_standardized(windows[ends[:, None], gap + steps]))
    asked, found = _near(tree, keys, _KEY_TOLERANCE)
    end, head = ends[asked], heads[found]

    later, earlier = _standardized(windows[end, gap:]), _standardized(windows[head, :overlap])
    same = np.square(later - earlier).mean((1, 2)) < _TOLERANCE**2
    # A constant stretch, or one with a single jump, fits too many places.
    varies = (np.diff(later, axis=1) != 0).any(2).sum(1) >= LEAST_OVERLAP - 1
    sound = same & varies & (end != head)
    return [Link(gap, *pair) for pair in zip(end[sound], head[sound], strict=True)]


def rough_links(windows: Windows) -> list[Link]:
    """Links windows that have noise added and NaN for unknown values, best fits first."""
    found: list[tuple[float, Link]] = []
    for gap, ends, heads in _rough_candidates(windows):
        steps = min(_CHECKED_STEPS, windows.shape[1] - gap)
        misfits = _misfits(windows[ends, gap : gap + steps], windows[heads, :steps])
        for place in np.flatnonzero(misfits < _MOST_NOISE_SHARE):
            found.append((misfits[place], Link(gap, ends[place], heads[place])))
    return [link for _, link in sorted(found)]


def _rough_candidates(windows: Windows) -> Iterator[tuple[int, Indices, Indices]]:
    """Yields each gap with the pairs of windows that may overlap at it."""
    # What is unknown repeats the value before it.
    known = np.where(np.isnan(windows), 0, np.arange(windows.shape[1])[:, None])
    filled = np.take_along_axis(np.nan_to_num(windows), np.maximum.accumulate(known, axis=1), 1)
    # One scale for all channels lets the noise in a quiet one count for little.
    for axes in ((1,), (1, 2)):
        tree = KDTree(_keys(_centred(filled[:, :_KEY_STEPS], axes)))
        for gap in range(windows.shape[1] - _KEY_STEPS + 1):
            keys = _keys(_centred(filled[:, gap : gap + _KEY_STEPS], axes))
            ends, heads = _near(tree, keys, _ROUGH_KEY_TOLERANCE)
            yield gap, ends[ends != heads], heads[ends != heads]


def _misfits(first: Windows, second: Windows) -> NDArray[np.float64]:
    """Returns the share of variance left when each first stretch is regressed on the second.

    It is infinite unless what is left is white noise: similar series differ smoothly, and copies do
    not.
    """
    known = ~np.isnan(first + second)
    counts = known.sum(1, keepdims=True).clip(min=1)
    first, second = (np.where(known, each, 0) for each in (first, second))
    first, second = (known * (x - x.sum(1, keepdims=True) / counts) for x in (first, second))
    slopes = _products(first, second).clip(min=0) / _products(second, second).clip(min=1e-30)
    left = first - slopes[:, None] * second
    squares = _products(left, left).sum(1)
    shares = squares / _products(first, first).sum(1).clip(min=1e-30)
    is_white = _products(left[:, 1:], left[:, :-1]).sum(1) < _MOST_NOISE_MEMORY * squares
    changes = (np.diff(first, axis=1) != 0) & known[:, 1:] & known[:, :-1]
    has_enough = changes.sum((1, 2)) >= _LEAST_CHECKED_VALUES
    return np.where(has_enough & (is_white | (shares < _TOLERANCE**2)), shares, np.inf)


def _near(tree: KDTree, keys: NDArray[np.float64], tolerance: float) -> tuple[Indices, Indices]:
    distances, found = tree.query(keys, _CANDIDATES, p=np.inf, distance_upper_bound=tolerance)
    asked, rank = np.nonzero(np.isfinite(distances))
    return asked, found[asked, rank]


def _keys(stretches: Windows) -> NDArray[np.float64]:
    """Projects each stretch on a few fixed, random directions, to look it up by."""
    values = stretches.reshape(len(stretches), -1)
    directions = np.random.default_rng(0).normal(size=(values.shape[1], _KEY_WIDTH))
    return values @ (directions / np.linalg.norm(directions, axis=0))


def _standardized(stretches: Windows) -> Windows:
    """Removes the level and the scale of each stretch's channels. A constant one becomes 0."""
    moved = stretches - stretches[:, :1]
    scale = np.sqrt(_products(moved, moved) / moved.shape[1])[:, None]
    return moved / np.where(scale > 0, scale, 1)


def _centred(stretches: Windows, axes: tuple[int, ...]) -> Windows:
    """Gives stretches a mean of 0 in each channel, and a mean square of 1 over `axes`."""
    moved = stretches - stretches.mean(1, keepdims=True)
    scale = np.sqrt(np.square(moved).mean(axes, keepdims=True))
    return moved / np.where(scale > 0, scale, 1)


def _products(first: Windows, second: Windows) -> Windows:
    """Sums the products over the steps, giving (window, channel)."""
    return np.einsum("wsc,wsc->wc", first, second)

"""Finds where shuffled windows lay in their series, from the steps that they share."""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

_LEAST_OVERLAP = 4
# A stretch is looked up by a few of its steps, and a match is then checked on all of them.
_KEY_STEPS, _KEY_WIDTH = 16, 6
_CANDIDATES = 4
_TOLERANCE = 1e-3
_NONE = -1


def window_starts(windows: NDArray[np.float32], spacing: int) -> NDArray[np.int64]:
    """A first row for each of (window, step, channel), such that shared steps get equal rows.

    Each window may have been standardised on its own. Windows that share no steps, directly or
    through others, are put `spacing` rows apart.
    """
    rows = np.ascontiguousarray(windows).reshape(len(windows), -1)
    as_bytes = rows.view(np.dtype((np.void, rows.strides[0])))[:, 0]
    _, firsts, copy_of = np.unique(as_bytes, return_index=True, return_inverse=True)
    following, gaps = _successors(windows[firsts])

    starts, row = np.full(len(firsts), _NONE), 0
    # Chains are walked from their heads. What is then left is the cycles of a periodic series.
    is_led = np.isin(np.arange(len(firsts)), following)
    for window in np.lexsort((firsts, is_led)):
        if starts[window] != _NONE:
            continue
        while window != _NONE and starts[window] == _NONE:
            starts[window] = row
            row, window = row + gaps[window], following[window]
        row += spacing
    return starts[copy_of]


def _successors(windows: NDArray[np.float32]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """For each window the one that starts next within it, and how many steps later.

    The longest overlaps are linked first, so a short one that matches by chance can do no more than
    join the ends of two chains.
    """
    count, length, _ = windows.shape
    following, gaps = np.full(count, _NONE), np.zeros(count, dtype=np.int64)
    is_led = np.zeros(count, dtype=bool)
    for gap in range(1, length - _LEAST_OVERLAP + 1):
        ends, heads = np.flatnonzero(following == _NONE), np.flatnonzero(~is_led)
        if len(ends) <= 1:
            break
        for end, head in _matches(windows, ends, heads, gap):
            if following[end] == _NONE and not is_led[head]:
                following[end], gaps[end], is_led[head] = head, gap, True
    return following, gaps


def _matches(
    windows: NDArray[np.float32], ends: NDArray[np.int64], heads: NDArray[np.int64], gap: int
) -> list[tuple[int, int]]:
    """The pairs in which the head begins as the end goes on after `gap` steps."""
    overlap = windows.shape[1] - gap
    steps = np.linspace(0, overlap - 1, min(overlap, _KEY_STEPS)).astype(np.int64)
    tree = KDTree(_keys(windows[heads[:, None], steps]), balanced_tree=False)
    keys = _keys(windows[ends[:, None], gap + steps])
    distances, found = tree.query(keys, _CANDIDATES, p=np.inf, distance_upper_bound=_TOLERANCE)
    asked, rank = np.nonzero(np.isfinite(distances))
    end, head = ends[asked], heads[found[asked, rank]]

    later, earlier = _standardized(windows[end, gap:]), _standardized(windows[head, :overlap])
    same = np.square(later - earlier).mean((1, 2)) < _TOLERANCE**2
    # A constant stretch, or one with a single jump, fits too many places.
    varies = (np.diff(later, axis=1) != 0).any(2).sum(1) >= _LEAST_OVERLAP - 1
    sound = same & varies & (end != head)
    return list(zip(end[sound].tolist(), head[sound].tolist(), strict=True))


def _keys(stretches: NDArray[np.float32]) -> NDArray[np.float64]:
    values = _standardized(stretches).reshape(len(stretches), -1)
    directions = np.random.default_rng(0).normal(size=(values.shape[1], _KEY_WIDTH))
    return values @ (directions / np.linalg.norm(directions, axis=0) / np.sqrt(values.shape[1]))


def _standardized(stretches: NDArray[np.float32]) -> NDArray[np.float32]:
    """Each channel of each stretch, without its level and its scale. A constant one is 0."""
    moved = stretches - stretches[:, :1]
    scale = np.sqrt(np.einsum("wsc,wsc->wc", moved, moved) / moved.shape[1])[:, None]
    return moved / np.where(scale > 0, scale, 1)

"""Brute-force searches in torch. They propose candidates, which `neighbors` ranks and verifies."""

import math

import numpy as np
import torch
from torch import Tensor

from tsrep.geometry.tensors import chunks

_GROUP = 32
_NARROW = 96
_TILE_ROWS, _TILE_QUERIES = 1024, 512


def torch_search(queries: Tensor, base: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Finds each query's `count` least squared distances and their rows, by matrix products."""
    size, width = base.shape
    few_of_many = count <= _GROUP // 2 and size >= 4 * _TILE_ROWS and len(queries) >= _TILE_QUERIES
    tiled = few_of_many and width <= _NARROW and base.device.type == "cpu"

    # One product gives |x|² − 2 q·x. Fillers round the base up to whole groups or tiles.
    multiple = _TILE_ROWS if tiled else _GROUP
    rows = base.new_zeros(math.ceil(size / multiple) * multiple, width + 1)
    rows[:size, :-1] = base
    rows[:size, -1] = torch.linalg.vector_norm(base, dim=1).square()
    rows[size:, -1] = torch.finfo(base.dtype).max
    asked = torch.cat([-2 * queries, queries.new_ones(len(queries), 1)], dim=1)
    scores, indices = (_by_tiles if tiled else _by_whole_rows)(asked, rows, count)
    # A filler can only win where the scores overflowed, and then nothing is proved.
    return scores + queries.square().sum(1, keepdim=True), indices.clamp(max=size - 1)


def direct_search(queries: Tensor, base: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Searches like `torch_search`, but by differences: slowly, and free of cancellation."""
    nearest, indices = _empty_result(queries, count)
    for part in chunks(len(queries), len(base) * base.itemsize, base.device):
        distances = torch.cdist(queries[part], base, compute_mode="donot_use_mm_for_euclid_dist")
        nearest[part], indices[part] = distances.topk(count, largest=False)
    return nearest.square(), indices


def _by_whole_rows(asked: Tensor, rows: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Finds the least scores by scoring a chunk of queries against the whole base at a time."""
    # A narrow base multiplies faster when stored by columns; a wide one is slow to turn.
    worth_turning = rows.shape[1] <= _NARROW + 1 and len(asked) >= _TILE_QUERIES
    columns = rows.T.contiguous() if worth_turning else rows.T
    scores, indices = _empty_result(asked, count)
    buffer = rows.new_empty(0)
    # Each product reads the whole base, so it should serve many queries.
    for part in chunks(len(asked), len(rows) * rows.itemsize, rows.device, caches=7):
        torch.mm(asked[part], columns, out=buffer.resize_(part.stop - part.start, len(rows)))
        scores[part], indices[part] = _least_by_groups(buffer, count)
    return scores, indices


def _by_tiles(asked: Tensor, rows: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Finds the least scores tile by tile, so that the work stays in the CPU's cache.

    It keeps only each group's least score from a tile, and then rescores the best groups.
    """
    groups = rows.view(-1, _GROUP * rows.shape[1])
    scores, indices = _empty_result(asked, count)
    for first in range(0, len(asked), _TILE_QUERIES):
        part = slice(first, first + _TILE_QUERIES)
        columns = asked[part].T.contiguous()
        grouped = rows.new_empty(_TILE_ROWS // _GROUP, _GROUP, columns.shape[1])
        tile_scores, minima = grouped.flatten(0, 1), rows.new_empty(len(groups), columns.shape[1])
        for tile, of_tile in zip(rows.split(_TILE_ROWS), minima.split(len(grouped)), strict=True):
            torch.mm(tile, columns, out=tile_scores)
            torch.amin(grouped, 1, out=of_tile)
        beaten, best = least(minima.T.contiguous(), count)
        members = groups.index_select(0, best.flatten()).view(len(best), -1, rows.shape[1])
        values, places = least((asked[part, None] @ members.mT)[:, 0], count)
        # Rescoring rounds differently, and must not claim more than the other groups were held to.
        scores[part] = values.minimum(beaten.amax(1, keepdim=True))
        indices[part] = best.gather(1, places // _GROUP) * _GROUP + places % _GROUP
    return scores, indices


def least(scores: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Returns each row's `count` least values and their indices, in any order."""
    if scores.device.type != "cpu" or count < _GROUP:
        return scores.topk(count, largest=False, sorted=False)
    # For this many, NumPy's vectorised selection on one core beats torch's on several.
    places = torch.from_numpy(np.argpartition(scores.numpy(), count - 1)[:, :count])
    return scores.gather(1, places), places


def _least_by_groups(scores: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Works like `least`, but searches only the `count` groups with the least minima."""
    groups = scores.shape[1] // _GROUP
    if groups <= 2 * count:
        return least(scores, count)
    grouped = scores.view(len(scores), _GROUP, groups)
    _, best = least(grouped.amin(1), count)
    members = grouped.gather(2, best[:, None].expand(-1, _GROUP, -1))
    values, places = least(members.flatten(1), count)
    return values, places // count * groups + best.gather(1, places % count)


def _empty_result(queries: Tensor, count: int) -> tuple[Tensor, Tensor]:
    shape = (len(queries), count)
    return queries.new_empty(shape), queries.new_empty(shape, dtype=torch.long)

"""Brute-force searches. They propose candidates; `neighbors` ranks them and proves them right."""

import sys
from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
import torch
from torch import Tensor

from tsrep.errors import UsageError, unknown
from tsrep.geometry.tensors import chunks

SearchName: TypeAlias = Literal["auto", "faiss", "torch"]

# (queries, base, count) -> the `count` least squared distances of each query, and their rows,
# in any order.
Search: TypeAlias = Callable[[Tensor, Tensor, int], tuple[Tensor, Tensor]]

_GROUP = 32
_NARROW = 96
_FAISS_GPU_MAX_COUNT = 2048  # beyond this FAISS aborts the process
_FAISS_GPU_SCRATCH_BYTES = 2**29


def choose_search(name: SearchName, device: torch.device) -> Search:
    """`auto` is FAISS on a GPU. On a CPU it is torch, which wins the `backends` benchmark."""
    if name not in get_args(SearchName):
        raise unknown("search", name, get_args(SearchName))
    if name == "torch" or (name == "auto" and device.type != "cuda"):
        return torch_search
    faiss = _faiss()
    if faiss is not None and device.type == "cpu":
        return faiss_cpu_search
    if faiss is not None and device.type == "cuda" and faiss.get_num_gpus() > 0:
        return faiss_gpu_search
    if name == "auto":
        return torch_search
    extra = "faiss-gpu" if device.type == "cuda" else "faiss-cpu"
    raise UsageError(
        f"The FAISS search on {device.type} needs the {extra} extra, and does not run on macOS. "
        "The torch search finds the same neighbours."
    )


def torch_search(queries: Tensor, base: Tensor, count: int) -> tuple[Tensor, Tensor]:
    # One product gives |x|² − 2 q·x. Filler columns round the base up to whole groups.
    size, width = base.shape
    shape = (width + 1, size + -size % _GROUP)
    # A narrow base multiplies faster when stored by columns; a wide one is slow to turn.
    columns = base.new_zeros(shape) if width <= _NARROW else base.new_zeros(shape[::-1]).T
    columns[:-1, :size] = base.T
    columns[-1, :size] = torch.linalg.vector_norm(base, dim=1).square()
    columns[-1, size:] = torch.finfo(base.dtype).max
    rows = torch.cat([-2 * queries, queries.new_ones(len(queries), 1)], dim=1)

    scores, indices = _empty_result(queries, count)
    buffer = base.new_empty(0)
    # Each product reads the whole base, so it should serve many queries.
    for part in chunks(len(queries), columns[0].nbytes, base.device, caches=7):
        buffer.resize_(part.stop - part.start, columns.shape[1])
        scores[part], indices[part] = _least_by_groups(
            torch.mm(rows[part], columns, out=buffer), count
        )
    # A filler can only win where the scores overflowed, and then nothing is proved.
    return scores + queries.square().sum(1, keepdim=True), indices.clamp(max=size - 1)


def direct_search(queries: Tensor, base: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Distances from differences: slow, but free of cancellation."""
    nearest, indices = _empty_result(queries, count)
    for part in chunks(len(queries), len(base) * base.itemsize, base.device):
        distances = torch.cdist(queries[part], base, compute_mode="donot_use_mm_for_euclid_dist")
        nearest[part], indices[part] = distances.topk(count, largest=False)
    return nearest.square(), indices


def faiss_cpu_search(queries: Tensor, base: Tensor, count: int) -> tuple[Tensor, Tensor]:
    squared, indices = _faiss().knn(queries.numpy(), base.numpy(), count)
    return torch.from_numpy(squared), torch.from_numpy(indices)


def faiss_gpu_search(queries: Tensor, base: Tensor, count: int) -> tuple[Tensor, Tensor]:
    if count > _FAISS_GPU_MAX_COUNT:
        return torch_search(queries, base, count)
    resources = _faiss_gpu_resources()
    with torch.cuda.device(base.device):
        return _faiss().knn_gpu(resources, queries.contiguous(), base.contiguous(), count)


def least(scores: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Each row's `count` least values and their places, in any order."""
    if scores.device.type != "cpu" or count < _GROUP:
        return scores.topk(count, largest=False, sorted=False)
    # For this many, NumPy's vectorised selection on one core beats torch's on several.
    places = torch.from_numpy(np.argpartition(scores.numpy(), count - 1)[:, :count])
    return scores.gather(1, places), places


def _least_by_groups(scores: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The k least values lie in the k groups with the least minima."""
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


@cache
def _faiss() -> Any:
    """The FAISS module, or None where it cannot be used."""
    if sys.platform == "darwin":  # its OpenMP runtime crashes beside torch's
        return None
    try:
        return import_module("faiss")
    except (ImportError, RuntimeError):  # the GPU build raises the latter without NVIDIA's wheels
        return None


@cache
def _faiss_gpu_resources() -> Any:
    import_module("faiss.contrib.torch_utils")  # lets knn_gpu read CUDA tensors where they lie
    resources = _faiss().StandardGpuResources()
    resources.setTempMemory(_FAISS_GPU_SCRATCH_BYTES)
    return resources

"""Brute-force searches. They propose candidates; `neighbors` ranks them and proves them right."""

import sys
from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any, Literal, TypeAlias, get_args

import torch
from torch import Tensor

from tsrep.errors import UsageError, unknown
from tsrep.geometry.tensors import chunks

SearchName: TypeAlias = Literal["auto", "faiss", "torch"]

# (queries, base, count) -> the `count` least squared distances of each query, and their rows.
Search: TypeAlias = Callable[[Tensor, Tensor, int], tuple[Tensor, Tensor]]

_GROUP = 16
_FAISS_GPU_MAX_COUNT = 2048  # beyond this FAISS aborts the process
_FAISS_GPU_SCRATCH_BYTES = 2**29


def choose_search(name: SearchName, device: torch.device) -> Search:
    """`auto` is FAISS wherever it runs: it wins experiments/benchmarks/search.py."""
    if name not in get_args(SearchName):
        raise unknown("search", name, get_args(SearchName))
    if name == "torch":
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
    # One product gives |x|² − 2 q·x. Filler rows round the base up to whole groups.
    columns = base.new_zeros(len(base) + -len(base) % _GROUP, base.shape[1] + 1)
    columns[: len(base), :-1] = base
    columns[: len(base), -1] = base.square().sum(1)
    columns[len(base) :, -1] = torch.finfo(base.dtype).max
    rows = torch.cat([-2 * queries, queries.new_ones(len(queries), 1)], dim=1)

    scores, indices = _empty_result(queries, count)
    for part in chunks(len(queries), len(columns) * base.itemsize, base.device):
        scores[part], indices[part] = _smallest(rows[part] @ columns.T, count)
    # A filler row can only win where the scores overflowed, and then nothing is proved.
    return scores + queries.square().sum(1, keepdim=True), indices.clamp(max=len(base) - 1)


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


def _smallest(scores: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Row-wise top-k. The k least values lie in the k groups with the least minima."""
    groups = scores.shape[1] // _GROUP
    if groups <= 2 * count:
        return scores.topk(count, largest=False)
    minima = scores.view(len(scores), _GROUP, groups).amin(1)
    best_groups = minima.topk(count, largest=False, sorted=False).indices
    members = best_groups[:, :, None] + groups * torch.arange(_GROUP, device=scores.device)
    members = members.flatten(1)
    values, places = scores.gather(1, members).topk(count, largest=False)
    return values, members.gather(1, places)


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

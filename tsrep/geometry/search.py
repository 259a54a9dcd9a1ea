"""Chooses the search that proposes candidates: FAISS's or torch's."""

import sys
from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any, Literal, TypeAlias, get_args

import torch
from torch import Tensor

from tsrep.errors import UsageError, unknown
from tsrep.geometry.brute_force import torch_search
from tsrep.geometry.tensors import FAISS_ROOM_BYTES

SearchName: TypeAlias = Literal["auto", "faiss", "torch"]

# (queries, base, count) -> the `count` least squared distances of each query, and their rows,
# in any order.
Search: TypeAlias = Callable[[Tensor, Tensor, int], tuple[Tensor, Tensor]]

_FAISS_GPU_MAX_COUNT = 2048  # beyond this FAISS aborts the process


def choose_search(name: SearchName, device: torch.device) -> Search:
    """Returns the search function for a name and a device.

    `auto` is FAISS on a GPU. On a CPU it is torch, which wins the `backends` benchmark.
    """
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


def faiss_cpu_search(queries: Tensor, base: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Finds each query's `count` least squared distances and their rows, with FAISS on the CPU."""
    squared, indices = _faiss().knn(queries.numpy(), base.numpy(), count)
    return torch.from_numpy(squared), torch.from_numpy(indices)


def faiss_gpu_search(queries: Tensor, base: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Finds each query's `count` least squared distances and their rows, with FAISS on a GPU."""
    if count > _FAISS_GPU_MAX_COUNT:
        return torch_search(queries, base, count)
    resources = _faiss_gpu_resources()
    with torch.cuda.device(base.device):
        if torch.cuda.mem_get_info()[0] < FAISS_ROOM_BYTES:  # it cannot use what torch has cached
            torch.cuda.empty_cache()
        return _faiss().knn_gpu(resources, queries.contiguous(), base.contiguous(), count)


@cache
def _faiss() -> Any:
    """Returns the FAISS module, or None where it cannot be used."""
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
    resources.setTempMemory(FAISS_ROOM_BYTES // 2)
    return resources

"""Tensor helpers that give every estimator one input form, bounded memory and full precision."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

Points: TypeAlias = Tensor | NDArray[Any]

# A CPU is fastest within its cache, a GPU with few and large kernels.
_CPU_CHUNK_BYTES = 2**22
_GPU_CHUNK_BYTES = 2**31
_GPU_CHUNKS_IN_FREE_MEMORY = 8

FAISS_ROOM_BYTES = 2**30
"""GPU memory left for FAISS: half is its scratch memory, and it takes more if that runs out."""


def as_points(points: Points) -> Tensor:
    """Converts points to an (N, D) float32 or float64 tensor with the same values."""
    # Copying admits the read-only and reversed arrays that torch cannot share.
    tensor = points.detach() if isinstance(points, Tensor) else torch.from_numpy(np.array(points))
    if tensor.ndim != 2 or tensor.shape[1] == 0:
        raise ValueError(f"points must have the shape (N, D), not {tuple(tensor.shape)}.")
    if tensor.is_complex():
        raise ValueError("points must be real: put real and imaginary parts in separate columns.")
    if tensor.device.type == "mps":  # which has no float64
        tensor = tensor.cpu()
    if not tensor.is_floating_point():
        return tensor.double()
    return tensor if tensor.dtype == torch.float64 else tensor.float()


def chunks(rows: int, row_bytes: int, device: torch.device, caches: int = 1) -> Iterator[slice]:
    """Splits `rows` rows into slices that each keep the working memory bounded.

    `caches` enlarges a CPU's, for work that gains more from size than from the cache.
    """
    budget = caches * _CPU_CHUNK_BYTES
    if device.type == "cuda":
        budget = min(_GPU_CHUNK_BYTES, free_bytes(device) // _GPU_CHUNKS_IN_FREE_MEMORY)
    step = max(1, budget // max(1, row_bytes))
    return (slice(start, min(start + step, rows)) for start in range(0, rows, step))


def free_bytes(gpu: torch.device) -> int:
    """Returns the GPU's free memory, including torch's unused cache but not FAISS's share."""
    unused = torch.cuda.memory_reserved(gpu) - torch.cuda.memory_allocated(gpu)
    free = torch.cuda.mem_get_info(gpu)[0] + unused
    return max(free - FAISS_ROOM_BYTES, free // 4)


def random_subset(population: int, size: int, seed: int, device: torch.device) -> Tensor:
    """Draws up to `size` distinct indices, on the CPU so that every device gets the same."""
    generator = torch.Generator().manual_seed(seed)
    return torch.randperm(population, generator=generator, device="cpu")[:size].to(device)


def squared_distances(first: Tensor, second: Tensor) -> Tensor:
    """Returns the squared distances between all pairs of rows, by one matrix product.

    Centre the rows first, or rounding swamps the result.
    """
    lengths = torch.linalg.vector_norm(second, dim=1).square()
    squares = torch.addmm(lengths, first, second.T, alpha=-2)
    return squares.add_(torch.linalg.vector_norm(first, dim=1).square()[:, None]).clamp_(min=0)


@contextmanager
def full_precision() -> Iterator[None]:
    """Turns off autocast and TF32, whose rounding would read as extra dimensions."""
    backends: Any = torch.backends
    switches = [
        backends.cuda.matmul,
        backends.mkldnn.matmul,
        backends.mkldnn.conv,
        backends.cudnn.conv,
        backends.cudnn.rnn,
    ]
    saved = [switch.fp32_precision for switch in switches]
    # torch keeps an older switch too, and raises wherever it disagrees with the newer ones.
    try:
        older = torch.get_float32_matmul_precision()
    except RuntimeError:
        older = "highest"
    try:
        torch.set_float32_matmul_precision("highest")
        for switch in switches:
            switch.fp32_precision = "ieee"
        with torch.autocast("cpu", enabled=False), torch.autocast("cuda", enabled=False):
            yield
    finally:
        torch.set_float32_matmul_precision(older)
        for switch, precision in zip(switches, saved, strict=True):
            switch.fp32_precision = precision

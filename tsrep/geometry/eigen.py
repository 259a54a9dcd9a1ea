"""Many small symmetric eigenproblems at once."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch
from torch import Tensor

_LEAST_SHARED_VALUES = 2**14


def eigh(matrices: Tensor) -> tuple[Tensor, Tensor]:
    values, vectors = zip(*_shared_out(torch.linalg.eigh, matrices), strict=True)
    return torch.cat(values), torch.cat(vectors)


def eigvalsh(matrices: Tensor) -> Tensor:
    return torch.cat(_shared_out(torch.linalg.eigvalsh, matrices))


def _shared_out(solve: Callable[[Tensor], Any], matrices: Tensor) -> list[Any]:
    """On the CPU torch solves a batch one matrix after another, on a single core."""
    threads = torch.get_num_threads()
    if matrices.device.type != "cpu" or threads == 1 or matrices.numel() < _LEAST_SHARED_VALUES:
        return [solve(matrices)]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(solve, matrices.chunk(threads)))

"""Solves many small symmetric eigenproblems at once."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from tsrep.utils.threads import side_by_side

_LEAST_SHARED_VALUES = 2**14
# cuSOLVER fails from about 26,000 matrices, and its workspace is very large well before that.
_MOST_AT_ONCE = 4096


def eigh(matrices: Tensor) -> tuple[Tensor, Tensor]:
    """Returns the eigenvalues and eigenvectors of a batch of symmetric matrices."""
    values, vectors = zip(*_shared_out(torch.linalg.eigh, matrices), strict=True)
    return torch.cat(values), torch.cat(vectors)


def eigvalsh(matrices: Tensor) -> Tensor:
    """Returns the eigenvalues of symmetric matrices with any number of batch axes."""
    values = _shared_out(torch.linalg.eigvalsh, matrices.flatten(0, -3))
    return torch.cat(values).view(matrices.shape[:-1])


def _shared_out(solve: Callable[[Tensor], Any], matrices: Tensor) -> list[Any]:
    """Solves a batch in parts, on several threads: on a CPU torch would use only one core."""
    threads = torch.get_num_threads()
    if matrices.device.type != "cpu" or threads == 1 or matrices.numel() < _LEAST_SHARED_VALUES:
        return list(map(solve, matrices.split(_MOST_AT_ONCE)))
    return list(side_by_side([partial(solve, part) for part in matrices.chunk(threads)], threads))

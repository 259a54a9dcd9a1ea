"""Linear maps along the time axis of (batch, time, features), as fixed matrices."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeVar, cast

import torch
from torch import Tensor

# Up to this length a product with a (length, length) matrix beats FFTs and running sums.
MAX_MATRIX_LENGTH = 384

Maker = TypeVar("Maker", bound=Callable[..., Any])


def constant(make: Maker) -> Maker:
    """Caches a function that builds a tensor, and runs it outside inference mode.

    A tensor that is first built in validation is later used in training.
    """
    return cast(Maker, lru_cache(maxsize=32)(torch.inference_mode(False)(make)))


def along_time(matrix: Tensor, x: Tensor) -> Tensor:
    """Computes `matrix @ x` without the two copies of `x` that folding its batch would make."""
    return torch.bmm(matrix.expand(len(x), -1, -1), x)

"""Keeps the fixed matrices that map (batch, time, features) along time."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeVar, cast

import torch

# Up to this length a product with a (length, length) matrix beats FFTs and running sums.
MAX_MATRIX_LENGTH = 384

Maker = TypeVar("Maker", bound=Callable[..., Any])


def constant(make: Maker) -> Maker:
    """Caches a function that builds a tensor, and runs it outside inference mode.

    A tensor that is first built in validation is later used in training.
    """
    return cast(Maker, lru_cache(maxsize=32)(torch.inference_mode(False)(make)))

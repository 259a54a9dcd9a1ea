"""Wall-clock timing on either device."""

import time
from collections.abc import Callable
from typing import TypeVar

import torch

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")

Answer = TypeVar("Answer")


def timed(work: Callable[[], Answer], repeats: int = 3) -> tuple[float, Answer]:
    """The least seconds over the repeats, and the answer."""
    seconds = []
    for _ in range(repeats):
        started = _now()
        answer = work()
        seconds.append(_now() - started)
    return min(seconds), answer


def _now() -> float:
    if DEVICE.type == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter()

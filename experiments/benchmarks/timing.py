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


def typical(work: Callable[[], object]) -> float:
    """The mean seconds of at least three repeats and one second, after one to warm up.

    The least would hide the page faults that only some of the repeats pay for.
    """
    work()
    started, repeats = _now(), 0
    while repeats < 3 or _now() < started + 1:
        work()
        repeats += 1
    return (_now() - started) / repeats


def _now() -> float:
    if DEVICE.type == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter()

"""Runs independent pieces of torch work at the same time, each on its share of the cores."""

from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, wraps
from typing import Any, TypeVar

import torch
from threadpoolctl import ThreadpoolController

Result = TypeVar("Result")


def side_by_side(jobs: Sequence[Callable[[], Result]], most: int) -> Generator[Result, None, None]:
    """Yields the jobs' results in order, with at most `most` of them running at a time.

    Small products and eigenproblems gain little from a second core, but two such jobs gain it all.
    """
    threads = torch.get_num_threads()
    workers = min(most, threads, len(jobs))
    if workers < 2:
        yield from (job() for job in jobs)
        return
    pool = ThreadPoolExecutor(workers, initializer=_limit, initargs=(_openmp(), threads // workers))
    try:
        yield from pool.map(lambda job: job(), jobs)
    finally:
        pool.shutdown(cancel_futures=True)


def own_cache(method: Callable[[Any], Result]) -> Callable[[Any], Result]:
    """Keeps the result of a method without arguments on its instance.

    In Python 3.11 `cached_property` has one lock for all instances, so jobs would wait in turn.
    """
    key = f"{method.__name__}_result"

    @wraps(method)
    def cached(self: Any) -> Result:
        if key not in vars(self):
            vars(self)[key] = method(self)
        return vars(self)[key]

    return cached


def _limit(openmp: ThreadpoolController, threads: int) -> None:
    """Limits this thread alone. `torch.set_num_threads` would change the training's too."""
    torch.get_num_threads()  # a thread's first call sets its count, and would undo the limit
    openmp.limit(limits=threads)


@cache
def _openmp() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="openmp")

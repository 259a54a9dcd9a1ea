"""Keeps the C allocator from handing a step's memory back to the system."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # as in malloc.h
_MIB = 2**20

_outermost = Lock()


@contextmanager
def reusing_memory() -> Iterator[None]:
    """Lets glibc keep freed blocks for the next step, and releases them on exit.

    By default it returns large blocks at once, and faulting their pages in again can take a third
    of a training step. Afterwards its thresholds are those that it rises to by itself.
    """
    if platform.libc_ver()[0] != "glibc" or not _outermost.acquire(blocking=False):
        yield
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(_MMAP_THRESHOLD, 64 * _MIB)
    libc.mallopt(_TRIM_THRESHOLD, 1024 * _MIB)
    try:
        yield
    finally:
        libc.mallopt(_MMAP_THRESHOLD, 32 * _MIB)
        libc.mallopt(_TRIM_THRESHOLD, 64 * _MIB)
        libc.malloc_trim(0)
        _outermost.release()

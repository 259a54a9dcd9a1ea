"""Seeds and restores the random generators that a data set or a loader keeps for itself."""

import inspect
import random
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from itertools import islice
from types import FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import torch
from lightning import Trainer

GENERATORS = (np.random.Generator, np.random.RandomState, random.Random, torch.Generator)
_NOT_SEARCHED = (type, ModuleType, Trainer, random.SystemRandom, torch.Tensor, np.ndarray, str)
_DEPTH = 8
_MOST_ITEMS = 1000


@contextmanager
def seeded_generators(source: object, seed: int) -> Iterator[None]:
    """Seeds the random generators that `source` holds, and restores them on exit.

    It then gives the same windows every time, and training misses none of its own.
    """
    with ExitStack() as undo:
        for number, generator in enumerate(_generators_in(source)):
            own_seed = (seed + number) % 2**32
            if isinstance(generator, np.random.Generator):
                bits: Any = generator.bit_generator
                undo.callback(setattr, bits, "state", bits.state)
                bits.state = type(bits)(own_seed).state
            elif isinstance(generator, random.Random):
                undo.callback(generator.setstate, generator.getstate())
                generator.seed(own_seed)
            elif isinstance(generator, torch.Generator):
                undo.callback(generator.set_state, generator.get_state())
                generator.manual_seed(own_seed)
            else:
                undo.callback(generator.set_state, generator.get_state(legacy=False))
                generator.seed(own_seed)
        yield


def _generators_in(source: object) -> list[Any]:
    """Finds the random generators within an object, by a breadth-first search."""
    found, level = [], [source]
    seen: dict[int, object] = {}  # the objects are kept, or their ids could be given out again
    for _ in range(_DEPTH):
        fresh = {id(each): each for each in level if id(each) not in seen}
        seen |= fresh
        level = []
        for each in fresh.values():
            if isinstance(each, _NOT_SEARCHED):
                continue
            if isinstance(each, GENERATORS):
                found.append(each)
            else:
                level += _parts(each)
    return found


def _parts(value: object) -> list[object]:
    """Lists what an object holds, and what the code that gives its items refers to."""
    if isinstance(value, Mapping | list | tuple):
        return list(islice(value.values() if isinstance(value, Mapping) else value, _MOST_ITEMS))
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, MethodType):
        return [value.__self__, value.__func__]
    if isinstance(value, FunctionType):
        with suppress(ValueError):  # a variable of its closure is not yet set
            names = inspect.getclosurevars(value)
            return [*names.nonlocals.values(), *names.globals.values()]
        return []
    methods = (getattr(type(value), name, None) for name in ("__getitem__", "__call__"))
    own = [method for method in methods if isinstance(method, FunctionType)]
    return [*getattr(value, "__dict__", {}).values(), *own]

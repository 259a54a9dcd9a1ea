"""Serves training, validation and test examples, wherever they come from."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.utils.data import DataLoader

from tsrep.data.base import TaskData
from tsrep.data.cases.batches import Batch, Examples
from tsrep.data.sampling import Draw, EpochDraws
from tsrep.errors import UsageError


class ExampleData(TaskData):
    """A data module whose splits act like `Examples`, with any kind of batch."""

    train: Any
    val: Any
    test: Any

    def __init__(self, settings: Any, seed: int) -> None:
        super().__init__()
        self.settings, self.seed = settings, seed

    @property
    def validates(self) -> bool:
        return self.val is not None

    @property
    def tests(self) -> bool:
        return self.test is not None

    @property
    def batch_size(self) -> int:
        """The batch size that is set, or else a fiftieth of the examples, from 16 to 1,024."""
        return self.settings.batch_size or min(1024, max(16, self.train.size // 50))

    def drawn(self, draw: Draw) -> Batch:
        """Returns the training batch that the sampler has drawn."""
        return self.train.take(draw.cases)

    def set_sizes(self) -> list[int]:
        """Returns the number of training examples in each data set, the run's own first."""
        return [self.train.size]

    def share_among(self, devices: int, rank: int) -> None:
        """Shares only the training batches: every rank scores all examples, to the same means."""
        smallest = min(size // math.ceil(size / self.batch_size) for size in self.set_sizes())
        if devices > smallest:
            raise UsageError(f"A batch has too few series to share among {devices} devices.")
        self._devices, self._rank = devices, rank

    def train_dataloader(self) -> DataLoader[Any]:
        steps, least = self.settings.epoch_steps, self.settings.min_epoch_steps
        draws = EpochDraws(self.set_sizes(), self.batch_size, steps, self.seed, least)
        share = slice(self._rank, None, self._devices)
        return loader(lambda draw: self.drawn(draw).take(share), draws)

    def val_dataloader(self) -> DataLoader[Any]:
        return in_batches(self.val)

    def test_dataloader(self) -> DataLoader[Any]:
        return in_batches(self.test)

    def batches(self, split: str, order: NDArray[np.int64]) -> Iterable[Any]:
        return in_batches(getattr(self, split), order)

    def probe_batches(self, split: str = "train") -> Iterable[Any]:
        size = getattr(self, split).size
        return self.batches(split, np.random.default_rng(self.seed).permutation(size))

    def targets(self, batch: Any) -> Tensor:
        return batch.target


def loader(gather: Callable[[Any], Any], keys: EpochDraws | Sequence[Any]) -> DataLoader[Any]:
    """Returns a data loader that yields `gather(key)` for each of the keys."""
    # With a generator of its own, a loader leaves the global random state alone.
    return DataLoader(_Lookup(gather), None, sampler=keys, generator=torch.Generator())  # type: ignore[arg-type]


def in_batches(whole: Examples | None, order: Any = None) -> DataLoader[Any]:
    """Returns a data loader over the examples, in their own order or in this one."""
    if whole is None:
        return loader(list, [])
    order = np.arange(whole.size) if order is None else order
    return loader(whole.take, np.split(order, range(0, len(order), whole.scoring_size)[1:]))


class _Lookup:
    """A data set whose items a function makes on demand."""

    def __init__(self, gather: Callable[[Any], Any]) -> None:
        self._gather = gather

    def __getitem__(self, key: Any) -> Any:
        return self._gather(key)

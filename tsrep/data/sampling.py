"""Samplers whose order depends on the seed and the epoch alone."""

import math
import random
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch.utils.data import Sampler


def seed_all(seed: int) -> None:
    """Seeds Python, NumPy and torch, since a user's model may draw from any of them."""
    random.seed(seed)
    np.random.seed(seed)
    torch.manual_seed(seed)


def epoch_seed(seed: int, epoch: int) -> int:
    """Returns a seed for one epoch, derived from the run's seed."""
    return int(np.random.SeedSequence([seed, epoch + 1]).generate_state(1)[0])


class EpochShuffle(Sampler[int]):
    """Shuffles the indices anew in each epoch, in the same order on every rank.

    `share` picks this rank's part of that order.
    """

    def __init__(self, size: int, seed: int, share: slice) -> None:
        self.size, self.seed, self.share, self.epoch = size, seed, share, 0

    def set_epoch(self, epoch: int) -> None:
        """Sets the epoch that seeds the order. Lightning calls this before each one."""
        self.epoch = epoch

    def __len__(self) -> int:
        return len(range(self.size)[self.share])

    def __iter__(self) -> Iterator[int]:
        # A generator, so that the order is drawn at the first batch, after set_epoch.
        generator = np.random.default_rng(epoch_seed(self.seed, self.epoch))
        yield from generator.permutation(self.size)[self.share].tolist()


class Draw(NamedTuple):
    """The choice of one training batch: a data set, and the cases to take from it."""

    source: int
    cases: NDArray[np.int64]
    seed: int
    """The seed for whatever else is random in the batch."""


class EpochDraws(Sampler[Draw]):
    """Draws an epoch's batches from one or several data sets.

    Every other batch is the first set's, and the rest come from any of the others. Each set gives
    the batches that it would give alone, so that runs with different sources can be compared.
    """

    def __init__(
        self, sizes: Sequence[int], batch_size: int, steps: int | None, seed: int, least: int = 1
    ) -> None:
        self.sizes, self.batch_size, self.seed, self.epoch = sizes, batch_size, seed, 0
        self.steps = steps or max(least, self._batches_in(sizes[0])) * min(2, len(sizes))

    def set_epoch(self, epoch: int) -> None:
        """Sets the epoch that seeds the draws. Lightning calls this before each one."""
        self.epoch = epoch

    def __len__(self) -> int:
        return self.steps

    def __iter__(self) -> Iterator[Draw]:
        seed = epoch_seed(self.seed, self.epoch)
        own, *others = (self._passes(source, seed) for source in range(len(self.sizes)))
        chooser = np.random.default_rng([seed, len(self.sizes)])
        for step in range(self.epoch * self.steps, (self.epoch + 1) * self.steps):
            yield next(others[chooser.integers(len(others))] if others and step % 2 else own)

    def _passes(self, source: int, seed: int) -> Iterator[Draw]:
        """Yields batches of nearly equal size, since a small last one would upset batch norm."""
        size, generator = self.sizes[source], np.random.default_rng([seed, source])
        while True:
            for cases in np.array_split(generator.permutation(size), self._batches_in(size)):
                yield Draw(source, cases, int(generator.integers(2**63)))

    def _batches_in(self, size: int) -> int:
        return math.ceil(size / self.batch_size)

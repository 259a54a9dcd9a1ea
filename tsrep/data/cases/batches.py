"""Batches of cases, and the order in which an epoch draws them."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray
from torch import Tensor
from torch.utils.data import Sampler

from tsrep.data.sampling import epoch_seed


class Examples(Protocol):
    """A split's series or windows."""

    @property
    def size(self) -> int: ...

    @property
    def scoring_size(self) -> int:
        """Fixed, so that scores and measurements do not depend on the training batch size."""

    @property
    def target(self) -> Tensor | None: ...

    def take(self, cases: Any) -> "Batch": ...

    def split(self) -> Iterator["Batch"]: ...


class Batch(NamedTuple):
    """Any number of cases. The first three fields are those of `Padded`."""

    values: Tensor
    real: Tensor
    known: Tensor
    target: Tensor | None = None
    """A class, or (case, output) of standardised values."""
    scale: Tensor | None = None
    """Of each value in `target`, in the file's units."""
    hidden: Tensor | None = None
    """As `values`, True where pretraining hides one."""
    source: int = 0
    """0 for the run's own set, and from 1 for its sources."""
    start: Tensor | None = None
    """Each one's first row, if they are windows of a longer series."""

    @property
    def size(self) -> int:
        return len(self.values)

    @property
    def scoring_size(self) -> int:
        return 64

    def take(self, cases: Any) -> "Batch":
        return Batch(*(each[cases] if isinstance(each, Tensor) else each for each in self))  # type: ignore[arg-type]

    def split(self) -> Iterator["Batch"]:
        for start in range(0, self.size, self.scoring_size):
            yield self.take(slice(start, start + self.scoring_size))


class Draw(NamedTuple):
    source: int
    cases: NDArray[np.int64]
    seed: int
    """For whatever else is random in the batch."""


class EpochDraws(Sampler[Draw]):
    """Each batch holds one set: the first with probability ½, or else any other."""

    def __init__(
        self, sizes: Sequence[int], batch_size: int, steps: int | None, seed: int, least: int = 1
    ) -> None:
        self.sizes, self.batch_size, self.seed, self.epoch = sizes, batch_size, seed, 0
        self.steps = steps or max(least, self._batches_in(sizes[0]) * min(2, len(sizes)))

    def set_epoch(self, epoch: int) -> None:
        """Lightning calls this before each epoch."""
        self.epoch = epoch

    def __len__(self) -> int:
        return self.steps

    def __iter__(self) -> Iterator[Draw]:
        random = np.random.default_rng(epoch_seed(self.seed, self.epoch))
        streams = [self._passes(size, random) for size in self.sizes]
        for _ in range(self.steps):
            other = len(streams) > 1 and random.random() < 0.5
            source = int(random.integers(1, len(streams))) if other else 0
            yield Draw(source, next(streams[source]), int(random.integers(2**63)))

    def _passes(self, size: int, random: np.random.Generator) -> Iterator[NDArray[np.int64]]:
        """Batches of nearly one size, since a small last one would upset batch norm."""
        while True:
            yield from np.array_split(random.permutation(size), self._batches_in(size))

    def _batches_in(self, size: int) -> int:
        return -(-size // self.batch_size)

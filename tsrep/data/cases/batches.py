"""Batches of cases, and what a split must offer to give them."""

from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol

from torch import Tensor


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

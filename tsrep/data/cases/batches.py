"""Batches of cases, and what a split must offer to give them."""

from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol

from torch import Tensor


class Examples(Protocol):
    """The interface of one split's series or windows."""

    @property
    def size(self) -> int:
        """The number of examples."""

    @property
    def scoring_size(self) -> int:
        """The batch size for scores and measurements, which must not depend on the training's."""

    @property
    def target(self) -> Tensor | None:
        """Every example's target, or None if there are none."""

    def take(self, cases: Any) -> "Batch":
        """Returns the examples at these indices as one batch."""

    def split(self) -> Iterator["Batch"]:
        """Yields all examples in order, in batches of `scoring_size`."""


class Batch(NamedTuple):
    """Any number of cases, scaled and padded to one length."""

    values: Tensor
    """(case, step, channel). Missing values are interpolated, and padding is 0."""
    real: Tensor
    """(case, step), False for padding."""
    known: Tensor
    """Shaped like `values`, and False for padding and for missing values."""
    target: Tensor | None = None
    """Each case's class number, or (case, output) of standardised values."""
    scale: Tensor | None = None
    """The factor that brings each value in `target` to the file's units."""
    hidden: Tensor | None = None
    """Shaped like `values`, and True where pretraining hides a value."""
    source: int = 0
    """0 for the run's own set, and from 1 for its sources."""
    start: Tensor | None = None
    """Each case's first row, if the cases are windows of a longer series."""

    @property
    def size(self) -> int:
        """The number of cases."""
        return len(self.values)

    @property
    def scoring_size(self) -> int:
        """The fixed batch size for scores and measurements."""
        return 64

    def take(self, cases: Any) -> "Batch":
        """Returns the batch with this index applied to each of its tensors."""
        return Batch(*(each[cases] if isinstance(each, Tensor) else each for each in self))  # type: ignore[arg-type]

    def split(self) -> Iterator["Batch"]:
        """Yields all cases in order, in batches of `scoring_size`."""
        for start in range(0, self.size, self.scoring_size):
            yield self.take(slice(start, start + self.scoring_size))

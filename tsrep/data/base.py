"""The base class of every task's data module."""

from collections.abc import Iterable
from typing import Any

from lightning import LightningDataModule

from tsrep.utils.plain import to_plain


class TaskData(LightningDataModule):
    """A data module that also describes its data, and gives batches to measure on."""

    metadata: Any
    """A dataclass of what the model needs to know of the data, such as its columns and scale."""

    def __init__(self) -> None:
        super().__init__()
        self.notes: list[str] = []
        """What the user should know of how the data was read."""
        self.provenance: dict[str, Any] = {}
        """Entries for summary.json."""
        self._devices, self._rank = 1, 0

    @property
    def facts(self) -> dict[str, Any]:
        """The metadata as plain values: what a task is built from, and a checkpoint keeps."""
        return to_plain(self.metadata)

    @property
    def validates(self) -> bool:
        """Whether there is a validation split."""
        raise NotImplementedError

    @property
    def tests(self) -> bool:
        """Whether there is a test split."""
        raise NotImplementedError

    def share_among(self, devices: int, rank: int) -> None:
        """Makes the loaders give only this rank's share of each batch, with no change in scores."""
        raise NotImplementedError

    def probe_batches(self) -> Iterable[Any]:
        """Returns the training data to measure on, in one seeded order."""
        raise NotImplementedError

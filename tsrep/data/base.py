"""The base class of every task's data module."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from lightning import LightningDataModule
from numpy.typing import NDArray
from torch import Tensor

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

    def index(self, split: str) -> pd.DataFrame:
        """Returns a row for each window of "train", "val" or "test", which says what it is."""
        raise NotImplementedError

    def batches(self, split: str, order: NDArray[np.int64]) -> Iterable[Any]:
        """Returns these rows of a split's `index` as batches, whose size is fixed."""
        raise NotImplementedError

    def probe_batches(self, split: str = "train") -> Iterable[Any]:
        """Returns a split's windows to measure on, in one seeded order."""
        raise NotImplementedError

    def token_times(
        self, split: str, windows: NDArray[np.int64], moments: NDArray[np.int64]
    ) -> NDArray[Any] | None:
        """Returns the times of tokens, from their rows of `index` and a task's `moments`.

        It returns None if the data has no times.
        """
        return None

    def targets(self, batch: Any) -> Tensor:
        """Returns what a probe predicts for each window."""
        raise NotImplementedError

    def probing(self, split: str) -> dict[str, Any]:
        """Returns the `targets` and `validation` with which `tsrep.measure` probes this split.

        The network has learned the training targets, so a probe on those is scored on validation
        windows, and there is none without them.
        """
        if split != "train":
            return {"targets": self.targets}
        if not self.validates:
            return {}
        return {"targets": self.targets, "validation": self.probe_batches("val")}

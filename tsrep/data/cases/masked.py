"""The data module for masked pretraining, on one set or several."""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader

from tsrep.data.cases.archive import find_listed, find_set
from tsrep.data.cases.batches import Batch
from tsrep.data.cases.cases import Cases, in_order
from tsrep.data.cases.masks import draw_masks
from tsrep.data.cases.module import CaseData, inputs
from tsrep.data.cases.scaler import SeriesScaler
from tsrep.data.cases.settings import CaseConfig, PretrainingDataConfig
from tsrep.data.examples import in_batches
from tsrep.data.notes import names
from tsrep.data.sampling import Draw
from tsrep.data.splits import PARTS
from tsrep.errors import UsageError
from tsrep.utils.digests import digest


class PretrainingData(CaseData):
    """Serves series with a mask of the values to hide.

    Training masks are drawn anew for each batch. Those for scoring depend on the seed alone.
    """

    settings_class = PretrainingDataConfig

    @classmethod
    def load(cls, settings: CaseConfig, seed: int) -> Self:
        assert isinstance(settings, PretrainingDataConfig)
        data = super().load(settings, seed)
        if sets := [find_listed(each, settings.root) for each in settings.sources]:
            checksums = [each.checksum(test=False) for each in sets]
            own = find_set(settings)
            if own.checksum(test=False) in checksums or own.name in (each.name for each in sets):
                raise UsageError("data.sources includes the target, validation series and all.")
            data.add_sources([each.train() for each in sets])
            checksums.append(data.provenance["data/sha256"])
            data.provenance["data/sha256"] = digest("".join(checksums))
            data.notes.append(f"Sources: {names([each.name for each in sets])}.")
        return data

    def learn(self, fitted: Cases, whole: Cases) -> None:
        self._sources: list[Batch] = []
        labels = in_order(whole.labels or [])
        self._classes = {label: n for n, label in enumerate(labels)} if whole.has_classes else None

    def probing(self, split: str) -> dict[str, Any]:
        """Pretraining never sees the labels, so a probe is cross-validated on any split's own."""
        return {} if getattr(self, split).target is None else {"targets": self.targets}

    def add_sources(self, sources: Sequence[Cases]) -> None:
        """Adds further sets to train on, each standardised on its own."""
        for cases in sources:
            scaler = SeriesScaler.fitted(cases.series, self.settings.max_length)
            self._sources.append(inputs(cases, scaler))
            self.metadata.source_channels.append(cases.channels)

    def prepared(self, cases: Cases, part: str) -> Batch:
        batch = super().prepared(cases, part)._replace(target=self._labels(cases))
        return self._masked_for_scoring(batch, part)

    def drawn(self, draw: Draw) -> Batch:
        random = np.random.default_rng(draw.seed)
        batch = [self.train, *self._sources][draw.source].take(draw.cases)
        cropped = _cropped(batch, self.scaler.steps, random)
        return self._masked(cropped, random)._replace(source=draw.source)

    def val_dataloader(self) -> DataLoader[Any]:
        if self.val is None or self.val.size >= self.settings.min_validation_masks:
            return super().val_dataloader()
        copies = math.ceil(self.settings.min_validation_masks / self.val.size)
        repeated = self.val.take(np.tile(np.arange(self.val.size), copies))
        return in_batches(self._masked_for_scoring(repeated, "validation"))

    def set_sizes(self) -> list[int]:
        return [each.size for each in (self.train, *self._sources)]

    def _labels(self, cases: Cases) -> Tensor | None:
        """Returns (case, 1): the classes or values that only probes read."""
        if not cases.labels:
            return None
        if self._classes is not None:
            return torch.tensor([[self._classes.get(label, -1)] for label in cases.labels])
        return None if cases.kind == "classes" else torch.tensor([[float(x)] for x in cases.labels])

    def _masked_for_scoring(self, batch: Batch, part: str) -> Batch:
        random = np.random.default_rng([self.seed, 1 + PARTS.index(part)])
        while True:  # a tiny set may draw a mask that leaves nothing to score
            masked = self._masked(batch, random)
            if masked.hidden is not None and masked.hidden.any():
                return masked

    def _masked(self, batch: Batch, random: np.random.Generator) -> Batch:
        hidden = torch.from_numpy(draw_masks(batch.values.shape, self.settings.mask, random))
        return batch._replace(hidden=hidden & batch.known)


def _cropped(batch: Batch, steps: int, random: np.random.Generator) -> Batch:
    """Cuts each series that is longer than `steps` to a random window of that length."""
    if batch.values.shape[1] <= steps:
        return batch
    starts = random.integers((batch.real.sum(1).numpy() - steps).clip(0) + 1)
    return batch.take((np.arange(len(starts))[:, None], starts[:, None] + np.arange(steps)))

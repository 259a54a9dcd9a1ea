"""A classifier's training data in the fixed batches that parametric t-SNE learns from."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from torch.utils.data import DataLoader

from tsrep.data.examples import ExampleData, loader
from tsrep.data.labelled import load_labelled
from tsrep.errors import UsageError
from tsrep.tasks.maps.config import MapDataConfig


class MapData(ExampleData):
    """Serves fixed batches: the series are shuffled once, and the remainder is dropped.

    A batch comes with its number, by which the task caches its joint probabilities P.
    """

    def __init__(self, settings: MapDataConfig, seed: int) -> None:
        super().__init__(settings, seed)
        whole = load_labelled(settings, settings.split_seed)
        self.train, self.val, self.test = whole.train, None, None
        self._index = whole.index
        order = np.random.default_rng(seed).permutation(whole.train.size)[: settings.points]
        size = min(settings.batch_size or len(order), len(order))
        self._fixed = order[: len(order) - len(order) % size].reshape(-1, size)
        self.metadata, self.provenance = replace(whole.metadata, batch_size=size), whole.provenance
        self.notes = [f"The map learns from {self._fixed.size:,} series, in batches of {size:,}."]

    def index(self, split: str) -> pd.DataFrame:
        return self._index(split)

    def share_among(self, devices: int, rank: int) -> None:
        if devices > 1:
            raise UsageError("A map trains on one device, since its loss joins a whole batch.")

    def train_dataloader(self) -> DataLoader[Any]:
        passes = math.ceil(self.settings.min_epoch_steps / len(self._fixed))
        numbers = list(range(len(self._fixed))) * passes
        return loader(lambda number: (self.train.take(self._fixed[number]), number), numbers)

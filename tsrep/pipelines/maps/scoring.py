"""Scores maps on the test series, and draws the sample of them that is shown."""

import math
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.decomposition import PCA
from sklearn.neighbors import KNeighborsClassifier
from torch import Tensor

from tsrep.data.cases.batches import Batch
from tsrep.data.examples import ExampleData
from tsrep.pipelines.maps.trustworthiness import trustworthiness
from tsrep.tasks.encoder import EncoderTask

Placing: TypeAlias = Callable[[Batch], Tensor]

_BLOCK, _NEIGHBOURS, _SHOWN = 10_000, 12, 7_500


class MapScoring:
    """Scores maps against the features that the classifier had before any fine-tuning."""

    def __init__(self, classifier: EncoderTask, data: ExampleData, seed: int) -> None:
        assert data.test is not None
        self._classifier, self._train, self._test = classifier, data.train, data.test
        self._seed, order = seed, np.random.default_rng(seed).permutation(data.test.size)
        self.blocks = np.array_split(order, math.ceil(len(order) / _BLOCK))
        self._shown = order[:_SHOWN]

    def pca(self, dimensions: int, points: int | None) -> Placing:
        """Returns a PCA baseline, fitted on as many training series as the maps are."""
        sample = np.random.default_rng(self._seed).permutation(self._train.size)[:points]
        features = self._classifier.in_batches(self._classifier.features, self._train.take(sample))
        pca = PCA(dimensions, random_state=self._seed).fit(features.double())
        return lambda batch: torch.from_numpy(pca.transform(self._classifier.features(batch).cpu()))

    def features(self, block: NDArray[np.int64]) -> Tensor:
        """Returns the classifier's features of the test series with these indices."""
        return self._classifier.in_batches(self._classifier.features, self._test.take(block))

    def scores(self, maps: Mapping[str, Placing]) -> tuple[dict[str, float], dict[str, Any]]:
        """Returns the maps' scores for summary.json, and the arrays for their figure."""
        apply, scores = self._classifier.in_batches, {}
        placed = {name: apply(placing, self._test) for name, placing in maps.items()}
        trust = dict.fromkeys(maps, 0.0)
        for block in self.blocks:
            features, k = self.features(block), min(_NEIGHBOURS, (len(block) - 1) // 2)
            for name, points in placed.items():
                trust[name] += trustworthiness(features, points[block], k) / len(self.blocks)
        for name, placing in maps.items():
            voters = KNeighborsClassifier(3).fit(apply(placing, self._train), self._train.target)
            scores[f"{name}/trustworthiness"] = trust[name]
            scores[f"{name}/knn_accuracy"] = float(voters.score(placed[name], self._test.target))
        figure_data = {
            f"maps/{name}": points[self._shown].numpy() for name, points in placed.items()
        }
        return scores, figure_data | {
            "maps/labels": np.asarray(self._test.target)[self._shown],
            "maps/classes": self._classifier.metadata.classes,
        }

"""The LightningModule that classifies whole series."""

from functools import partial
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torchmetrics.functional.classification import multiclass_confusion_matrix

from tsrep.data.cases.batches import Batch
from tsrep.data.examples import ExampleData
from tsrep.data.labelled import inputs_to_predict, load_labelled
from tsrep.tasks.base import Prediction, Query
from tsrep.tasks.baselines import Difference
from tsrep.tasks.metrics import ClassScores, with_baseline
from tsrep.tasks.supervised import SupervisedTask


class ClassifyTask(SupervisedTask):
    """Trains an encoder and a linear head to classify series, by cross-entropy.

    The baseline gives each class its share of the training series, so it predicts the commonest.
    """

    # A few validation series give accuracy too few values to choose a checkpoint by.
    monitor = "val/loss"
    outputs = ("labels",)
    load_data = staticmethod(load_labelled)

    weights: Tensor

    def __init__(
        self,
        *arguments: Any,
        class_weights: bool = False,
        label_smoothing: float = 0.0,
        **settings: Any,
    ) -> None:
        super().__init__(
            *arguments, class_weights=class_weights, label_smoothing=label_smoothing, **settings
        )
        self._loss = partial(F.cross_entropy, reduction="none", label_smoothing=label_smoothing)
        counts = torch.tensor(self.metadata.counts, dtype=torch.float32)
        weights = counts.mean() / counts if class_weights else torch.ones_like(counts)
        self.register_buffer("weights", weights, persistent=False)

    @property
    def classes(self) -> list[str]:
        """The names of the classes, in the order of the head's outputs."""
        return self.metadata.classes

    def head_size(self) -> int:
        return len(self.classes)

    def training_loss(self, batch: Batch) -> Tensor:
        assert batch.target is not None
        loss = self._loss(self(batch), batch.target, self.weights).mean()
        self.log_loss(loss, len(batch.target))
        return loss

    def on_validation_epoch_start(self) -> None:
        self._scores = ClassScores(self.weights)

    def validation_step(self, batch: Batch) -> None:
        assert batch.target is not None
        self._scores.add(self(batch), batch.target)

    def on_test_epoch_start(self) -> None:
        book = self.metadata.book
        self._scores, self._baseline = ClassScores(self.weights), ClassScores(self.weights)
        self._difference = Difference((self.scaler.steps, book.horizon) if book else None)

    def test_step(self, batch: Batch) -> None:
        assert batch.target is not None
        logits = self(batch)
        counts = torch.tensor(self.metadata.counts, dtype=torch.float64, device=self.device)
        naive = counts.log().expand_as(logits)
        self._scores.add(logits, batch.target)
        self._baseline.add(naive, batch.target)
        hits, naive_hits = ((x.argmax(1) == batch.target).double() for x in (logits, naive))
        self._difference.add(hits - naive_hits, batch.start)

    def on_validation_epoch_end(self) -> None:
        self.log_scores("val", self._scores.scores(), "loss", "accuracy", "f1")

    def on_test_epoch_end(self) -> None:
        scores = with_baseline(self._scores, self._baseline)
        self.log_scores("test", scores | self._difference.scores())

    def predict(self, query: Query) -> Prediction:
        given = inputs_to_predict(query.data, self.metadata, is_new=query.is_new)
        chances = self.in_batches(self, given.examples).double().softmax(1).numpy()
        columns = {"prediction": np.array(self.classes)[chances.argmax(1)]}
        columns |= {f"p({name})": each for name, each in zip(self.classes, chances.T, strict=True)}
        return Prediction(given.table(columns), given.notes)

    def figure_data(self, data: ExampleData) -> dict[str, Any]:
        if data.test is None or data.test.target is None:
            return {}
        predicted = self.in_batches(self, data.test).argmax(1)
        counts = multiclass_confusion_matrix(predicted, data.test.target, len(self.classes)).numpy()
        return {"confusion/counts": counts, "confusion/classes": self.classes}

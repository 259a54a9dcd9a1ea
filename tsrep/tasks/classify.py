"""Telling a series' class."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torchmetrics import MeanMetric
from torchmetrics.classification import MulticlassStatScores
from torchmetrics.functional.classification import multiclass_confusion_matrix

from tsrep.data.cases.batches import Batch
from tsrep.data.cases.classes import ClassificationData
from tsrep.data.cases.module import cut_note, inputs
from tsrep.data.cases.settings import CaseConfig
from tsrep.tasks.base import Prediction
from tsrep.tasks.cases import numbered
from tsrep.tasks.supervised import SupervisedTask


class ClassifyTask(SupervisedTask):
    # A few validation series give accuracy too few values to choose a checkpoint by.
    monitor = "val/loss"
    outputs = ("labels",)

    @staticmethod
    def load_data(settings: CaseConfig, seed: int) -> ClassificationData:
        return ClassificationData.load(settings, seed)

    @property
    def classes(self) -> list[str]:
        return self.hparams["data"]["classes"]

    def head_size(self) -> int:
        return len(self.classes)

    def training_step(self, batch: Batch) -> Tensor:
        assert batch.target is not None
        loss = F.cross_entropy(self(batch), batch.target)
        self.log_loss(loss, len(batch.target))
        return loss

    def on_validation_epoch_start(self) -> None:
        self._scores = ClassScores(len(self.classes), self.device)

    def validation_step(self, batch: Batch) -> None:
        assert batch.target is not None
        self._scores.add(self(batch), batch.target)

    on_test_epoch_start, test_step = on_validation_epoch_start, validation_step

    def on_validation_epoch_end(self) -> None:
        self.log_scores("val", self._scores.scores())

    def on_test_epoch_end(self) -> None:
        self.log_scores("test", self._scores.scores())

    def predict(self, settings: CaseConfig, output: str = "labels") -> Prediction:
        cases = self.cases_to_predict(settings)
        chances = self.in_batches(self, inputs(cases, self.frame)).double().softmax(1).numpy()
        columns = {"prediction": np.array(self.classes)[chances.argmax(1)]}
        columns |= {f"p({name})": each for name, each in zip(self.classes, chances.T, strict=True)}
        notes = [*cases.notes, *cut_note(cases, self.frame, "of these")]
        return Prediction(numbered(cases, columns), notes)

    def exhibits(self, data: ClassificationData) -> dict[str, Any]:
        if data.test is None or data.test.target is None:
            return {}
        predicted = self.in_batches(self, data.test).argmax(1)
        counts = multiclass_confusion_matrix(predicted, data.test.target, len(self.classes)).numpy()
        return {"confusion/counts": counts, "confusion/classes": self.classes}


class ClassScores:
    def __init__(self, classes: int, device: torch.device) -> None:
        self._counts = MulticlassStatScores(classes, average=None, validate_args=False).to(device)
        self._loss = MeanMetric(nan_strategy="disable").to(device).set_dtype(torch.float64)

    def add(self, logits: Tensor, target: Tensor) -> None:
        self._counts.update(logits.argmax(1), target)
        self._loss.update(F.cross_entropy(logits.double(), target, reduction="none"))

    def scores(self) -> dict[str, float]:
        hits, _, _, _, support = self._counts.compute().double().T
        return {"accuracy": float(hits.sum() / support.sum()), "loss": float(self._loss.compute())}

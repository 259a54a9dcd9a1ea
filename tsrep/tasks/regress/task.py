"""Predicting a quantity from a series."""

from functools import cached_property
from typing import Any

import torch.nn.functional as F
from torch import Tensor

from tsrep.data.cases.batches import Batch
from tsrep.data.cases.metadata import LabelScale
from tsrep.data.cases.module import cases_to_predict, cut_note, numbered
from tsrep.data.cases.values import RegressionData, regression_inputs
from tsrep.models.layers.pooling import last_step
from tsrep.tasks.base import Prediction, Query
from tsrep.tasks.baselines import Difference
from tsrep.tasks.metrics import Errors, with_baseline
from tsrep.tasks.naive import step_size
from tsrep.tasks.supervised import SupervisedTask

# Slows the correction of the last step, which overfits at a rate that suits a label.
_CAUTION = 0.1
# The best of a hundred epochs is often one standard error ahead by chance.
_DOUBTED_ERRORS = 2


class RegressTask(SupervisedTask):
    """Trains an encoder and a linear head to predict each series' label or last step.

    The baseline predicts the training labels' mean, or repeats the step before the last. With
    `from_baseline`, the head starts at 0 and learns what the baseline misses.
    """

    monitor = "val/mse"
    outputs = ("values",)
    load_data = staticmethod(RegressionData.load)

    def __init__(self, *arguments: Any, from_baseline: bool = False, **settings: Any) -> None:
        super().__init__(*arguments, from_baseline=from_baseline, **settings)
        if self._corrects_last:  # on a few series, a large correction may gain by chance
            self.monitor = "val/mse_bound"
        if from_baseline:
            self.head.weight.data.zero_(), self.head.bias.data.zero_()

    @property
    def _corrects_last(self) -> bool:
        return self.hparams["from_baseline"] and not self.predicts_label

    @cached_property
    def _reads_last(self) -> bool:
        """Whether the head reads the last step alone. One on every step would fit the noise."""
        return self._corrects_last and self.encoding_shape()[:-1] == (self.scaler.steps,)

    def feature_count(self) -> int:
        return self.encoding_shape()[-1] if self._reads_last else super().feature_count()

    def features(self, batch: Batch) -> Tensor:
        if not self._reads_last:
            return super().features(batch)
        return last_step(self.forward_network(self.network, batch), batch.real)

    def forward(self, batch: Batch) -> Tensor:
        if not self._corrects_last:
            return super().forward(batch)
        change = _CAUTION * super().forward(batch) * step_size(batch.values, batch.real)
        return last_step(batch.values, batch.real) + change

    @property
    def predicts_label(self) -> bool:
        """Whether the target is the label, and not the last step."""
        return self.metadata.label is not None

    def may_keep_start(self, is_pretrained: bool) -> bool:
        return self.hparams["from_baseline"]

    def head_size(self) -> int:
        return 1 if self.predicts_label else len(self.scaler.mean)

    def training_loss(self, batch: Batch) -> Tensor:
        assert batch.target is not None
        prediction, known = self(batch), ~batch.target.isnan()
        target = batch.target.where(known, prediction.detach())
        loss = F.mse_loss(prediction, target, reduction="sum") / known.sum()
        self.log_loss(loss, len(known))
        return loss

    def on_validation_epoch_start(self) -> None:
        self._errors, self._baseline = Errors(self.device), Errors(self.device)
        self._difference = Difference()

    def validation_step(self, batch: Batch) -> None:
        assert batch.target is not None
        prediction, last = self(batch), last_step(batch.values, batch.real)
        naive = last.new_zeros(len(last), 1) if self.predicts_label else last
        _score(self._errors, prediction, batch)
        _score(self._baseline, naive, batch)
        self._difference.add_squared(prediction, naive, batch.target)

    def on_test_epoch_start(self) -> None:
        self.on_validation_epoch_start()

    def test_step(self, batch: Batch) -> None:
        self.validation_step(batch)

    def on_validation_epoch_end(self) -> None:
        scores = self._errors.scores()
        self.log_scores("val", scores, "mse", "mae")
        if self._corrects_last:
            # With too few series for a standard error, no gain counts.
            gain = abs(self._baseline.scores()["mse"] - scores["mse"])
            doubt = self._difference.scores().get("difference_se", gain)
            self.log_scores("val", {"mse_bound": scores["mse"] + _DOUBTED_ERRORS * doubt})

    def on_test_epoch_end(self) -> None:
        scores = with_baseline(self._errors, self._baseline)
        self.log_scores("test", scores | self._difference.scores())

    def predict(self, query: Query) -> Prediction:
        cases = cases_to_predict(query.data, self.metadata, is_new=query.is_new)
        batch, shift, scale = regression_inputs(cases, self.metadata)
        values = self.in_batches(self, batch).double().numpy() * scale + shift
        if self.predicts_label:
            notes = [*cases.notes, *cut_note(cases, self.scaler, "of these")]
            return Prediction(numbered(cases, {"prediction": values[:, 0]}), notes)
        assert batch.target is not None
        truth = batch.target.double().numpy() * scale + shift
        columns = {
            name if values.shape[1] == 1 else f"{name}_{number}": column
            for name, table in (("prediction", values), ("last_step", truth))
            for number, column in enumerate(table.T, start=1)
        }
        return Prediction(numbered(cases, columns), list(cases.notes))

    def figure_data(self, data: RegressionData) -> dict[str, Any]:
        if data.test is None or data.test.target is None:
            return {}
        label = self.metadata.label or LabelScale(0, 1)
        truth = data.test.target * label.std + label.mean
        prediction = self.in_batches(self, data.test) * label.std + label.mean
        return {
            "fit/of_label": self.predicts_label,
            "fit/truth": truth.flatten().numpy(),
            "fit/prediction": prediction.flatten().numpy(),
        }


def _score(errors: Errors, prediction: Tensor, batch: Batch) -> None:
    assert batch.target is not None
    assert batch.scale is not None
    errors.add(prediction, batch.target, batch.scale)

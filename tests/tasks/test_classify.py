import numpy as np
import pytest
import torch
from sklearn.metrics import log_loss, precision_recall_fscore_support
from sklearn.utils.class_weight import compute_sample_weight

from tests.cases import noise
from tsrep.data.cases.cases import Cases
from tsrep.data.cases.classes import ClassificationData
from tsrep.data.cases.settings import CaseConfig
from tsrep.tasks.classify.task import ClassifyTask
from tsrep.tasks.metrics import ClassScores


def test_macro_scores_are_scikit_learns_when_classes_are_absent():
    truth, predicted = torch.tensor([[0, 0, 0, 1, 1, 2], [0, 0, 3, 0, 1, 1]])
    scores = ClassScores(torch.ones(5))
    for part in (slice(0, 4), slice(4, 6)):
        scores.add(torch.eye(5)[predicted[part]], truth[part])
    expected = precision_recall_fscore_support(truth, predicted, average="macro", zero_division=0)
    assert list(scores.scores().values())[:4] == pytest.approx([0.5, *expected[:3]])


def test_class_weights_balance_the_training_labels():
    labels = np.repeat([0, 1, 2], [14, 4, 2])
    train, test = Cases.from_arrays(noise().series, labels), noise(classes=3)
    data = ClassificationData(train, test, CaseConfig(validation=0))
    task = ClassifyTask({"name": "cnn"}, data.facts, {}, class_weights=True)
    task.log = lambda *_, **__: None
    chances = task(data.train).detach().double().softmax(1)
    expected = log_loss(labels, chances, sample_weight=compute_sample_weight("balanced", labels))
    assert task.training_step(data.train).item() == pytest.approx(expected, rel=1e-5)

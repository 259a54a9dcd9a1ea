from collections import Counter
from itertools import groupby

import numpy as np
import pytest
import torch

from tests.cases import noise
from tsrep.data.cases.cases import Cases
from tsrep.data.cases.classes import ClassificationData
from tsrep.data.cases.holdout import hold_out
from tsrep.data.cases.masked import PretrainingData
from tsrep.data.cases.masks import draw_masks
from tsrep.data.cases.scaler import SeriesScaler
from tsrep.data.cases.settings import MaskConfig, PretrainingDataConfig, RegressionDataConfig
from tsrep.data.cases.values import RegressionData
from tsrep.data.sampling import EpochDraws
from tsrep.errors import UsageError

NAN = np.nan


@pytest.mark.parametrize(
    ("kind", "ratio", "run", "expected_run"),
    [("separate", 0.15, 3, 3), ("shared", 0.5, 5, 5), ("bernoulli", 0.15, 3, 1 / 0.85)],
)
def test_masks_have_the_stated_share_and_run_length(kind, ratio, run, expected_run):
    masks = draw_masks((200, 1000, 2), MaskConfig(ratio, run, kind), np.random.default_rng(0))
    runs = [len(list(g)) for row in masks[..., 0].tolist() for hidden, g in groupby(row) if hidden]
    assert masks.mean() == pytest.approx(ratio, rel=0.03)
    assert masks[:, 0].mean() == pytest.approx(ratio, abs=0.07)
    assert np.mean(runs) == pytest.approx(expected_run, rel=0.03)
    assert runs.count(1) / len(runs) == pytest.approx(1 / expected_run, rel=0.05)
    correlation = np.corrcoef(masks.reshape(-1, 2).T)[0, 1]
    assert correlation == pytest.approx(int(kind == "shared"), abs=0.02)


@pytest.mark.parametrize("seed", range(20))
def test_each_class_gives_its_share_and_keeps_a_series(seed):
    sizes = np.random.default_rng(seed).integers([1, 2, 4, 8], [3, 6, 12, 30])
    labels = np.repeat(list("abcd"), sizes)
    cases = Cases.from_arrays(np.arange(len(labels))[:, None], labels)
    kept, held = map(cases.take, hold_out(cases, 0.2, seed))
    assert sorted(x[0, 0] for x in [*kept.series, *held.series]) == list(range(len(labels)))
    assert set(kept.labels) == set("abcd")
    assert len(held) == round(0.2 * len(labels))
    for label, size in zip("abcd", sizes, strict=True):
        assert abs(held.labels.count(label) - 0.2 * size) < 1.5


def test_twenty_series_validate_on_both_classes():
    cases = noise(20)
    assert Counter(cases.take(hold_out(cases, 0.2, 0)[1]).labels) == {"0": 2, "1": 2}


def test_a_frame_scales_interpolates_pads_and_cuts():
    frame = SeriesScaler.fitted([np.array([[1.0], [NAN], [5.0], [NAN]]), np.array([[1.0], [5.0]])])
    assert frame == SeriesScaler(steps=3, stride=1, mean=[3.0], std=[2.0])
    series = [[1, NAN, 5], [NAN, 7], [3, 3, 3, 9]]
    padded = frame.padded([frame.scaled(np.array(each, float)[:, None]) for each in series])
    assert padded.values[..., 0].tolist() == [[-1, 0, 1], [2, 2, 0], [0, 0, 0]]
    assert padded.real.int().tolist() == [[1, 1, 1], [1, 1, 0], [1, 1, 1]]
    assert padded.known[..., 0].int().tolist() == [[1, 0, 1], [0, 1, 0], [1, 1, 1]]


def test_long_series_are_averaged_over_their_known_values():
    series = np.array([0, 2, NAN, 6, NAN, NAN, 9])[:, None]
    frame = SeriesScaler.fitted([series], max_length=5)
    assert (frame.steps, frame.stride) == (4, 2)
    np.testing.assert_allclose(frame.scaled(series)[:, 0] * frame.std + frame.mean, [1, 6, NAN, 9])


def test_an_epoch_shows_each_series_once_in_even_batches():
    draws = EpochDraws([33], 16, None, seed=0)
    first = [draw.cases.tolist() for draw in draws]
    assert list(map(len, first)) == [11, 11, 11]
    assert sorted(np.concatenate(first)) == list(range(33))
    assert [draw.cases.tolist() for draw in draws] == first
    draws.set_epoch(1)
    assert [draw.cases.tolist() for draw in draws] != first


def test_half_of_the_batches_are_the_targets():
    counts = Counter(draw.source for draw in EpochDraws([20, 500, 30], 16, 4000, seed=0))
    assert [counts[n] / 4000 for n in range(3)] == pytest.approx([0.5, 0.25, 0.25], abs=0.03)


def test_the_target_gets_the_same_batches_whatever_the_sources():
    def targets(sizes, steps):
        draws = EpochDraws(sizes, 16, steps, seed=0)
        return [(draw.cases.tolist(), draw.seed) for draw in draws if draw.source == 0]

    assert targets([40], 9) == targets([40, 500], 18) == targets([40, 20, 30], 18)


def test_few_validation_series_are_scored_under_several_masks():
    data = PretrainingData(noise(steps=40), settings=PretrainingDataConfig(min_validation_masks=90))
    batches = list(data.val_dataloader())
    values, hidden = (torch.cat([getattr(x, key) for x in batches]) for key in ("values", "hidden"))
    assert 90 <= len(values) < 90 + data.val.size
    assert set(values.unique(dim=0, return_counts=True)[1].tolist()) == {
        len(values) / data.val.size
    }
    assert len(hidden.unique(dim=0)) > 80


def test_a_source_is_averaged_like_the_target_and_adds_its_own_batches():
    settings = PretrainingDataConfig(max_length=10, min_epoch_steps=9)
    data = PretrainingData(noise(steps=10), settings=settings)
    data.add_sources([Cases.from_arrays([np.arange(40.0)] * 3)])
    batches = list(data.train_dataloader())
    assert [batch.source for batch in batches] == [0, 1] * 9
    expected = (np.arange(1.5, 40, 4) - 19.5) / np.arange(40).std()
    np.testing.assert_allclose(batches[1].values[0, :, 0], expected, rtol=0.01)


def test_sources_are_scaled_alone_and_cropped_within_their_length():
    data = PretrainingData(noise(steps=12), settings=PretrainingDataConfig(epoch_steps=60))
    ramps = Cases.from_arrays([1000 + np.arange(length) for length in (40, 20, 5)])
    data.add_sources([ramps, noise(steps=8, channels=3)])
    step, starts = 1 / np.concatenate(ramps.series).std(), set()
    for batch in data.train_dataloader():
        assert batch.values.shape[1:] == [(12, 1), (12, 1), (8, 3)][batch.source]
        assert not (batch.hidden & ~batch.known).any()
        if batch.source == 1:
            assert sorted(batch.real.sum(1).tolist()) == [5, 12, 12]
            rises = batch.values[..., 0].diff()[batch.real[:, 1:]]
            torch.testing.assert_close(rises, torch.full_like(rises, step))
            starts |= set(batch.values[:, 0, 0].tolist())
    assert len(starts) > 10


def test_the_last_step_cannot_be_read_off_the_sum_of_the_others():
    x = np.random.default_rng(0).normal(size=(400, 10))
    x = (x - x.mean(1, keepdims=True)) / x.std(1, keepdims=True)
    settings = RegressionDataConfig(validation=0, target="last_step")
    train = RegressionData(Cases.from_arrays(x), settings=settings).train
    expected = (x[:, -1] - x[:, :-1].mean(1)) / x[:, :-1].std(1)
    np.testing.assert_allclose(train.target[:, 0], expected, atol=1e-5)
    np.testing.assert_allclose(train.scale[:, 0], x[:, :-1].std(1))
    assert train.values.sum(1).abs().max() < 1e-5
    assert train.real.sum(1).unique().tolist() == [9]


@pytest.mark.parametrize(
    ("kind", "train", "test", "message"),
    [
        (ClassificationData, noise(), noise(classes=3), "1 label that no training series has: '2'"),
        (
            ClassificationData,
            noise(),
            noise(channels=2),
            "2 channels, but the training series have 1",
        ),
        (ClassificationData, noise(classes=1), None, "nothing to learn"),
        (ClassificationData, Cases.from_arrays(np.eye(9), np.arange(9) / 2), None, "regress/tst"),
        (ClassificationData, noise(classes=20), None, "data.validation=0"),
        (RegressionData, noise(), None, "data.target=label"),
    ],
)
def test_labels_that_do_not_suit_the_task_are_refused(kind, train, test, message):
    with pytest.raises(UsageError, match=message):
        kind(train, test)

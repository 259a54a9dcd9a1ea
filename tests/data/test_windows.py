import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

from tests.series import small_series
from tsrep.data.splits import split_by_shares
from tsrep.errors import UsageError
from tsrep.tasks.forecast.calendar import calendar_features, features_for
from tsrep.tasks.forecast.data import ForecastData, check_length
from tsrep.tasks.forecast.windows import ForecastBatch


def data_for(series, lookback=8, horizon=3, batch_size=32, seed=0):
    return ForecastData(
        series, lookback=lookback, horizon=horizon, batch_size=batch_size, seed=seed
    )


def joined(batches):
    return ForecastBatch(*map(torch.cat, zip(*batches, strict=True)))


def test_targets_cover_each_split_and_never_leave_it():
    data = data_for(small_series(np.arange(420.0)[:, None]), batch_size=10)
    [mean], [std] = data.facts["mean"], data.facts["std"]
    assert (mean, std) == pytest.approx((99.5, np.sqrt((200**2 - 1) / 12)))
    for loader, first, last in (
        (data.train_dataloader(), 8, 199),
        (data.val_dataloader(), 200, 302),
        (data.test_dataloader(), 303, 405),
    ):
        windows = joined(loader)
        rows = (torch.cat([windows.past, windows.future], 1)[..., 0] * std + 99.5).round()
        assert torch.equal(rows.long(), windows.start[:, None] + torch.arange(11))
        assert sorted(rows[:, 8].tolist()) == list(range(first, last - 1))
        torch.testing.assert_close(windows.calendar[..., 0], rows % 24 / 23 - 0.5)


def test_the_order_depends_on_the_seed_and_the_epoch_alone():
    def order(seed, epoch):
        loader = data_for(small_series(), seed=seed).train_dataloader()
        loader.sampler.set_epoch(epoch)
        torch.rand(3)
        return joined(loader).start.tolist()

    assert order(0, 1) == order(0, 1)
    assert order(0, 1) not in (order(0, 0), order(1, 1), order(1, 0))


def test_probe_windows_are_training_inputs_and_the_same_for_every_horizon_and_batch_size():
    short = joined(data_for(small_series(), horizon=3, batch_size=4).probe_batches())
    long = joined(data_for(small_series(), horizon=90, batch_size=64).probe_batches())
    assert torch.equal(short.past, long.past)
    assert sorted(short.start.tolist()) == list(range(200 - 8 + 1))


def test_a_constant_channel_stays_finite():
    data = data_for(small_series(np.full((406, 1), 0.1)))
    assert joined(data.test_dataloader()).past.abs().max() < 1e-6


def test_a_window_that_does_not_fit_names_the_split_and_the_rows():
    with pytest.raises(UsageError, match=r"validation split has 103 rows.* need 104"):
        check_length(small_series(), 8, 104, None, fixed=True)


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        ("30s", [7 / 59, 45 / 59, 13 / 23, 3 / 6, 28 / 30, 59 / 365]),
        ("15min", [45 / 59, 13 / 23, 3 / 6, 28 / 30, 59 / 365]),
        ("1h", [13 / 23, 3 / 6, 28 / 30, 59 / 365]),
        ("1D", [3 / 6, 28 / 30, 59 / 365]),
        ("7D", [28 / 30, 8 / 52]),
        ("31D", [1 / 11]),
    ],
)
def test_calendar_features_of_a_leap_thursday(step, expected):
    times = pd.DatetimeIndex(["2024-02-29 13:45:07"])
    [features] = calendar_features(times, features_for(pd.Timedelta(step)))
    assert features + 0.5 == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(5))
def test_windows_follow_the_rules_for_missing_values_written_plainly(seed):
    random = np.random.default_rng(seed)
    values = random.normal(size=(406, 2))
    for row in random.integers(400, size=25):
        values[row : row + random.integers(1, 6), random.integers(2)] = np.nan
    gaps = np.sort(random.choice(406, 4, replace=False))
    series = replace(small_series(values), gaps=gaps)
    data = ForecastData(series, lookback=8, horizon=3, batch_size=1, target="channel1", max_fill=2)

    def last_known(row, channel):
        for earlier in range(row, max(-1, row - 3), -1):
            if not np.isnan(values[earlier, channel]) or earlier in gaps:
                return values[earlier, channel]
        return np.nan

    inputs = np.array([[last_known(row, channel) for channel in (0, 1)] for row in range(406)])
    expected = [
        start
        for start in [*range(190), *range(192, 293), *range(295, 396)]
        if not np.isnan(inputs[start : start + 8]).any()
        and not np.isnan(values[start + 8 : start + 11, 1]).all()
        and not any(start < gap < start + 11 for gap in gaps)
    ]
    windows = joined([*data.train_dataloader(), *data.val_dataloader(), *data.test_dataloader()])
    assert sorted(windows.start.tolist()) == expected
    rows = windows.start.numpy()[:, None] + np.arange(11)
    mean, std = np.nanmean(values[:200], 0), np.nanstd(values[:200], 0)
    np.testing.assert_allclose(windows.past, (inputs[rows[:, :8]] - mean) / std, atol=1e-6)
    np.testing.assert_allclose(windows.future, (values[rows[:, 8:]] - mean) / std, atol=1e-6)
    assert joined(data.probe_batches()).past.isfinite().all()


def test_a_series_with_no_unbroken_window_is_told_what_to_change():
    with pytest.raises(UsageError, match=r"No training window.*\n.*data.max_fill"):
        data_for(replace(small_series(), gaps=np.arange(10, 400, 10)))


@pytest.mark.parametrize("shares", [(0.7, 0.1, 0.2), (0.8, 0, 0.2), (0.34, 0.33, 0.33)])
def test_the_rows_that_a_short_file_is_told_it_needs_are_enough(shares):
    def check(rows):
        series = small_series(np.zeros((rows, 1)), split_by_shares(rows, shares))
        check_length(series, 96, 96, shares, fixed=False)

    with pytest.raises(UsageError, match="has 300 rows and needs") as refusal:
        check(300)
    needed = int(re.search(r"needs (\d+)", str(refusal.value))[1])
    for rows in range(needed, needed + 30):
        check(rows)
    with pytest.raises(UsageError):
        check(needed - 20)

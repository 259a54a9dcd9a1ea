import numpy as np
import pandas as pd
import pytest
import torch

from tests.series import small_series
from tsrep.data.calendar import calendar_features, features_for
from tsrep.data.windows import ForecastData, Windows
from tsrep.errors import UsageError


def data_for(series, lookback=8, horizon=3, batch_size=32, seed=0):
    return ForecastData(
        series, lookback=lookback, horizon=horizon, batch_size=batch_size, seed=seed
    )


def joined(batches):
    return Windows(*map(torch.cat, zip(*batches, strict=True)))


def test_targets_cover_each_split_and_never_leave_it():
    data = data_for(small_series(np.arange(420.0)[:, None]), batch_size=10)
    assert (*data.mean, *data.std) == pytest.approx((99.5, np.sqrt((200**2 - 1) / 12)))
    for loader, first, last in (
        (data.train_dataloader(), 8, 199),
        (data.val_dataloader(), 200, 302),
        (data.test_dataloader(), 303, 405),
    ):
        windows = joined(loader)
        rows = (torch.cat([windows.past, windows.future], 1)[..., 0] * data.std[0] + 99.5).round()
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
    with pytest.raises(UsageError, match=r"validation split of small has 103 rows.* need 104"):
        data_for(small_series(), horizon=104)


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

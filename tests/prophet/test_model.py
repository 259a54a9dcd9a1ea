"""The model against its equations."""

import numpy as np
import pandas as pd
import pytest
import torch

from tests.planted import built, table
from tsrep.errors import UsageError
from tsrep.tasks.neuralprophet.losses import forecast_loss, loss_named, recency_weights
from tsrep.tasks.neuralprophet.normalizing import normalization

RANDOM = np.random.default_rng(1)
INPUTS = {"x": RANDOM.normal(size=60), "w": RANDOM.normal(size=60), "e": np.arange(60) % 9 // 8}
EVERYTHING = (
    *("data.lookback=3", "data.horizon=2", "model.changepoints=2", "model.weekly=1"),
    *("model.events.e.window=[-1,1]", "model.future_regressors.x.mode=multiplicative"),
    *("model.lagged_regressors.w.lags=4", "data.normalize=minmax", "data.split=[1,0,0]"),
)


@torch.no_grad()
def test_the_forecast_follows_the_equations(tmp_path):
    frame = table(60, **INPUTS)
    task, data = built(tmp_path, frame, *EVERYTHING)
    trend, season, event, regressor = (term.weight[:, 0].numpy() for term in task.network.terms)
    z, x, w = ((frame[c] - frame[c].min()) / np.ptp(frame[c]) for c in "yxw")
    e, slopes = dict(enumerate(frame["e"])), trend[1] + trend[2:]

    def base(row):
        t, angle = row / 59, 2 * np.pi * (frame["ds"][row] - pd.Timestamp("1970")).days / 7
        changes = zip(np.diff(slopes), (1 / 3, 2 / 3), strict=True)
        level = trend[0] + slopes[0] * t + sum(d * max(0, t - c) for d, c in changes)
        events = sum(event[n] * e.get(row - offset, 0) for n, offset in enumerate((-1, 0, 1)))
        height = level + frame["y"].min() / np.ptp(frame["y"])  # above the file's own zero
        weekly = season @ [np.sin(angle), np.cos(angle)]
        return level + weekly + events + height * regressor[0] * x[row]

    ar, lagged = task.network.ar[0].weight.numpy(), task.network.lagged[0].weight.numpy()
    expected = [
        [base(first), base(first + 1)]
        + ar @ [z[row] - base(row) for row in range(first - 3, first)]
        + lagged @ w[first - 4 : first]
        for first in range(4, 59)
    ]
    np.testing.assert_allclose(task(data.train.take(slice(None)))[..., 0], expected, atol=1e-5)


def test_levels_never_cross(tmp_path):
    task, data = built(tmp_path, table(60), "model.quantiles=[0.9,0.1,0.3,0.5,0.7]")
    task.network.intervals.noise.normal_(), task.network.intervals.drift.normal_()
    gaps = task(data.test.take(slice(None)))[..., np.argsort(task.network.levels)].diff()
    assert gaps.min() >= 0
    assert gaps.max() > 0


def test_the_losses_follow_their_formulas():
    forecast, target = torch.tensor([[0.0, -1, 2], [0, 3, 1]]), torch.tensor([0.2, 2])
    expected = [0.2**2 / 0.6 + 0.1 * 1.2 + 0.2 * 1.8, 2 - 0.15 + 0.9 * 1 + 0.8 * 1]
    assert forecast_loss(
        loss_named("huber"), forecast, target, [0.5, 0.1, 0.8]
    ).tolist() == pytest.approx(expected)
    assert loss_named("torch.nn:MSELoss")(forecast[:, 0], target).tolist() == pytest.approx(
        [0.04, 4]
    )
    assert recency_weights(torch.tensor([0, 0.5, 1, 2]), 2).tolist() == pytest.approx(
        [0.5, 0.75, 1, 1]
    )
    with pytest.raises(UsageError, match="a loss for each element"):
        loss_named("torch.nn.functional:mse_loss")


@pytest.mark.parametrize(
    ("mode", "values", "expected"),
    [
        ("auto", range(10, 111), [10, 95]),
        ("auto", [3] * 99 + [7], [3, 4]),
        ("soft", [3] * 98 + [4, 7], [3, 4]),
        ("soft1", range(10, 111), [10 - 90 / 8, 112.5]),
        ("standardize", [1, 5], [3, 2]),
        ("none", [1, 5], [0, 1]),
    ],
)
def test_normalization(mode, values, expected):
    assert normalization(np.array(values, float), mode) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("rows", "freq", "seasons"),
    [
        (13, "D", []),
        (14, "D", ["weekly"]),
        (731, "D", ["yearly", "weekly"]),
        (49, "h", ["daily"]),
        (120, "W", ["yearly"]),
        (23, "MS", []),
        (24, "MS", ["yearly"]),
    ],
)
def test_seasonalities_follow_the_span_and_the_step(tmp_path, rows, freq, seasons):
    _, data = built(tmp_path, table(rows, freq), "data.split=[1,0,0]")
    assert [term["name"] for term in data.facts["terms"][1:]] == [f"season_{s}" for s in seasons]


def test_a_phase_keeps_its_minutes_and_follows_its_condition(tmp_path):
    frame = table(40, "min", "2024-05-05", on=np.arange(40) % 2)
    season = "model.seasonalities.hour={period: 0.041666666666666667, order: 1, condition: 'on'}"
    _, data = built(tmp_path, frame, season, "data.split=[1,0,0]")
    expected = np.sin(2 * np.pi * np.arange(40) / 60) * frame["on"]
    np.testing.assert_allclose(data.train.take(slice(None)).design[:, 0, -2], expected, atol=1e-6)


@pytest.mark.parametrize("zone", [None, "America/Denver"])
def test_on_hourly_data_a_holiday_covers_its_whole_local_day(tmp_path, zone):
    frame = table(24 * 170, "h", pd.Timestamp("2023-07-01", tz=zone))  # into winter time
    settings = ("model.holidays=US", "model.holiday_window=[0,1]", "data.split=[1,0,0]")
    _, data = built(tmp_path, frame, *settings)
    *others, holidays = data.facts["terms"]
    assert holidays["names"][0] == "Independence Day"
    start = sum(term["width"] for term in others)
    design, local = data.train.take(slice(None)).design[:, 0], frame["ds"].dt
    np.testing.assert_allclose(design[:, start - 6], np.cos(2 * np.pi * local.hour / 24), atol=1e-6)
    expected = np.column_stack([local.strftime("%m%d") == day for day in ("0704", "0705")])
    np.testing.assert_array_equal(design[:, start : start + 2], expected)


@pytest.mark.parametrize(
    ("freq", "row"),
    [
        ("ME", "03-31"),
        ("MS", "03-01"),
        ("QE", "03-31"),
        ("QS", "01-01"),
        ("W", "03-21"),
        ("W-MON", "03-15"),
    ],
)
def test_a_date_marks_the_row_of_its_period(tmp_path, freq, row):
    frame = table(70, freq)
    _, data = built(tmp_path, frame, "model.events.e.dates=[2021-03-17]", "data.split=[1,0,0]")
    marked = data.train.take(slice(None)).design[:, 0, -1].bool().numpy()
    assert frame["ds"][marked].tolist() == [pd.Timestamp(f"2021-{row}")]


def test_series_that_share_their_times_keep_them_and_a_constant_regressor_is_dropped(tmp_path):
    first, second = (table(50, "h", ID=name, x=np.arange(50) + 1500.0) for name in "ab")
    first.loc[:40, "x"] = 1500
    frame = pd.concat([first, second]).assign(hour=lambda f: f["ds"].dt.hour, e=False)
    events = ("model.events=[e]", "model.events.e.window=[0,1]")
    _, data = built(tmp_path, frame, "model.future_regressors=[x]", *events)
    assert data.facts["step"]["size"] == 3600
    batch = data.test.take(slice(None))
    assert (batch.design[:, 0, -1] == 0).equal(batch.series == 0)
    assert "no score has its effect: 'event_e'." in " ".join(data.notes)


def test_windows_stay_within_a_series_and_a_split_and_skip_what_is_missing(tmp_path):
    first, second = table(20, ID="a"), table(30, ID="b", start="2019-12-22")
    second.loc[8:9, "y"] = np.nan
    settings = ("data.lookback=2", "data.horizon=2", "data.max_fill=1", "data.split=[0.8,0,0.2]")
    _, data = built(tmp_path, pd.concat([first, second]).sample(frac=1, random_state=0), *settings)

    def firsts(part, name):
        rows = part.firsts.numpy()[part.rows.names[part.rows.owner[part.firsts]] == name]
        return (part.rows.times[rows] - pd.Timestamp("2019-12-22")).days.tolist()

    assert firsts(data.train, "a") == list(range(12, 23))
    assert firsts(data.train, "b") == [*range(2, 8), 9, *range(12, 23)]
    assert firsts(data.test, "a") == firsts(data.test, "b") == list(range(24, 29))


def test_nothing_is_fitted_on_later_rows(tmp_path):
    frame = table(60, **INPUTS)
    _, clean = built(tmp_path, frame, *EVERYTHING[:-1])
    frame.loc[42:, ["y", "x", "w"]] *= 100
    _, changed = built(tmp_path, frame, *EVERYTHING[:-1])
    assert changed.facts == clean.facts
    torch.testing.assert_close(changed.train.take(slice(None)), clean.train.take(slice(None)))

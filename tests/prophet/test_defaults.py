"""Forecasts on the default settings, where the right answer is known."""

import holidays
import numpy as np
import pandas as pd
import pytest

from tests.planted import fit, predict, table
from tests.running import assert_identical, weights
from tsrep.tasks.neuralprophet.calendar import holiday_dates


def noise(rows, seed=1):
    return np.random.default_rng(seed).normal(size=rows)


def test_the_forecast_follows_the_newest_rows_and_the_scores_do_not(tmp_path, capsys):
    day = np.arange(700)
    y = 100 + 0.4 * day - 1.2 * (day - 520).clip(0) + noise(700)
    folder = fit(tmp_path, table(700, y=y))
    assert predict(folder)["y"][0] == pytest.approx(100 + 280 - 216, abs=3)
    assert "final.ckpt, fitted on all rows" in capsys.readouterr().err
    assert predict(folder, "checkpoint=best")["y"][0] == pytest.approx(380, abs=5)
    tested = predict(folder, "output=history")[-140:]
    assert "best.ckpt, fitted on the training rows alone" in capsys.readouterr().err
    mae = (tested["y"] - tested["actual"]).abs().mean()
    assert folder.read_summary()["test/mae_original"] == pytest.approx(mae, rel=1e-4)


def test_a_steady_trend_goes_on_through_heavy_noise(tmp_path):
    future = predict(fit(tmp_path, table(700, y=0.4 * np.arange(700) + 15 * noise(700))))
    assert future["trend"].diff().mean() == pytest.approx(0.4, rel=0.2)


@pytest.mark.parametrize("rows", [24, 36, 48])
@pytest.mark.parametrize("quantiles", ["[]", "[0.05,0.95]"])
def test_a_few_years_of_months_keep_their_trend_and_season(tmp_path, rows, quantiles):
    month = np.arange(rows + 12)
    truth = 100 + month + 20 * np.sin(2 * np.pi * month / 12)
    frame = table(rows, "MS", y=truth[:rows] + noise(rows))
    future = predict(fit(tmp_path, frame, f"model.quantiles={quantiles}"), "data.horizon=12")
    assert (future["y"] - truth[rows:]).abs().mean() < 5


@pytest.mark.parametrize(("row", "value"), [(-1, 0), (-1, 1000), (50, -50_000), (50, 50_000)])
def test_one_outlier_does_not_move_the_forecast(tmp_path, row, value):
    y = 100 + noise(100)
    y[row] = value
    assert predict(fit(tmp_path, table(100, y=y)))["y"].to_numpy() == pytest.approx(100, abs=4)


def test_a_short_straight_line_goes_on(tmp_path):
    future = predict(fit(tmp_path, table(10, y=10.0 + np.arange(10))), "data.horizon=3")
    assert future["y"].tolist() == pytest.approx([20, 21, 22], abs=0.05)


def test_an_interval_from_too_few_rows_is_refused(tmp_path, capsys):
    fit(tmp_path, table(5), "model.quantiles=[0.1,0.9]", "data.split=[1,0,0]", status=2)
    assert "too few to set an interval" in capsys.readouterr().err


def test_a_loss_that_divides_by_the_normalised_target_is_refused(tmp_path, capsys):
    (tmp_path / "costs.py").write_text("def mape(p, t):\n    return (p / t - 1).abs()\n")
    fit(tmp_path, table(50), f"model.loss={tmp_path}/costs.py:mape", status=2)
    assert "data.normalize=none" in capsys.readouterr().err


@pytest.mark.parametrize("lags", [(), ("data.lookback=3", "model.quantiles=[0.1,0.9]")])
def test_the_final_model_is_that_of_a_run_on_all_rows(tmp_path, lags):
    frame = table(200, y=noise(200).cumsum())
    (tmp_path / "all").mkdir()
    on_all = fit(tmp_path / "all", frame, *lags, "data.split=[1,0,0]")
    assert_identical(weights(fit(tmp_path, frame, *lags), "final"), weights(on_all, "best"))
    assert not on_all.checkpoint("final").exists()


def test_without_the_refit_the_scored_model_forecasts(tmp_path):
    folder = fit(tmp_path, table(100), "data.refit=false")
    pd.testing.assert_frame_equal(predict(folder), predict(folder, "checkpoint=best"))
    assert not folder.checkpoint("final").exists()


def test_a_series_that_starts_after_the_training_rows_is_forecast(tmp_path):
    old = table(200, ID="old", y=10 + noise(200))
    new = table(30, start=old["ds"][170], ID="new", y=70 + noise(30))
    means = predict(fit(tmp_path, pd.concat([old, new]))).groupby("ID")["y"].mean()
    assert means.to_dict() == pytest.approx({"old": 10, "new": 70}, abs=1.5)


@pytest.mark.parametrize(
    "setting",
    [
        "model.seasonality_mode=multiplicative",
        "model.events.sale.mode=multiplicative",
        "model.future_regressors.price.mode=multiplicative",
    ],
)
def test_a_multiplicative_term_is_a_share_of_the_trend_above_zero(tmp_path, setting):
    day = np.arange(500)
    columns = {"sale": (day % 11 == 0) * 1, "price": noise(500)}
    shares = {"seasonality": np.sin(2 * np.pi * day / 7)} | columns
    [(name, share)] = [each for each in shares.items() if each[0] in setting]
    y = (1000 + 2 * day) * (1 + 0.1 * share)
    frame = table(500, y=y, **({name: share} if name in columns else {}))
    found = predict(fit(tmp_path, frame, setting), "output=history")
    np.testing.assert_allclose(found["y"], y, rtol=0.002)


@pytest.mark.parametrize(
    "setting", ["model.holidays=US", "model.events=[x]", "model.future_regressors=[x]"]
)
def test_a_rare_and_huge_lift_is_learned_whole(tmp_path, setting):
    frame = table(1500)
    on = frame["ds"].dt.strftime("%m-%d") == "07-04"
    frame["y"] = 100 + 2000 * on + noise(1500)
    folder = fit(tmp_path, frame.assign(x=on * 1) if "[x]" in setting else frame, setting)
    assert predict(folder, "output=history")["y"][on].tolist() == pytest.approx([2100] * 4, abs=5)


@pytest.mark.parametrize(
    ("country", "feast"), [("EG", "Eid al-Fitr"), ("TR", "Eid al-Adha"), ("ID", "Eid al-Fitr")]
)
def test_a_feast_keeps_its_lift_in_years_whose_dates_are_estimated(tmp_path, country, feast):
    known = holidays.country_holidays(country, years=range(2015, 2046), language="en_US")
    days = [day for day, name in known.items() if feast in name and "observed" not in name]
    assert any("estimated" in known[day] for day in days)
    frame = table(1800, start="2016-01-01")
    frame["y"] += 100 + 50 * frame["ds"].dt.date.isin(days)
    folder = fit(tmp_path, frame, f"model.holidays={country}")
    future = predict(folder, "data.horizon=9000")
    dates = pd.to_datetime(future["ds"]).dt.date
    lifts = future["holidays"][dates.isin(days)].groupby(pd.to_datetime(dates).dt.year).max()
    assert len(lifts) > 20
    assert lifts.min() > 40


def test_a_holiday_keeps_its_dates_under_a_new_name():
    dates = holiday_dates("NZ", 2018, 2026, merged=True)
    assert dates["Queen's Birthday"] == dates["King's Birthday"]
    assert len(dates["King's Birthday"]) == len(dates["Labor Day"]) == 9


@pytest.mark.parametrize(
    ("freq", "covers"),
    [
        *((f"W-{day}", "end") for day in ("FRI", "SAT", "SUN", "WED", "MON")),
        *((f"W-{day}", "start") for day in ("MON", "SUN", "THU")),
        ("2W-FRI", "end"),
    ],
)
def test_a_lift_lands_in_the_week_that_holds_its_day(tmp_path, freq, covers):
    frame = table(520, freq, "2005-01-01")
    days = pd.to_datetime([f"{year}-12-25" for year in range(2005, 2026)])
    rows = frame["ds"].searchsorted(days, "left" if covers == "end" else "right")
    on = frame.index.isin(rows[rows < len(frame)] - (covers == "start"))
    frame["y"] += 100 + 40 * on
    listed = ",".join(days.strftime("%Y-%m-%d"))
    found = predict(fit(tmp_path, frame, f"model.events.e.dates=[{listed}]"), "output=history")
    np.testing.assert_allclose(found["event_e"][:-1], 40 * on[:-1], atol=2)


def test_the_interval_of_a_random_walk_widens_with_the_root_of_the_step(tmp_path):
    settings = ("data.lookback=4", "data.horizon=16", "model.quantiles=[0.05,0.95]")
    future = predict(fit(tmp_path, table(3000, y=noise(3000).cumsum()), *settings))
    widths = (future["q0.95"] - future["q0.05"])[[0, 3, 15]]
    assert widths.tolist() == pytest.approx(2 * 1.645 * np.sqrt([1, 4, 16]), rel=0.3)


def test_without_lags_the_interval_allows_for_a_wandering_trend(tmp_path):
    covered = []
    for seed in range(6):
        (folder := tmp_path / str(seed)).mkdir()
        frame = table(600, y=noise(600, seed).cumsum())
        covered.append(fit(folder, frame, "model.quantiles=[0.05,0.95]").read_summary())
    assert np.mean([summary["test/coverage"] for summary in covered]) > 0.75


def test_the_interval_is_narrow_where_the_season_is_quiet(tmp_path):
    is_day = np.arange(2400) % 24 >= 12
    frame = table(2400, "h", y=10 + noise(2400) * np.where(is_day, 2, 0.2))
    future = predict(fit(tmp_path, frame, "model.quantiles=[0.05,0.95]"))
    widths = future["q0.95"] - future["q0.05"]
    assert widths[6] < 1.5
    assert widths[18] == pytest.approx(2 * 1.645 * 2, rel=0.25)

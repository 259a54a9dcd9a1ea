"""What a fitted model recovers from generated series."""

import numpy as np
import pandas as pd
import pytest

from tests.planted import CONF, fit, predict, saved, table
from tests.running import BARE, assert_identical, page_of, run, weights
from tsrep.cli import main


def noise(rows, seed=1):
    return np.random.default_rng(seed).normal(size=rows)


def test_planted_components_are_recovered_on_the_defaults(tmp_path):
    day, x = np.arange(1461), 5 + noise(1461, 2)
    frame = table(1461, x=x)
    christmas = frame["ds"].dt.strftime("%m-%d") == "12-25"
    trend = 100 + 0.05 * day - 0.08 * (day - 731).clip(0)
    seasons = 8 * np.sin(2 * np.pi * day / 365.25) + 3 * np.cos(2 * np.pi * day / 7)
    frame["y"] = trend + seasons + 20 * christmas + 4 * x + 0.5 * noise(1461)
    settings = (
        "model.holidays=US",
        "model.future_regressors=[x]",
        "model.changepoint_dates=[2022-01-01]",
    )
    folder = run(tmp_path / "run", *BARE, saved(tmp_path, frame), *settings, conf=CONF)

    parts = predict(folder, "output=history")
    assert parts["trend"].diff()[[300, 1400]].tolist() == pytest.approx([0.05, -0.03], rel=0.02)
    assert np.ptp(parts["season_yearly"]) / 2 == pytest.approx(8, rel=0.02)
    assert parts["season_weekly"].std() * np.sqrt(2) == pytest.approx(3, rel=0.02)
    assert parts["holidays"][christmas].mean() == pytest.approx(20, abs=1)
    assert np.polyfit(x, parts["future_x"], 1)[0] == pytest.approx(4, rel=0.02)
    summary, tested = folder.read_summary(), (parts["y"] - frame["y"])[-292:]
    assert summary["test/mae_original"] == pytest.approx(tested.abs().mean(), rel=1e-4)
    assert summary["test/mse"] == pytest.approx(
        (tested**2).mean() / frame["y"][:1022].var(ddof=0), rel=1e-4
    )
    assert summary["best_epoch"] == summary["epochs"]
    effects = folder.read_figure_data()["events"]
    assert effects["names"][effects["effects"].argmax()] == "Christmas Day"


def test_the_sparse_penalty_leaves_the_true_lags(tmp_path):
    y = noise(3000)
    for step in range(3, 3000):
        y[step] += 0.2 * y[step - 1] + 0.3 * y[step - 2] - 0.5 * y[step - 3]
    settings = ("data.lookback=20", "model.growth=flat", "model.yearly=false", "model.weekly=false")
    lags = fit(
        tmp_path, table(3000, y=y), *settings, "model.ar_penalty=10", epochs=40
    ).read_figure_data()["lags"]["y"]
    assert lags[:3] == pytest.approx([0.2, 0.3, -0.5], abs=0.06)
    assert np.abs(lags[3:]).max() < 0.003


@pytest.mark.parametrize("lookback", [0, 5])
def test_the_interval_covers_nine_tenths_of_skewed_noise(tmp_path, lookback):
    y = np.sin(2 * np.pi * np.arange(8000) / 24) + np.random.default_rng(0).gamma(4, 0.1, 8000)
    settings = (f"data.lookback={lookback}", "model.quantiles=[0.05,0.95]", "model.changepoints=0")
    folder = fit(tmp_path, table(8000, "h", y=y), *settings)
    tested = predict(folder, "output=history")[-1600:]
    below = [(tested["actual"] < tested[level]).mean() for level in ("q0.05", "y", "q0.95")]
    assert below == pytest.approx([0.05, 0.5, 0.95], abs=0.035)
    assert folder.read_summary()["test/coverage"] == pytest.approx(below[2] - below[0], abs=0.002)


def panel():
    rows, frames = 90, []
    for seed, name in enumerate(["007", "=b"]):
        x, w, e = noise(rows, seed + 2), noise(rows, seed + 4), np.arange(rows) % 11 // 10
        y = 50 * seed + (seed - 0.5) * np.abs(np.arange(rows) - 30) / 5 + x + np.roll(w, 1) + 3 * e
        frames.append(table(rows, ID=name, y=y + noise(rows, seed), x=x, w=w, v=x * w, e=e))
    return pd.concat(frames, ignore_index=True)


ALL_TERMS = (
    *("data.lookback=4", "data.horizon=3", "model.holidays=US", "model.events.e.window=[-1,0]"),
    *("model.future_regressors.x.mode=multiplicative", "model.local=[trend,weekly]"),
    *(
        "model.lagged_regressors.w.lags=2",
        "model.lagged_regressors.v.lags=3",
        "data.epoch_steps=40",
    ),
)


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return fit(tmp_path_factory.mktemp("plain"), panel(), *ALL_TERMS, epochs=2)


@pytest.mark.parametrize(
    ("key", "name", "size"),
    [
        ("trend_penalty", "terms.0.weight", lambda w: w[2:].diff(dim=0)),
        ("seasonality_penalty", "terms.1.weight", None),
        ("events.e.penalty", "terms.2.weight", None),
        ("holiday_penalty", "terms.3.weight", None),
        ("future_regressors.x.penalty", "terms.4.weight", None),
        ("ar_penalty", "ar.0.weight", None),
        ("lagged_regressors.w.penalty", "lagged.0.weight", lambda w: w[:, :2]),
        ("local_penalty", "terms.0.own", lambda w: w - w.mean(0)),
    ],
)
def test_each_penalty_shrinks_its_weights_when_set_alone(plain, tmp_path, key, name, size):
    penalised = fit(tmp_path, panel(), *ALL_TERMS, f"model.{key}=300", epochs=2)
    after, before = (
        (size or abs)(weights(f)[f"network.{name}"]).abs().sum() for f in (penalised, plain)
    )
    assert after < 0.9 * before


def test_the_components_add_up_in_each_series_own_units(plain):
    past = predict(plain, "output=history")
    assert list(past)[:6] == ["ID", "origin", "step", "ds", "actual", "y"]
    assert list(past)[6:] == [
        "trend",
        "season_weekly",
        "event_e",
        "holidays",
        "future_x",
        "ar",
        "lagged_w",
        "lagged_v",
    ]
    np.testing.assert_allclose(past.iloc[:, 6:].sum(axis=1), past["y"], atol=1e-9)
    assert len(past) == 2 * 3 * (90 - 4 - 2)
    assert (
        (pd.to_datetime(past["ds"]) - pd.to_datetime(past["origin"])).dt.days == past["step"]
    ).all()
    means = past.groupby("ID")[["actual", "y"]].mean()
    assert list(means.index) == ["'=b", "007"]
    np.testing.assert_allclose(means["y"], means["actual"], atol=1)
    assert past["lagged_w"].std() > 1.5 * past["lagged_v"].std()


def test_the_future_needs_its_regressors_and_equals_the_past_from_that_origin(
    plain, tmp_path, capsys
):
    assert main(["predict", str(plain.path)]) == 2
    assert "'x' at 3 times, 2020-03-31 00:00:00 to 2020-04-02" in capsys.readouterr().err
    frame = panel()
    frame.loc[frame["ds"] > "2020-03-02", ["y", "w", "v"]] = np.nan
    future = predict(plain, saved(tmp_path, frame), "checkpoint=best")
    past = predict(plain, "output=history").query("origin == '2020-03-02'")
    pd.testing.assert_frame_equal(future, past[list(future)].reset_index(drop=True), atol=1e-4)
    assert future["event_e"].any()

    assert set(predict(plain, saved(tmp_path, frame.replace("007", "7")))["ID"]) == {"'=b"}
    assert "has not learned the series '7'" in capsys.readouterr().err


def test_future_rows_keep_their_own_times_and_events(tmp_path):
    frame = table(60, "BMS", e=np.arange(60) % 2)
    frame.loc[57:, "y"] = np.nan
    folder = fit(tmp_path, frame, "data.lookback=2", "data.horizon=4", "model.events=[e]", epochs=1)
    future = predict(folder)
    assert pd.to_datetime(future["ds"])[:3].tolist() == frame["ds"][57:].tolist()
    assert (future["event_e"] != 0).tolist() == [True, False, True, False]


def test_irregular_numeric_times_show_their_season_in_phase(tmp_path):
    time = np.random.default_rng(0).integers(1, 6, 300).cumsum()
    frame = pd.DataFrame({"time": time, "y": np.cos(2 * np.pi * time / 24)})
    folder = fit(tmp_path, frame, "model.seasonalities.cycle.period=24", epochs=4)
    within, effect = folder.read_figure_data()["seasons"]["cycle"]
    np.testing.assert_allclose(effect, np.cos(2 * np.pi * within / 24), atol=0.05)


def test_without_lags_any_date_is_predicted(tmp_path):
    frame = table(100, y=np.arange(100.0))
    folder = fit(tmp_path, frame, "data.split=[1,0,0]", "model.changepoints=0")
    dates = pd.DataFrame({"ds": ["2020-06-01", "2019-12-22", "2020-06-04"]})
    given = predict(folder, saved(tmp_path, dates, "new.csv"))
    assert given["ds"].tolist() == sorted(dates["ds"])
    assert given["y"].tolist() == pytest.approx([-10, 152, 155], abs=0.5)
    assert predict(folder, "data.horizon=2")["y"].tolist() == pytest.approx([100, 101], abs=0.5)


def test_a_resumed_run_is_exact_and_geometry_covers_the_networks(tmp_path, monkeypatch):
    whole = run(tmp_path / "whole", "wandb.mode=disabled", conf="smoke/neuralprophet")
    geometry = whole.read_geometry().query("epoch == 2").set_index("layer")
    assert geometry["width"].to_dict() == {"ar.0": 8, "ar.1": 4, "lagged.0": 4, "components": 6}
    assert geometry["id"].notna().all()
    assert all(f"<h2>{x}</h2>" in page_of(whole) for x in ("Forecast", "Trend", "Events", "Lags"))

    def interrupt(self, trainer, module):
        if trainer.current_epoch:
            raise RuntimeError

    with monkeypatch.context() as patch:
        patch.setattr("tsrep.runs.trainer.ReseedEveryEpoch.on_train_epoch_start", interrupt)
        run(tmp_path / "part", *BARE, conf="smoke/neuralprophet", status=3)
    assert_identical(
        weights(run(tmp_path / "part", *BARE, "resume=true", conf="smoke/neuralprophet")),
        weights(whole),
    )


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("model.holidays=XX", "ISO code"),
        ("model.holidays=NO", "NOR"),
        ("model.holiday=US", "Did you mean 'model.holidays'"),
        ("model.ar_penalty=1", "needs data.lookback above 0"),
        ("model.future_regressors=[z]", "no column 'z'"),
        ("model.events=[x]", "from 0 to 1"),
        ("model.changepoint_dates=[2030-01-01]", "within the training rows"),
        ("model.future_regressors=[y]", "cannot also be known ahead, a regressor"),
        ("model.loss=hubert", "Did you mean 'huber'"),
        ("model.local=[trend]", "several series"),
        ("optim.patience=1", "only lr"),
        ("data.lookback=80", "no whole window"),
    ],
)
def test_a_mistake_is_refused_before_any_work(tmp_path, capsys, setting, message):
    assert not fit(tmp_path, table(60, x=noise(60)), setting, status=2).path.exists()
    assert message in capsys.readouterr().err

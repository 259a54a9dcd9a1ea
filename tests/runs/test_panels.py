"""Forecasters on panels, with known columns, and their backtests."""

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

import tsrep
from tests.running import assert_identical, weights
from tsrep import UsageError
from tsrep.data.constants import varying

BARE = {"geometry.enabled": False, "wandb.mode": "disabled", "report": False}
WINDOW = {"data.lookback": 14, "data.horizon": 4, "trainer.max_epochs": 1}
DAYS = pd.date_range("2023-01-01", periods=200)
# Training ends with day 140, and the test begins with day 160.
SPANS = {
    "old": (0, 200),
    "ended": (10, 100),
    "late": (90, 200),
    "new": (165, 200),
    "tiny": (195, 200),
}


def ragged():
    random, parts = np.random.default_rng(0), []
    for number, (name, (first, stop)) in enumerate(SPANS.items()):
        y = 10**number * (5 + np.sin(np.arange(first, stop)) + random.normal(0, 0.1, stop - first))
        parts.append(pd.DataFrame({"unique_id": name, "ds": DAYS[first:stop], "y": y}))
    return pd.concat(parts, ignore_index=True)


def trained(table, out, recipe="repeat", **settings):
    keys = {key.replace("__", "."): value for key, value in settings.items()}
    return tsrep.run(f"forecast/{recipe}", BARE | WINDOW | keys, data=table, out=out, quiet=True)


def test_scores_and_backtests_are_those_of_each_series_written_plainly(tmp_path):
    table, rows = ragged(), []
    for name, own in table.groupby("unique_id", sort=False):
        y, days = own["y"].to_numpy(), own["ds"].tolist()
        past = y[: max(14, (own["ds"] < DAYS[140]).sum())]
        for first in range(14, len(y) - 3):
            if days[first] >= DAYS[160]:
                rows += [
                    (
                        name,
                        days[first - 1],
                        n + 1,
                        days[first + n],
                        y[first + n],
                        y[first - 1],
                        past.std(),
                    )
                    for n in range(4)
                ]
    expected = pd.DataFrame(
        rows, columns=["unique_id", "origin", "step", "ds", "actual", "y", "std"]
    )
    run = trained(table, tmp_path)
    misses = expected["actual"] - expected["y"]
    assert run.summary["test/mse"] == pytest.approx((misses / expected.pop("std")).pow(2).mean())
    assert run.summary["test/mae_original"] == pytest.approx(misses.abs().mean(), rel=1e-5)
    pd.testing.assert_frame_equal(run.predict(output="history"), expected, check_dtype=False)


def test_a_token_past_the_end_of_its_series_has_the_time_that_would_follow(tmp_path):
    rows = trained(ragged(), tmp_path, "dlinear").activations(["forecast"], None).rows["forecast"]
    ended = rows.query("series == 'ended'")
    assert ended["time"].tolist() == [
        DAYS[first + step] for first in range(24, 101) for step in range(4)
    ]


def test_a_launch_after_the_training_rows_does_not_swamp_the_score(tmp_path):
    launch = pd.DataFrame(
        {"unique_id": "launch", "ds": DAYS[150:], "y": [0] * 13 + [1] + [300] * 36}
    )
    scores = [
        trained(table, tmp_path / str(len(table))).summary["test/mse"]
        for table in (ragged(), pd.concat([ragged(), launch]))
    ]
    assert scores[0] == scores[1]


def test_every_series_gets_a_forecast_however_short_or_new(tmp_path):
    table = ragged()
    run = trained(table, tmp_path)
    other = table.query("unique_id == 'old'").assign(unique_id="other", y=lambda t: t["y"] * 1e6)
    flat = other[:30].assign(unique_id="flat", y=3.0)
    for given in (table, pd.concat([table, other, flat])):
        found = run.predict(given).groupby("unique_id", sort=False)
        for name, own in given.groupby("unique_id", sort=False):
            assert found.get_group(name)["ds"].tolist() == list(
                pd.date_range(own["ds"].max(), periods=5)[1:]
            )
            np.testing.assert_allclose(found.get_group(name)["y"], own["y"].iloc[-1], rtol=1e-6)


def test_noise_in_the_test_rows_changes_no_checkpoint_and_no_measure(tmp_path):
    table, settings = ragged(), {"geometry__enabled": True, "geometry__points": 500}
    noisy = table.assign(y=table["y"].mask(table["ds"] >= DAYS[160], table["y"][::-1].to_numpy()))
    first = trained(table, tmp_path / "a", "dlinear", **settings, report=True)
    second = trained(noisy, tmp_path / "b", "dlinear", **settings)
    assert_identical(weights(first.folder, "best"), weights(second.folder, "best"))
    saved = [
        torch.load(run.folder.checkpoint("best"))["hyper_parameters"] for run in (first, second)
    ]
    assert saved[0] == saved[1]
    pd.testing.assert_frame_equal(first.geometry, second.geometry)
    assert first.summary["test/mse"] != second.summary["test/mse"]
    assert set(first.activations(["trend"], split="test").rows["trend"]["series"]) == {
        "old",
        "late",
        "new",
    }


def test_a_backtest_of_several_channels_is_what_the_test_scores(tmp_path):
    table = ragged().query("unique_id == 'old'").drop(columns="unique_id")
    table["z"] = table["y"].to_numpy()[::-1] * 100
    run = trained(table, tmp_path, "dlinear")
    history = run.predict(output="history")
    assert list(history) == ["origin", "step", "ds", "channel", "actual", "forecast"]
    std = history["channel"].map(table[["y", "z"]][:140].std(ddof=0))
    errors = (history["forecast"] - history["actual"]) / std
    assert errors.pow(2).mean() == pytest.approx(run.summary["test/mse"], rel=1e-5)
    first = history[history["origin"] == DAYS[159]].pivot(index="ds", columns="channel")["forecast"]
    np.testing.assert_allclose(first, run.predict(table[:160])[["y", "z"]], rtol=1e-5)


def promoted(days=200):
    random, parts = np.random.default_rng(0), []
    for name in "abc":
        promo = random.random(days) < 0.3
        y = 10 + 5 * promo + random.normal(0, 0.3, days)
        parts.append(pd.DataFrame({"ID": name, "ds": DAYS[:days], "y": y, "promo": promo}))
    return pd.concat(parts, ignore_index=True)


class Lift(nn.Module):
    def __init__(self, channels, known_features):
        super().__init__()
        self.linear = nn.Linear(known_features, channels)

    def forward(self, past, known):
        return self.linear(known[:, past.shape[1] :])


@pytest.mark.parametrize("model", ["transformer", Lift])
def test_a_planted_promotion_at_least_halves_the_error(tmp_path, model):
    table, narrow = promoted(), {"model__d_model": 16, "model__d_ff": 16, "model__heads": 2}
    settings = {"optim__lr": 0.02, "trainer__max_epochs": 3, "optim__decay": 1}
    own = {"model__name": Lift, "optim__lr": 0.1} if model is Lift else narrow
    recipe = "repeat" if model is Lift else model
    run = trained(table, tmp_path / "a", recipe, **settings | own, data__known=["promo"])
    assert run.summary["test/mse"] < 0.25  # 1 is what any model scores without it

    future = table.assign(y=table["y"].mask(table["ds"] >= DAYS[196]))
    found = run.predict(future)
    assert list(found) == ["ID", "ds", "y"]
    assert (found["y"] > 12.5).tolist() == table["promo"][future["y"].isna()].tolist()
    with pytest.raises(UsageError, match="4 further rows with only 'promo'"):
        run.predict()


def test_rows_that_only_tell_the_future_are_not_trained_or_split_on(tmp_path):
    table, settings = promoted(), {"model__name": Lift, "data__known": ["promo"]}
    future = table.assign(y=table["y"].mask(table["ds"] >= DAYS[180]))
    first = trained(future, tmp_path / "a", **settings)
    second = trained(future.dropna(), tmp_path / "b", **settings)
    assert first.summary["test/mse"] == second.summary["test/mse"]
    assert first.predict()["ds"].tolist() == list(DAYS[180:184]) * 3


@pytest.mark.parametrize("recipe", ["patchtst", "itransformer"])
def test_a_model_that_cannot_use_known_columns_names_those_that_can(tmp_path, recipe):
    with pytest.raises(UsageError, match=r"cannot use data\.known.*autoformer"):
        trained(promoted(), tmp_path, recipe, data__known=["promo"])


def test_a_column_that_is_constant_up_to_rounding_is_constant(tmp_path):
    steps = np.arange(200)
    rounded = {
        "double": 0.3 * (steps % 9 + 1) / (steps % 9 + 1) + (steps % 7 == 0) * (0.1 + 0.2 - 0.3),
        "single": np.where(steps % 2, np.float32(0.3), 0.3),
        "zero": (steps % 7 == 0) * (0.1 + 0.2 - 0.3),
    }
    real = {"tiny": 1e-17 * np.sin(steps), "offset": 1e9 + np.sin(steps)}
    assert varying(pd.DataFrame(rounded | real)).tolist() == [False] * 3 + [True] * 2
    table = pd.DataFrame(rounded | real, DAYS) + np.outer(steps > 180, [0.01] * 3 + [0, 0])
    assert list(trained(table, tmp_path).predict()) == ["time", "tiny", "offset"]


def test_a_known_column_that_is_blank_in_the_future_is_not_filled_forward(tmp_path):
    table = promoted().assign(promo=lambda t: t["promo"] * 1.0, price=np.arange(600) % 7)
    run = trained(table, tmp_path, model__name=Lift, data__known=["promo", "price"])
    table.loc[table["ds"] >= DAYS[196], ["y", "promo"]] = np.nan
    with pytest.raises(UsageError, match="4 further rows with only 'promo'"):
        run.predict(table)

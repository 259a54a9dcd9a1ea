"""A run's activations, comparisons and kept epochs."""

import numpy as np
import pandas as pd
import pytest
import torch

import tsrep
from tests.cases import write_set
from tests.running import own_table
from tsrep.cli import main
from tsrep.data.cases.cases import Cases

QUIET = {"wandb.mode": "disabled", "report": False, "geometry.points": 600, "geometry.dim": 1}
FORECAST = QUIET | {"data.lookback": 12, "data.horizon": 4, "trainer.max_epochs": 3}
NEW = ["probe", "rank", "cka_start", "cka_previous"]


@pytest.fixture(scope="module")
def kept(tmp_path_factory):
    settings = FORECAST | {"keep_epochs": True}
    return tsrep.run(
        "forecast/dlinear", settings, data=own_table(), out=tmp_path_factory.mktemp("kept")
    )


def test_every_epoch_has_the_new_columns_and_a_kept_one_gives_them_again(kept):
    assert kept.geometry[NEW].notna().all(axis=None)
    for epoch in (0, 1):
        again, expected = kept.measure(epoch), kept.geometry.query(f"epoch == {epoch}")
        columns = ["epoch", "radius", *NEW]
        np.testing.assert_allclose(again[columns], expected[columns], rtol=1e-5)
    pictures = kept.folder.read_pictures()
    assert list(pictures["before"]) == list(pictures["after"]) == list(pictures["cka"]["layers"])
    assert pictures["cka"]["values"][0, 1] == pytest.approx(kept.geometry["cka_previous"].iloc[-2])


@pytest.mark.parametrize("split", [[0.7, 0.1, 0.2], [0.7, 0, 0.3]])
def test_noise_in_place_of_the_test_rows_changes_no_column(tmp_path, split):
    noisy, first = own_table(), round(200 * (1 - split[2]))
    noisy.iloc[first:] = np.random.default_rng(0).normal(size=(200 - first, 3))
    settings = FORECAST | {"trainer.max_epochs": 1, "data.split": split}
    clean, other = (
        tsrep.run("forecast/dlinear", settings, data=table, out=tmp_path / name)
        for name, table in (("clean", own_table()), ("noisy", noisy))
    )
    pd.testing.assert_frame_equal(clean.geometry, other.geometry, check_exact=True)
    assert clean.geometry["probe"].notna().all() == (split[1] > 0)


def test_each_token_comes_with_the_time_that_it_shows(kept):
    table = own_table()
    scaled = (table - table[:140].mean()) / table[:140].std(ddof=0)
    tokens = kept.activations(["input", "forecast"], pool=None, split="test")
    np.testing.assert_allclose(tokens["input"], scaled.loc[tokens.rows["input"]["time"]], atol=1e-5)
    assert tokens.rows["forecast"]["time"].agg(["min", "max"]).tolist() == list(
        table.index[[160, -1]]
    )
    pooled = kept.activations(["input"], split="val")
    means = scaled.rolling(12).mean().loc[pooled.rows["input"]["time"]]
    np.testing.assert_allclose(pooled["input"], means, atol=1e-5)


def test_the_file_holds_each_series_with_its_number_and_label(tmp_path):
    labels = ["a", "a long label"] * 50
    series = np.arange(100.0)[:, None, None] + np.zeros((100, 8, 1))
    write_set(tmp_path / "set", Cases.from_arrays(series, labels), None)
    settings = QUIET | {"trainer.max_epochs": 1, "geometry.enabled": False}
    run = tsrep.run("classify/cnn", settings, data=tmp_path / "set", out=tmp_path / "run")
    command = ["activations", str(run.path), "geometry.layers=[input,features]"]
    assert main([*command, f"out={tmp_path}/a.npz"]) == 0
    with np.load(tmp_path / "a.npz") as saved:
        numbers = saved["input/series"]
        assert len(numbers) == 80
        assert np.corrcoef(saved["input"][:, 0], numbers)[0, 1] == pytest.approx(1)
        assert saved["features/label"].tolist() == [labels[n - 1] for n in numbers]
        assert torch.equal(
            torch.from_numpy(saved["features"]), run.activations(["features"])["features"]
        )


def test_epochs_and_runs_are_compared_on_shared_windows(kept, tmp_path):
    command = ["compare", str(kept.path), str(kept.path), "checkpoint=[0,3]"]
    assert main([*command, f"out={tmp_path}/cka.csv"]) == 0
    table = pd.read_csv(tmp_path / "cka.csv", index_col="layer")
    expected = kept.geometry.query("epoch == 3")["cka_start"]
    np.testing.assert_allclose(np.diag(table), expected, rtol=1e-4)
    assert (tmp_path / "cka.pdf").stat().st_size

    settings = FORECAST | {"seed": 1, "data.horizon": 6, "geometry.enabled": False}
    other = tsrep.run("forecast/dlinear", settings, data=own_table(), out=tmp_path / "other")
    assert tsrep.compare(kept, other, layers=["input"], split="test").iloc[0, 0] == pytest.approx(1)
    with pytest.raises(tsrep.UsageError, match="keep_epochs=true"):
        other.measure(0)


def test_pretraining_is_probed_with_the_sets_labels(tmp_path):
    run = tsrep.run("smoke/pretrain", QUIET, out=tmp_path)
    assert run.geometry["probe"].min() > 0.5  # of three classes


def test_a_forecast_as_long_as_the_data_has_channels_follows_time(tmp_path):
    settings = FORECAST | {"data.horizon": 3, "trainer.max_epochs": 1, "geometry.enabled": False}
    run = tsrep.run("forecast/dlinear", settings, data=own_table(), out=tmp_path)
    rows = run.activations(["forecast"], pool=None).rows["forecast"]
    assert rows[["token", "channel"]][:3].to_numpy().tolist() == [[0, 0], [1, 0], [2, 0]]


def test_a_panels_probe_holds_a_date_out_of_every_series(tmp_path):
    rng, hours = np.random.default_rng(0), pd.date_range("2024", periods=400, freq="h")
    shared = rng.normal(size=400)
    panel = pd.concat(
        pd.DataFrame({"ID": name, "ds": hours, "y": shared + rng.normal(0, 0.1, 400)})
        for name in "abcdef"
    )
    settings = QUIET | {"data.lookback": 24, "data.horizon": 1, "model.ar_layers": [64]}
    settings |= {"trainer.max_epochs": 1, "geometry.enabled": False, "optim.lr": 0.001}
    run = tsrep.run("forecast/neuralprophet", settings, data=panel, out=tmp_path)
    assert run.measure(split="test", layers="ar.0")["probe"].item() < 0.1
    times = run.activations(["ar.0"]).rows["ar.0"]["time"]
    assert times.min() == hours[23]  # the last input step, as for any forecaster

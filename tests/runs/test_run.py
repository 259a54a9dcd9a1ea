import json
import math
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from tests.clouds import both_searches
from tests.forecasters import LEARNED, small_arguments
from tests.running import BARE, assert_identical, page_of, run, script_validation, weights
from tests.series import write_benchmark
from tests.wandb_history import read_history
from tsrep.cli import main
from tsrep.columns import PROFILES
from tsrep.data.named import load_named
from tsrep.folder import RunFolder
from tsrep.runs import tracking
from tsrep.tasks.forecast.data import ForecastData
from tsrep.tasks.forecast.task import ForecastTask


@pytest.fixture(scope="module")
def smoke(tmp_path_factory):
    return run(tmp_path_factory.mktemp("smoke"))


def test_a_plateau_halves_the_rate_and_small_gains_do_not_count(tmp_path, monkeypatch):
    script_validation(monkeypatch, [9, 5, 4.99, 4.98, 3, 3.5, 2.99, 3, 3, 3, 1])
    rates, real = [], ForecastTask.training_step

    def step(self, batch):
        rates.append(self.optimizers().param_groups[0]["lr"] * 1000)
        return real(self, batch)

    monkeypatch.setattr(ForecastTask, "training_step", step)
    optim = ("lr=8e-3", "decay=1", "plateau=2", "min_lr=1.5e-3", "min_delta=0.1", "patience=5")
    limits = ("trainer.max_epochs=20", "trainer.limit_train_batches=1")
    summary = run(tmp_path, *BARE, *limits, *(f"optim.{each}" for each in optim)).read_summary()
    assert rates == pytest.approx([8, 8, 8, 4, 4, 4, 2, 2, 1.5])
    assert (summary["epochs"], summary["best_epoch"]) == (9, 6)


def test_the_folder_holds_every_epoch_and_layer(smoke):
    geometry, metrics = smoke.read_geometry(), smoke.read_metrics()
    assert metrics["epoch"].tolist() == [0, 1, 2]
    assert metrics["train/loss"].isna().tolist() == [True, False, False]
    assert geometry["epoch"].tolist() == [0] * 7 + [1] * 7 + [2] * 7
    assert np.isfinite(geometry[list(PROFILES)]).all(axis=None)
    best = smoke.read_summary()["best_epoch"]
    assert best == metrics["val/mse"][1:].idxmin()
    assert set(geometry.dropna(subset="mapc_flat")["epoch"]) == {0, best}

    histograms = smoke.read_histograms().by_row
    for row in geometry.itertuples():
        curvatures = (512 - row.skipped) * row.dim * (row.width - row.dim)
        assert sum(histograms[row.epoch, row.layer]) == curvatures


def test_wandb_has_mse_and_geometry_in_every_epoch_on_one_axis(smoke):
    history = read_history(smoke.path, "epoch,val/*,train/*,test/*,geometry/*")
    rows = pd.DataFrame(history["rows"]).dropna(subset="val/mse").set_index("epoch")
    assert rows.index.tolist() == [0, 1, 2]
    assert rows["val/mse"].tolist() == pytest.approx(smoke.read_metrics()["val/mse"].tolist())
    for row in smoke.read_geometry().itertuples():
        for column in PROFILES:
            logged = rows.loc[row.epoch, f"geometry/{column}/{row.layer}"]
            assert logged == pytest.approx(getattr(row, column))
    assert {history["axes"][key] for key in history["keys"] if key != "epoch"} == {"epoch"}
    assert "test/mse" in history["keys"]


@pytest.mark.parametrize("column", PROFILES)
def test_wandb_charts_hold_the_profiles_from_the_input_on(smoke, column):
    files = smoke.wandb.rglob(f"{column}_table_*.json")
    points = max((json.loads(file.read_text())["data"] for file in files), key=len)
    by_epoch = smoke.read_geometry()[column].to_numpy().reshape(3, 7)
    expected = np.insert(by_epoch, 0, smoke.read_input()[column].item(), axis=1)
    assert [value for *_, value in points] == pytest.approx(expected[~np.isnan(expected)].tolist())


@pytest.mark.parametrize(("logged_in", "mode"), [(False, "offline"), (True, "online")])
def test_wandb_is_online_only_when_logged_in(monkeypatch, logged_in, mode):
    monkeypatch.setattr(tracking.wandb, "login", lambda prompt, verify: logged_in and not prompt)
    assert tracking.choose_mode("auto") == "offline"  # as $WANDB_MODE says
    monkeypatch.delenv("WANDB_MODE")
    assert tracking.choose_mode("auto") == mode


def test_weights_are_bit_identical_without_geometry(smoke, tmp_path):
    assert_identical(weights(run(tmp_path, *BARE)), weights(smoke))


@both_searches
def test_the_saved_config_repeats_the_run_with_either_search(smoke, tmp_path, search):
    again = run(tmp_path, "wandb.mode=disabled", f"geometry.search={search}", conf=smoke.config)
    assert again.read_summary()["geometry/search"].startswith(search)
    pd.testing.assert_frame_equal(again.read_metrics(), smoke.read_metrics(), check_exact=True)
    pd.testing.assert_frame_equal(again.read_geometry(), smoke.read_geometry(), check_exact=True)


def test_a_folder_that_holds_a_run_is_left_alone(smoke, capsys):
    before = smoke.config.read_bytes()
    run(smoke.path, "seed=1", status=2)
    assert "already holds a run" in capsys.readouterr().err
    assert smoke.config.read_bytes() == before


def test_training_stops_early_and_the_best_checkpoint_is_tested(tmp_path, monkeypatch):
    script_validation(monkeypatch, [0.1, 3, 2, 2.5, 2.5])
    folder = run(tmp_path, *BARE, "trainer.max_epochs=9", "optim.patience=2")
    summary = folder.read_summary()
    assert (summary["best_epoch"], summary["epochs"], summary["val/mse"]) == (2, 4, 2)
    assert torch.load(folder.checkpoint("last"), weights_only=True)["global_step"] == 4 * 4

    task = ForecastTask.load_from_checkpoint(folder.checkpoint("best"), "cpu", weights_only=True)
    data = ForecastData(
        load_named("synthetic"), lookback=24, horizon=12, batch_size=10_000, max_fill=5
    )
    [batch] = data.test_dataloader()
    error = (task.eval()(batch) - batch.future).detach().square().mean()
    assert summary["test/mse"] == pytest.approx(float(error), rel=1e-5)
    assert task.hparams["data"] == data.facts


@pytest.mark.parametrize(("errors", "best"), [([1, math.nan], None), ([1, 0.5, math.nan], 1)])
def test_nan_never_becomes_the_best_checkpoint(tmp_path, monkeypatch, errors, best):
    script_validation(monkeypatch, errors)
    folder = run(tmp_path, *BARE, "trainer.max_epochs=5", status=1)
    summary = folder.read_summary()
    assert (summary["status"], summary.get("best_epoch")) == ("diverged", best)
    assert folder.checkpoint("best").exists() == ("test/mse" in summary) == (best is not None)


def test_a_run_that_must_go_on_after_diverging_has_no_best(tmp_path):
    folder = run(tmp_path, *BARE, "optim.lr=1e30", "trainer.min_epochs=2", status=1)
    assert "best_epoch" not in folder.read_summary()


def test_a_diverged_model_is_reported_with_reasons(tmp_path):
    folder = run(tmp_path, "optim.lr=1e30", "wandb.mode=disabled", status=1)
    assert folder.read_geometry()["reason"][7:].str.contains("not finite").all()
    assert "diverged in epoch 1" in page_of(folder)


@pytest.mark.parametrize(
    ("setting", "validated"),
    [("trainer.check_val_every_n_epoch=2", [0, 2]), ("trainer.limit_val_batches=0", [])],
)
def test_an_epoch_without_validation_has_no_validation_score(tmp_path, setting, validated):
    folder = run(tmp_path, *BARE, setting, "trainer.max_epochs=3")
    metrics = folder.read_metrics().reindex(columns=["epoch", "val/mse"])
    assert metrics.dropna()["epoch"].tolist() == validated
    assert folder.read_summary()["best_epoch"] == max(validated, default=3)


def test_the_test_rows_decide_nothing(tmp_path):
    def trained(name, change):
        file = tmp_path / name / "national_illness.csv"
        table = write_benchmark(file, 966, 7)
        table.iloc[-193:] += change * np.random.default_rng(1).normal(size=(193, 7))
        table.to_csv(file)
        settings = ("data.name=illness", f"data.root={file.parent}", "wandb.mode=disabled")
        return run(tmp_path / name / "run", *settings, "geometry.layers=[projection]")

    clean, noisy = trained("clean", 0), trained("noisy", 100)
    assert_identical(weights(clean, "best"), weights(noisy, "best"))
    pd.testing.assert_frame_equal(clean.read_metrics(), noisy.read_metrics(), check_exact=True)
    pd.testing.assert_frame_equal(clean.read_geometry(), noisy.read_geometry(), check_exact=True)
    assert noisy.read_summary()["test/mse"] > 10 * clean.read_summary()["test/mse"]


@pytest.mark.parametrize(
    ("name", "mse", "mae"), [("ETTh1", 1.2944, 0.7132), ("ETTh2", 0.4317, 0.4216)]
)
def test_repeating_the_last_value_scores_as_published(real_data, tmp_path, name, mse, mae):
    summary = run(tmp_path, f"data.name={name}", *BARE, conf="forecast/repeat").read_summary()
    assert (round(summary["test/mse"], 4), round(summary["test/mae"], 4)) == (mse, mae)
    assert summary["test/windows"] == 2785


def test_the_report_is_self_contained_and_keeps_text_as_text(smoke, tmp_path):
    folder = RunFolder(Path(shutil.copytree(smoke.path, tmp_path / "copy", symlinks=True)))
    geometry = folder.read_geometry().replace({"layer": {"projection": "<script>$\\oops$"}})
    folder.write_geometry(geometry, folder.read_histograms())
    assert main(["report", str(folder.path)]) == 0
    page = page_of(folder)
    assert re.findall(r'(?:src|href)="(\w+):', page) == ["data"] * 11  # ten figures and the icon
    assert page.index("<h2>Findings") == page.index("<h2>")
    assert "&lt;script&gt;" in page
    assert "<script>" not in page
    assert f"{folder.read_summary()['test/mse']:#.5g}" in page


@pytest.mark.parametrize("name", LEARNED)
def test_every_model_runs_on_illness_with_every_column_filled(name, tmp_path):
    write_benchmark(tmp_path / "national_illness.csv", 966, 7)
    settings = [f"model.{key}={value}" for key, value in small_arguments(name).items()]
    settings += ["data.name=illness", f"data.root={tmp_path}", "data.target=3"]
    settings += ["trainer.max_epochs=1", "trainer.limit_train_batches=2", "wandb.mode=disabled"]
    settings += ["geometry.points=1000", "geometry.dim=2", "geometry.estimators=[MLE]"]
    folder = run(tmp_path / "run", *settings, conf=f"forecast/{name}")
    assert folder.read_summary()["test/windows"] == 193 - 24 + 1
    geometry = folder.read_geometry()
    assert geometry[["id", "id_MLE", "mapc", "mapc_flat"]].notna().all(axis=None)
    # Some 600 weeks of a slow series are too few for a layer that only passes it on.
    too_slow = geometry["reason"].str.contains("id_distinct: the series is too short")
    assert geometry["id_distinct"].isna().equals(too_slow)
    assert not too_slow.all()

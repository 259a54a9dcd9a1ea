import subprocess
import sys

import pandas as pd
import pytest
import torch
from lightning import Trainer

from tests.running import BARE, assert_identical, own_table, run_on, weights
from tests.series import small_series
from tests.wandb_history import read_history
from tsrep.config.loading import saved_config
from tsrep.runs.build import build_task
from tsrep.tasks.forecast.data import ForecastData

SETTINGS = ("trainer.max_epochs=2", "geometry.layers=[forecast]", "geometry.dim=2")


def dlinear(folder, *settings):
    return run_on(folder, own_table(), *SETTINGS, *settings, conf="forecast/dlinear")


@pytest.fixture(scope="module")
def on_two(tmp_path_factory):
    return dlinear(tmp_path_factory.mktemp("two"), "trainer.devices=2")


@pytest.mark.parametrize("devices", [2, 3, 8])
def test_ranks_share_every_batch_and_score_every_window_once(devices):
    def loaders(rank, count=devices):
        data = ForecastData(small_series(split=(200, 5, 103)), lookback=8, horizon=3, batch_size=24)
        data.share_among(count, rank)
        return (
            list(data.train_dataloader()),
            list(data.val_dataloader()),
            list(data.test_dataloader()),
        )

    for alone, *shares in zip(loaders(0, 1), *map(loaders, range(devices)), strict=True):
        for whole, *parts in zip(alone, *shares, strict=True):
            scored = [part.start[part.future.isfinite().all((1, 2))] for part in parts]
            assert sorted(torch.cat(scored).tolist()) == sorted(whole.start.tolist())


def test_two_processes_score_a_checkpoint_as_one_does(on_two):
    _, task, data = build_task(saved_config(on_two))
    task.load_state_dict(weights(on_two, "best"))
    trainer = Trainer(accelerator="cpu", logger=False, enable_progress_bar=False)
    [scores] = trainer.test(task, datamodule=data, verbose=False)
    assert scores["test/windows"] == 37  # which two ranks cannot share evenly
    assert {key: on_two.read_summary()[key] for key in scores} == pytest.approx(scores, rel=1e-6)


def test_two_processes_train_as_one_does_and_log_geometry_once(on_two, tmp_path):
    alone = dlinear(tmp_path, "wandb.mode=disabled")
    torch.testing.assert_close(weights(on_two), weights(alone))
    pd.testing.assert_frame_equal(on_two.read_metrics(), alone.read_metrics(), rtol=1e-4)
    rows = pd.DataFrame(read_history(on_two.path, "epoch,geometry/id/forecast")["rows"]).dropna()
    assert rows["epoch"].tolist() == [0, 1, 2]
    assert rows["geometry/id/forecast"].tolist() == pytest.approx(
        alone.read_geometry()["id"].tolist(), rel=1e-3
    )


def test_a_run_on_two_devices_resumes(on_two, tmp_path):
    dlinear(tmp_path, "trainer.devices=2", "trainer.max_epochs=1")
    resumed = dlinear(tmp_path, "trainer.devices=2", "resume=true")
    assert_identical(weights(resumed), weights(on_two))


def test_sigterm_ends_a_run_on_two_devices(tmp_path):
    command = [sys.executable, "-u", "-m", "tsrep", "run", "conf=smoke/forecast", *BARE]
    command += ["trainer.accelerator=cpu", "trainer.devices=2", "trainer.max_epochs=999"]
    command += ["optim.patience=999", f"out={tmp_path}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            next(line for line in process.stdout if line.startswith("epoch 2"))
            process.terminate()
            assert process.wait(60) == 143
        finally:
            process.kill()


@pytest.mark.cuda
def test_two_gpus_train_as_the_cpu_does(on_two, tmp_path):
    if torch.cuda.device_count() < 2:
        pytest.skip("needs two GPUs")
    on_gpus = dlinear(tmp_path, "trainer.devices=2", "trainer.accelerator=cuda")
    assert on_gpus.read_summary()["test/mse"] == pytest.approx(
        on_two.read_summary()["test/mse"], rel=1e-3
    )

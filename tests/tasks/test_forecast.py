import numpy as np
import pandas as pd
import pytest
import torch
from lightning import Trainer

from tests.series import small_series
from tsrep.tasks.forecast.data import ForecastData
from tsrep.tasks.forecast.task import ForecastTask

OPTIM = {"lr": 1e-4, "hold": 2, "decay": 0.5}


def scores(series, batch_size=32, target=None):
    data = ForecastData(series, lookback=8, horizon=3, batch_size=batch_size, target=target)
    task = ForecastTask({"name": "repeat"}, data.facts, OPTIM)
    trainer = Trainer(accelerator="cpu", logger=False, enable_progress_bar=False)
    [validated] = trainer.validate(task, datamodule=data, verbose=False)
    [tested] = trainer.test(task, datamodule=data, verbose=False)
    return validated | tested


def repeat_errors(values, first, stop):
    return np.stack([values[row : row + 3] - values[row - 1] for row in range(first, stop - 2)])


@pytest.mark.parametrize("batch_size", [1, 32, 128])
def test_every_window_counts_once_whatever_the_batch_size(batch_size):
    values = small_series().values * [1, 1000]
    values[[302, 405]] += 50 * values.std(0)  # each is only in its split's last window
    std = values[:200].std(0)
    val, test = repeat_errors(values, 200, 303), repeat_errors(values, 303, 406)
    found = scores(small_series(values), batch_size)
    for name in ("mse", "mae", "mae_original", "rmse_original"):  # this model is the baseline
        assert found.pop(f"test/baseline_{name}") == found[f"test/{name}"]
    assert found == pytest.approx(
        {
            "val/mse": np.mean((val / std) ** 2),
            "val/mae": np.mean(np.abs(val / std)),
            "test/mse": np.mean((test / std) ** 2),
            "test/mae": np.mean(np.abs(test / std)),
            "test/mae_original": np.mean(np.abs(test)),
            "test/rmse_original": np.sqrt(np.mean(test**2)),
            "test/windows": 101,
            "test/baseline_period": 1,
            "test/difference_se": 0,
            "test/difference_blocks": 9,
        }
    )


def test_units_change_only_the_original_scores():
    values = small_series().values
    plain, rescaled = scores(small_series(values)), scores(small_series(1000 * values + 5))
    assert rescaled["val/mse"] == pytest.approx(plain["val/mse"])
    assert rescaled["test/mse"] == pytest.approx(plain["test/mse"])
    assert rescaled["test/rmse_original"] == pytest.approx(1000 * plain["test/rmse_original"])


def test_two_epochs_run_at_the_full_rate_and_each_later_one_at_half_the_last():
    data = ForecastData(small_series(), lookback=8, horizon=3, batch_size=32)
    task = ForecastTask({"name": "autoformer", "d_model": 4, "d_ff": 4}, data.facts, OPTIM)
    optimizer, schedule = task.configure_optimizers().values()
    rates = []
    for _ in range(4):
        rates += schedule.get_last_lr()
        optimizer.step()
        schedule.step()
    assert rates == pytest.approx([1e-4, 1e-4, 5e-5, 2.5e-5])


def test_one_target_among_many_inputs_is_scored_in_its_own_units():
    values = np.random.default_rng(0).normal(size=(406, 7)) * 10.0 ** np.arange(7)
    errors = repeat_errors(values[:, 2], 303, 406)
    among_others = scores(small_series(values), target="channel2")
    assert among_others["test/mae_original"] == pytest.approx(np.mean(np.abs(errors)))
    assert among_others["test/mse"] == pytest.approx(np.mean(errors**2) / values[:200, 2].var())
    assert scores(small_series(values).select(["channel2"])) == pytest.approx(among_others)


def test_missing_values_count_in_no_score_and_no_loss():
    values = small_series().values * [1, 1000]
    values[7::10, 0] = np.nan
    data = ForecastData(small_series(values), lookback=8, horizon=3, batch_size=190, max_fill=1)
    task = ForecastTask({"name": "repeat"}, data.facts, OPTIM)
    trainer = Trainer(
        accelerator="cpu",
        max_epochs=1,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
    )
    trainer.fit(task, datamodule=data)
    loss = trainer.callback_metrics["train/loss"]
    [tested] = trainer.test(task, datamodule=data, verbose=False)

    last, std = pd.DataFrame(values).ffill().to_numpy(), np.nanstd(values[:200], 0)
    train, test = (
        np.stack([values[row : row + 3] - last[row - 1] for row in rows])
        for rows in (range(8, 198), range(303, 404))
    )
    assert float(loss) == pytest.approx(np.nanmean((train / std) ** 2), rel=1e-5)
    assert tested["test/mse"] == pytest.approx(np.nanmean((test / std) ** 2), rel=1e-5)
    assert tested["test/mae_original"] == pytest.approx(np.nanmean(np.abs(test)), rel=1e-5)


@pytest.mark.parametrize("name", ["adam", "radam"])
def test_weight_decay_shrinks_each_weight_apart_from_its_gradient(name):
    data = ForecastData(small_series(), lookback=8, horizon=3, batch_size=32)
    optim = {"name": name, "lr": 0.1, "weight_decay": 2}
    task = ForecastTask({"name": "dlinear", "window": 3}, data.facts, optim)
    weight = next(task.parameters())
    before, weight.grad = weight.detach().clone(), torch.zeros_like(weight)
    optimizer = task.configure_optimizers()["optimizer"]
    optimizer.step()
    torch.testing.assert_close(weight.detach(), 0.8 * before)

import numpy as np
import pandas as pd
import pytest
import torch
from lightning import Trainer
from scipy import stats

from tests.cases import noise
from tests.running import BARE, own_table, page_of, run, run_on
from tests.series import small_series
from tsrep.config.loading import saved_config
from tsrep.data.cases.cases import Cases
from tsrep.data.cases.classes import ClassificationData
from tsrep.data.cases.settings import CaseConfig
from tsrep.runs.build import build_task
from tsrep.tasks.baselines import Difference
from tsrep.tasks.classify.task import ClassifyTask
from tsrep.tasks.forecast.data import ForecastData
from tsrep.tasks.forecast.task import ForecastTask
from tsrep.tasks.seasonal import best_period


def scores_of(task, data):
    trainer = Trainer(accelerator="cpu", logger=False, enable_progress_bar=False)
    return trainer.test(task, datamodule=data, verbose=False)[0]


def error_of(values, window=None, times=None):
    difference = Difference(window)
    difference.add(torch.as_tensor(values), times)
    return difference.scores()


def test_separate_series_give_the_standard_error_of_the_mean():
    values, difference = torch.randn(50, generator=torch.Generator().manual_seed(0)), Difference()
    for part in values.split(7):
        difference.add(part)
    expected = {"difference_se": stats.sem(values.double()), "difference_blocks": 50}
    assert difference.scores() == pytest.approx(expected)


def test_neither_order_nor_repeats_nor_fillers_change_the_error():
    random = np.random.default_rng(0)
    values, order = random.normal(size=200), torch.tensor(random.permutation(400) % 200)
    plain = error_of(values, (4, 4))
    assert plain["difference_se"] == pytest.approx(stats.sem(values.reshape(10, 20).mean(1)))
    times = torch.cat([order, torch.tensor([999])])
    assert error_of(np.append(values[order], np.nan), (4, 4), times) == pytest.approx(plain)


def test_overlapping_windows_of_equal_models_differ_about_one_time_in_twenty():
    steps = np.random.default_rng(0).normal(size=(400, 600))
    alarms = 0
    for values in np.lib.stride_tricks.sliding_window_view(steps, 48, axis=1).mean(2):
        error, blocks = error_of(values, (48, 48)).values()
        alarms += abs(values.mean()) > stats.t.ppf(0.975, blocks - 1) * error
    assert alarms / len(steps) < 0.09


def test_a_test_of_few_windows_gives_no_error():
    assert error_of(np.arange(100.0), (24, 24)) == {}


@pytest.mark.parametrize("batch_size", [7, 128])
def test_a_forecasts_figures_and_error_follow_from_its_windows(batch_size):
    values = small_series().values * [1, 1000]
    data = ForecastData(small_series(values), lookback=8, horizon=3, batch_size=batch_size)
    task = ForecastTask({"name": "repeat"}, data.facts, {})
    task.network.forward = lambda past: torch.zeros_like(past[:, :3])  # the training mean
    scores, arrays = scores_of(task, data), task.figure_data(data)

    scaled = (values - values[:200].mean(0)) / values[:200].std(0)
    truth = np.stack([scaled[row : row + 3] for row in range(303, 404)])
    model, naive = truth**2, (truth - scaled[302:403, None]) ** 2
    assert scores["test/baseline_mse"] == pytest.approx(naive.mean(), rel=1e-5)
    assert arrays["steps_ahead/model"] == pytest.approx(model.mean((0, 2)), rel=1e-5)
    assert arrays["steps_ahead/baseline"] == pytest.approx(naive.mean((0, 2)), rel=1e-5)
    expected = error_of(model - naive, (8, 3))["difference_se"]
    assert scores["test/difference_se"] == pytest.approx(expected, rel=1e-4)

    assert arrays["forecasts/first_steps"].tolist() == [304, 354, 404]
    assert arrays["forecasts/truth"][1] == pytest.approx(values[353:356], rel=1e-4)
    assert arrays["forecasts/past"][1] == pytest.approx(values[345:353], rel=1e-4)
    assert arrays["forecasts/forecast"][1, 0] == pytest.approx(values[:200].mean(0))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("period", "horizon"), [(1, 5), (7, 1), (12, 30)])
def test_the_period_is_the_season_and_not_a_multiple_or_a_chance(seed, period, horizon):
    random = np.random.default_rng(seed)
    season = np.resize(3 * random.normal(size=(period, 2)), (3000, 2))
    windows = torch.tensor(season + random.normal(size=(3000, 2))).unfold(0, 40 + horizon, 1).mT
    future = windows[:, 40:].masked_fill(torch.rand(windows[:, 40:].shape) < 0.2, torch.nan)
    assert best_period(windows[:, :40], future) == period


@pytest.mark.parametrize("conf", ["forecast/repeat", "forecast/neuralprophet"])
def test_the_baseline_repeats_the_training_rows_season(tmp_path, conf):
    random = np.random.default_rng(0)
    values = np.append(np.resize([0, 5, 1], 320), np.resize([0, 5], 80)) + random.random(400)
    table = pd.DataFrame({"y": values}, pd.date_range("2024-01-01", periods=400, name="ds"))
    folder = run_on(tmp_path, table, *BARE, conf=conf)
    errors = [values[row : row + 4] - values[row - np.r_[3, 2, 1, 3]] for row in range(320, 397)]
    assert folder.read_summary()["test/baseline_mae_original"] == pytest.approx(
        np.abs(errors).mean(), rel=1e-4
    )
    page = page_of(folder)
    assert "repeating the last 3 steps" in page
    assert "last value" not in page


def test_two_devices_gather_the_error_and_the_figures_that_one_does(tmp_path):
    settings = (*BARE, "trainer.devices=2")
    folder = run_on(tmp_path, own_table(400), *settings, conf="forecast/dlinear")
    _, task, data = build_task(saved_config(folder))
    task.load_state_dict(torch.load(folder.checkpoint("best"), weights_only=True)["state_dict"])
    alone, summary = scores_of(task, data), folder.read_summary()
    assert (alone["test/windows"], alone["test/difference_blocks"]) == (77, 4)
    assert {key: summary[key] for key in alone} == pytest.approx(alone, rel=1e-5)
    for name, array in task.figure_data(data).items():
        kind, part = name.split("/")
        if part not in ("channels", "series"):
            assert folder.read_figure_data()[kind][part] == pytest.approx(array, rel=1e-5)


def test_a_classifiers_baseline_is_the_commonest_class_in_training_not_in_the_test():
    series = noise().series
    train = Cases.from_arrays(series, np.repeat([0, 1, 2], [4, 14, 2]))
    test = Cases.from_arrays(series, np.repeat([0, 1, 2], [12, 5, 3]))
    data = ClassificationData(train, test, CaseConfig(validation=0))
    task = ClassifyTask({"name": "cnn"}, data.facts, {}).eval()
    scores, truth = scores_of(task, data), data.test.target
    gains = (task(data.test).argmax(1) == truth).double() - (truth == 1).double()
    assert scores["test/baseline_accuracy"] == 0.25
    assert scores["test/difference_se"] == pytest.approx(stats.sem(gains))


@pytest.mark.parametrize("lookback", [0, 3])
def test_neuralprophet_repeats_the_last_value_only_if_it_has_lags(lookback, tmp_path):
    values = np.random.default_rng(0).normal(size=200).cumsum()
    table = pd.DataFrame({"ds": pd.date_range("2024-01-01", periods=200), "y": values})
    table.to_csv(tmp_path / "own.csv", index=False)
    settings = [f"data.path={tmp_path}/own.csv", f"data.lookback={lookback}", "data.horizon=1"]
    settings += ["trainer.max_epochs=1", "optim.lr=0.01", *BARE]
    summary = run(tmp_path / "run", *settings, conf="forecast/neuralprophet").read_summary()
    expected = pytest.approx(np.abs(np.diff(values)[-40:]).mean(), rel=1e-4) if lookback else None
    assert summary.get("test/baseline_mae_original") == expected

"""The solver against other libraries' solutions, and against the network that it fits."""

import numpy as np
import pytest
import torch
from sklearn.linear_model import LinearRegression, QuantileRegressor

from tests.planted import built, fit, predict, table
from tsrep.tasks.neuralprophet.problem import Problem, Weights

PLAIN = ("data.split=[1,0,0]", "model.changepoints=0", "model.weekly=false", "model.recency=1")


@pytest.mark.parametrize(
    ("loss", "oracle"),
    [
        ("mse", LinearRegression()),
        ("mae", QuantileRegressor(alpha=0)),
        ("{}:undershooting", QuantileRegressor(alpha=0, quantile=0.9)),
    ],
)
def test_it_reaches_the_regression_of_the_same_loss(tmp_path, loss, oracle):
    random, costs = np.random.default_rng(0), tmp_path / "costs.py"
    costs.write_text("def undershooting(p, t):\n    return (9 * (t - p)).maximum(p - t)\n")
    x, time = random.normal(size=600), np.arange(600)
    y = 50 + 0.01 * time + 8 * x + random.gamma(2, 1, 600)
    settings = ("model.future_regressors=[x]", f"model.loss={loss.format(costs)}")
    found = predict(fit(tmp_path, table(600, x=x, y=y), *PLAIN, *settings), "output=history")
    features = np.column_stack([time, x])
    np.testing.assert_allclose(found["y"], oracle.fit(features, y).predict(features), atol=0.1)


def test_linear_lags_are_those_of_a_direct_autoregression(tmp_path):
    y = np.random.default_rng(0).normal(size=2000)
    for step in range(2, 2000):
        y[step] += 1.2 * y[step - 1] - 0.4 * y[step - 2]
    settings = ("data.lookback=4", "data.horizon=3", "model.growth=flat", "model.yearly=false")
    folder = fit(tmp_path, table(2000, y=y), *PLAIN, *settings, "model.loss=mse")
    found = predict(folder, "output=history").pivot(index="origin", columns="step", values="y")
    past, future = np.split(np.lib.stride_tricks.sliding_window_view(y, 7), [4], axis=1)
    np.testing.assert_allclose(found, LinearRegression().fit(past, future).predict(past), atol=0.1)


def test_it_fits_the_very_forecast_that_the_network_makes(tmp_path):
    columns = dict(zip("yxw", 5 + np.random.default_rng(0).normal(size=(3, 120)), strict=True))
    frame = table(120, ID=np.repeat(["a", "b"], 60), **columns)
    settings = (
        *("data.lookback=3", "data.horizon=2", "data.split=[1,0,0]", "model.local=[trend,weekly]"),
        *("model.future_regressors.x.mode=multiplicative", "model.lagged_regressors.w.lags=4"),
    )
    task, data = built(tmp_path, frame, *settings)
    problem = Problem(data.train, data.metadata, task.settings, end=1.0)
    weights = Weights(*(torch.randn_like(block) / 3 for block in problem.start()))
    problem.store(weights, task.network)
    forecast = task(data.train.take(slice(None)))[..., 0]
    torch.testing.assert_close(forecast, problem.forecast(weights).float(), atol=1e-4, rtol=1e-4)

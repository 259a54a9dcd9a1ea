"""What every model in the registry must do."""

import subprocess
import sys

import pytest
import torch
from lightning import Trainer

from tests.forecasters import LEARNED, build, forecast_and_probes, inputs, outputs, small_arguments
from tests.series import small_series
from tsrep.config.loading import load_config
from tsrep.config.recipes import bundled_recipes
from tsrep.errors import UsageError
from tsrep.models.forecaster import Shape
from tsrep.registry import FORECASTERS, model_class
from tsrep.tasks.forecast.data import ForecastData
from tsrep.tasks.forecast.task import ForecastTask

every_model = pytest.mark.parametrize("name", LEARNED)


def test_every_model_has_a_recipe():
    assert {f"forecast/{name}" for name in FORECASTERS} <= bundled_recipes().keys()


@pytest.mark.parametrize(
    ("name", "overrides", "expected"),
    [
        ("transformer", [], 10_540_039),
        ("informer", [], 11_328_007),
        ("autoformer", [], 10_535_943),
        # The specification counts a complex weight once; here it is two real ones.
        ("fedformer", [], 14_464_519 + 5_767_168),
        ("patchtst", [], 35_168),
        ("patchtst", ["model.d_model=128", "model.d_ff=256", "model.heads=16"], 548_704),
        ("dlinear", [], 18_624),
        ("itransformer", [], 841_568),
    ],
)
def test_a_recipe_has_the_published_number_of_parameters(name, overrides, expected):
    arguments = load_config([f"conf=forecast/{name}", *overrides]).model
    model = model_class(arguments.pop("name"))(Shape(96, 96, 7, 4), **arguments)
    assert sum(parameter.numel() for parameter in model.parameters()) == expected


@every_model
def test_in_evaluation_a_window_feels_neither_its_batch_nor_the_random_state(name):
    model, (past, calendar) = build(name), inputs(32)
    layers = [*model.probes, "forecast"]  # a module through which the result passes last
    together = outputs(model, past, calendar, layers=layers)
    torch.manual_seed(99)
    alone = outputs(model, past[5:6], calendar[5:6], layers=layers)
    expected = {layer: value[5:6] for layer, value in together.items()}
    torch.testing.assert_close(alone, expected, rtol=0, atol=1e-12)


@every_model
def test_every_parameter_gets_a_gradient(name):
    model = build(name).train()
    model(*inputs(4)).square().mean().backward()
    for key, parameter in model.named_parameters():
        assert parameter.grad is not None, key
        # A bias that feeds a softmax or a decomposition can cancel exactly.
        assert key.endswith("bias") or parameter.grad.any(), key


@every_model
@pytest.mark.parametrize(
    "shape", [Shape(95, 31, 1, 4), Shape(9, 1, 2, 1), Shape(36, 60, 7, 2), Shape(96, 720, 2, 5)]
)
def test_any_shape_trains_and_every_layer_knows_its_moments(name, shape):
    model, batch = build(name, shape), inputs(2, shape)
    forecast = model.train()(*batch)
    assert forecast.shape == (2, shape.horizon, shape.channels)
    assert forecast.isfinite().all()
    depth = max(layer.count(".") for layer, _ in model.named_modules()) + 1
    everything = [".".join("*" * parts) for parts in range(1, min(depth, 4) + 1)]
    for layer, output in outputs(model.eval(), *batch, layers=everything).items():
        moments = model.moments(layer, torch.tensor([0, 9]))
        assert moments is None or moments.shape == output.shape[:-1], layer


@every_model
@pytest.mark.parametrize("precision", ["mixed", "true"])
def test_half_precision_trains(name, precision):
    dtype = torch.float32 if precision == "mixed" else torch.bfloat16
    model = build(name).to(dtype).train()
    with torch.autocast("cpu", enabled=precision == "mixed"):
        forecast = model(*(tensor.to(dtype) for tensor in inputs(2)))
    forecast.float().square().mean().backward()
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())


@pytest.mark.parametrize(
    ("name", "layer", "expected"),
    [
        ("autoformer", "encoder.1.season2", range(100, 140)),
        ("fedformer", "projection", range(120, 157)),
        ("transformer", "encoder.1", range(100, 140)),
        ("informer", "encoder.1", range(100, 140, 2)),
        ("informer", "decoder.0", range(120, 157)),
        ("dlinear", "trend", range(140, 157)),
        ("patchtst", "head", range(140, 157)),
        ("itransformer", "head", range(140, 157)),
    ],
)
def test_moments_are_the_rows_that_points_stand_for(name, layer, expected):
    assert build(name).moments(layer, torch.tensor([100]))[0].tolist() == list(expected)


def test_the_channels_of_one_moment_are_one_moment():
    # Windows one stride apart have 4 of their 5 patches in common, in each of 3 channels.
    first, second = build("patchtst").moments("encoder.0", torch.tensor([0, 8]))
    assert torch.equal(first[:, 1:], second[:, :-1])
    assert len(torch.cat([first, second]).unique()) == 6
    tokens = build("itransformer").moments("channels.0", torch.tensor([0, 1]))
    assert len(tokens.unique()) == 2


@pytest.mark.parametrize("name", [name for name in LEARNED if "heads" in small_arguments(name)])
def test_any_number_of_heads_that_divides_the_width_runs(name):
    for heads in (1, 4, 8):
        assert build(name, heads=heads)(*inputs(2)).isfinite().all()
    with pytest.raises(UsageError, match=r"model\.heads=15 must divide model\.d_model=128"):
        build(name, heads=15, d_model=128)


RELOAD = """
import sys, torch
from pathlib import Path
from tests.forecasters import forecast_and_probes
from tsrep.tasks.forecast.task import ForecastTask
torch.manual_seed(123)
for file in Path(sys.argv[1]).glob("*.ckpt"):
    task = ForecastTask.load_from_checkpoint(file, "cpu", weights_only=True)
    torch.save(forecast_and_probes(task), file.with_suffix(".pt"))
"""


def test_a_checkpoint_forecasts_the_same_in_a_new_process_under_another_seed(tmp_path):
    data = ForecastData(small_series(), lookback=40, horizon=17, batch_size=8)
    expected = {}
    for name in LEARNED:
        optim = {"lr": 0.01, "hold": 1, "decay": 1.0}
        task = ForecastTask({"name": name, **small_arguments(name)}, data.facts, optim)
        settings = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
        trainer = Trainer(accelerator="cpu", max_steps=3, limit_val_batches=0, **settings)
        trainer.fit(task, datamodule=data)
        trainer.save_checkpoint(tmp_path / f"{name}.ckpt", weights_only=False)
        expected[name] = forecast_and_probes(task)

    subprocess.run([sys.executable, "-c", RELOAD, tmp_path], check=True)
    reloaded = {name: torch.load(tmp_path / f"{name}.pt") for name in LEARNED}
    torch.testing.assert_close(reloaded, expected, rtol=0, atol=0)

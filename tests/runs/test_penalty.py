import signal

import pandas as pd
import pytest
import torch

import tsrep
from experiments.clouds import autoregressive
from tests.running import BARE, assert_identical, run, signal_before, weights
from tsrep.cli import main
from tsrep.folder import RunFolder
from tsrep.probing.penalty import Penalty

# On a shorter series the columns' errors would hide the change.
SERIES = pd.DataFrame(autoregressive(6, 0.7, steps=10_000)).add_prefix("c")
SMALL = {
    **{"data.lookback": 32, "data.horizon": 4, "data.scoring_stride": 50, "optim.lr": 0.003},
    **{"model.encoder_layers": 1, "model.patch_length": 4, "model.stride": 4, "model.dropout": 0},
    **{"trainer.max_epochs": 1, "trainer.limit_train_batches": 60, "trainer.accelerator": "cpu"},
    **{"geometry.enabled": False, "wandb.mode": "disabled", "report": False},
}


def measured(out, penalty):
    trained = tsrep.run("forecast/patchtst", SMALL | penalty, data=SERIES, out=out, quiet=True)
    return trained.measure("last", layers=["encoder.0"], points=30_000).iloc[0]


@pytest.fixture(scope="module")
def without(tmp_path_factory):
    return measured(tmp_path_factory.mktemp("without"), {})


@pytest.mark.parametrize("weight", [1, -1])
@pytest.mark.parametrize(
    ("key", "column"), [("id", "id_distinct"), ("curvature", "curvature_x_radius")]
)
def test_a_penalty_moves_the_measured_column(tmp_path, without, key, column, weight):
    ratio = measured(tmp_path, {f"penalty.{key}": weight})[column] / without[column]
    assert ratio < 0.85 if weight > 0 else ratio > 1.15


def test_its_own_pass_leaves_no_trace_in_training(tmp_path):
    plain = run(tmp_path / "plain", *BARE, conf="smoke/classify")
    faint = run(tmp_path / "faint", *BARE, "penalty.id=1e-30", conf="smoke/classify")
    assert faint.read_metrics()["train/loss"].equals(plain.read_metrics()["train/loss"])
    assert "train/penalty" in faint.read_metrics()
    assert "train/penalty" not in plain.read_metrics()


@pytest.mark.parametrize("conf", ["smoke/pretrain", "smoke/forecast"])
def test_a_penalised_run_resumes_exactly(tmp_path, monkeypatch, conf):
    whole = run(tmp_path / "whole", *BARE, "penalty.id=1", conf=conf)
    signal_before(monkeypatch, RunFolder, "write_last_checkpoint", 2)
    stopped = run(tmp_path / "part", *BARE, "penalty.id=1", conf=conf, status=128 + signal.SIGINT)
    assert main(["run", f"out={stopped.path}", "resume=true"]) == 0
    assert_identical(weights(stopped), weights(whole))


@pytest.mark.parametrize(
    ("conf", "settings", "message"),
    [
        ("smoke/forecast", ["penalty.layer=encoder.*"], "one of encoder.0, encoder.1"),
        ("smoke/forecast", ["penalty.layer=decomposition"], "No weight that is trained"),
        ("smoke/forecast", ["penalty.layer=encodr"], "encoder"),
        ("smoke/forecast", ["data.batch_size=2"], "Raise data.batch_size"),
        ("smoke/forecast", ["trainer.precision=bf16-true"], "float32 weights"),
        ("smoke/neuralprophet", [], "takes no penalty"),
    ],
)
def test_a_penalty_that_could_not_act_is_refused(tmp_path, capsys, conf, settings, message):
    run(tmp_path / "run", "penalty.id=1", *settings, conf=conf, status=2)
    assert message in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


def layer_penalty(example, weight=1):
    model = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.Tanh())
    return model, Penalty(model, model, None, example, layer="1", dimension=0, curvature=weight)


def test_no_batch_gives_the_layer_a_larger_gradient_than_1_in_units_of_its_radius():
    batches = torch.randn(12, 32, 24, 8) ** 3
    model, penalty = layer_penalty(batches[0])
    sizes = []

    def watch(_module, _inputs, output):
        radius = output.detach().flatten(0, 1).var(0).sum().sqrt()
        output.register_hook(lambda gradient: sizes.append(float(gradient.norm() * radius)))

    model[1].register_forward_hook(watch)
    for batch in batches:
        penalty(batch).backward()
    assert max(sizes) == pytest.approx(1)


def test_raising_the_curvature_does_not_stretch_the_layer():
    batch = torch.randn(32, 24, 8) * torch.arange(1, 9)
    model, penalty = layer_penalty(batch, -1)
    outputs = []
    model[1].register_forward_hook(lambda _module, _inputs, output: outputs.append(output))
    [gradient] = torch.autograd.grad(penalty(batch), outputs)
    points, step = outputs[0].detach().flatten(0, 1), gradient.flatten(0, 1)
    change = (points + step).T.cov() - (points - step).T.cov()
    assert change.norm() * len(points) < 1e-2 * step.norm() * points.norm()
    assert step.norm() > 0


def test_a_penalty_that_no_batch_is_large_enough_for_stops_the_run():
    _, penalty = layer_penalty(torch.randn(32, 24, 8))
    share = torch.randn(2, 24, 8)
    assert [penalty(share).item() for _ in range(19)] == [0] * 19
    with pytest.raises(tsrep.UsageError, match="too few points"):
        penalty(share)

"""The Python interface, as a notebook uses it."""

import os
import random
import shutil
import signal
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from rich.console import Console
from torch import nn

import tsrep
from tests.running import assert_identical, own_table, signal_before, weights
from tsrep.cli import main
from tsrep.errors import DivergedWarning
from tsrep.folder import RunFolder

QUICK = {"wandb.mode": "disabled", "report": False, "trainer": {"max_epochs": 1}}
WINDOW = QUICK | {"data.lookback": 12, "data.horizon": np.int64(4), "geometry.points": 600}


def labelled(count, seed):
    rng = np.random.default_rng(seed)
    labels = rng.choice(["-1", "up"], count)
    table = pd.DataFrame(rng.normal(size=(count, 16)) + (labels == "up")[:, None])
    return table.add_prefix("t").assign(label=labels)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    out = tmp_path_factory.mktemp("trained") / "run"
    return tsrep.run("forecast/dlinear", WINDOW, data=own_table(), out=out)


def test_a_dataframe_gives_what_its_file_gives_on_the_command_line(trained, tmp_path):
    own_table().to_csv(tmp_path / "own.csv")
    settings = ["data.lookback=12", "data.horizon=4", "geometry.points=600", "wandb.mode=disabled"]
    settings += ["trainer.max_epochs=1", "report=false", f"data.path={tmp_path}/own.csv"]
    assert main(["run", "conf=forecast/dlinear", f"out={tmp_path}/run", *settings]) == 0
    other = tsrep.load(tmp_path / "run")
    pd.testing.assert_frame_equal(trained.metrics, other.metrics)
    pd.testing.assert_frame_equal(trained.geometry, other.geometry)
    pd.testing.assert_frame_equal(trained.predict(), other.predict(), check_dtype=False)


def test_it_predicts_from_a_frame_as_from_a_path_and_as_its_network_does(trained, tmp_path):
    earlier = own_table()[:100]
    earlier.to_csv(tmp_path / "earlier.csv")
    forecast = trained.predict(earlier)
    from_path = trained.predict(tmp_path / "earlier.csv")
    pd.testing.assert_frame_equal(forecast, from_path, check_dtype=False)

    training = own_table()[:140]
    mean, std = training.mean(), training.std(ddof=0)
    past = torch.tensor(((earlier[-12:] - mean) / std).to_numpy(np.float32))[None]
    by_hand = trained.model(past, None)[0].detach().numpy() * std.to_numpy() + mean.to_numpy()
    np.testing.assert_allclose(forecast[mean.index], by_hand, rtol=1e-4)
    assert not trained.model.training


def test_a_run_from_a_frame_is_moved_measured_and_resumed(trained, tmp_path):
    first = tsrep.run("forecast/dlinear", WINDOW, data=own_table(), out=tmp_path / "first")
    moved = tsrep.load(first.path.rename(tmp_path / "moved"))
    again = moved.measure("last", layers=["forecast"])
    assert again["radius"].item() == pytest.approx(moved.geometry["radius"].iloc[-1], rel=1e-5)

    longer = {"trainer.max_epochs": 2}
    resumed = tsrep.run(settings=longer, out=moved.path, resume=True)
    whole = tsrep.run("forecast/dlinear", WINDOW | longer, data=own_table(), out=tmp_path / "whole")
    assert_identical(weights(resumed.folder), weights(whole.folder))


def test_the_same_cell_resumes_and_other_data_overwrites_nothing(trained, tmp_path):
    out = shutil.copytree(trained.path, tmp_path / "run")
    again = tsrep.run("forecast/dlinear", WINDOW, data=own_table(), out=out, resume=True)
    assert again.summary == trained.summary
    with pytest.raises(tsrep.UsageError, match="on other data"):
        tsrep.run("forecast/dlinear", WINDOW, data=own_table() + 1, out=out, resume=True)
    pd.testing.assert_frame_equal(again.predict(), trained.predict())


def test_a_mistake_leaves_no_folder(tmp_path):
    with pytest.raises(tsrep.UsageError, match="too short"):
        tsrep.run("forecast/dlinear", QUICK, data=own_table(), out=tmp_path / "run")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "reshaped",
    [
        lambda table: table.reset_index(),
        lambda table: table.reset_index()[::-1],
        lambda table: table.rename_axis(None),
        lambda table: table.reset_index().set_index("timestamp", drop=False),
        lambda table: table.astype(object),
        lambda table: table.to_period("15min"),
    ],
)
def test_a_frame_is_read_alike_however_it_holds_its_times(trained, reshaped):
    found, expected = trained.predict(reshaped(own_table())), trained.predict()
    assert found.to_numpy().tolist() == expected.to_numpy().tolist()


def test_separate_series_are_classified_and_mapped(tmp_path):
    train, test = labelled(60, 0), labelled(30, 1)
    settings = QUICK | {"geometry.enabled": False}
    run = tsrep.run("classify/cnn", settings, data=(train, test), out=tmp_path / "cnn")
    predicted = run.predict(test.drop(columns="label"))["prediction"]
    assert (predicted == test["label"]).mean() == pytest.approx(run.summary["test/accuracy"])
    assert run.summary["test/accuracy"] > 0.8

    del settings["trainer"]
    job = tsrep.run("smoke/embed", settings | {"init": run.path}, out=tmp_path / "map")
    assert list(job.predict(test).columns) == ["series", "x", "y", "label"]
    assert "trustworthiness" in job._repr_html_()


def test_a_column_that_is_no_step_is_left_out(tmp_path):
    table = labelled(60, 0).assign(id=range(100, 160), age=30.5)
    run = tsrep.run("classify/cnn", QUICK | {"geometry.enabled": False}, data=table, out=tmp_path)
    assert "Series of 16 steps" in run.summary["data/notes"]
    assert run.predict()["series"].tolist() == list(map(str, table["id"]))


class Own(nn.Module):
    def __init__(self, lookback, horizon):
        super().__init__()
        self.over_time = nn.Linear(lookback, horizon)

    def forward(self, past):
        return self.over_time(past.mT).mT


def test_a_class_is_taken_as_the_model(tmp_path):
    (recipe := tmp_path / "empty.yaml").write_text("seed: 1")
    run = tsrep.run(recipe, WINDOW | {"model.name": Own}, data=own_table(), out=tmp_path / "run")
    assert isinstance(run.model, Own)


def test_it_displays_as_its_summary_and_plots_its_geometry(trained):
    assert f"{trained.summary['test/mse']:#.5g}" in trained._repr_html_()
    assert "dlinear on dataframe.parquet, finished" in repr(trained)
    figure = trained.plot(["radius"])
    [line] = (each for each in figure.axes[0].lines if each.get_label() == "epoch 1 (best)")
    assert line.get_ydata().tolist() == trained.geometry.query("epoch == 1")["radius"].tolist()
    assert figure._repr_png_().startswith(b"\x89PNG")


def global_state():
    return (
        random.getstate(),
        np.random.get_state()[1].tolist(),
        torch.get_rng_state().tolist(),
        [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)],
        (torch.are_deterministic_algorithms_enabled(), torch.backends.cudnn.benchmark),
        (torch.get_num_threads(), torch.is_grad_enabled(), torch.get_default_dtype()),
        (list(sys.path), dict(os.environ), sys.excepthook),
    )


def test_ctrl_c_interrupts_and_nothing_global_is_left_changed(tmp_path, monkeypatch):
    settings = WINDOW | {"trainer.deterministic": True, "wandb.mode": "offline"}
    signal_before(monkeypatch, RunFolder, "write_last_checkpoint", 1)
    before = global_state()
    with pytest.raises(KeyboardInterrupt, match="To continue"):
        tsrep.run("forecast/dlinear", settings, data=own_table(), out=tmp_path)
    assert global_state() == before
    run = tsrep.run(out=tmp_path, resume=True)
    run.predict(), run.measure(), run.model
    assert global_state() == before


def test_a_notebook_is_shown_the_progress_and_then_not(tmp_path, monkeypatch):
    shown = []
    line = SimpleNamespace(update=lambda data, raw: shown.append(data["text/plain"]))
    display = SimpleNamespace(display=lambda data, raw, display_id: line)
    monkeypatch.setitem(sys.modules, "IPython.display", display)
    monkeypatch.setattr("tsrep.runs.progress.Console", lambda: Console(force_jupyter=True))
    monkeypatch.setattr("tsrep.runs.progress._NOTEBOOK_SECONDS", 0)
    tsrep.run("forecast/dlinear", WINDOW, data=own_table(), out=tmp_path)
    assert "training epoch 1: 3 of 3" in shown
    assert shown[-1] == ""


def test_a_diverged_run_warns_and_is_returned(tmp_path):
    settings = WINDOW | {"optim.lr": 1e30, "geometry.enabled": False}
    with pytest.warns(DivergedWarning):
        run = tsrep.run("forecast/dlinear", settings, data=own_table(), out=tmp_path)
    assert run.summary["status"] == "diverged"


def test_steps_are_read_by_their_numbers_and_predictions_fit_the_frame(tmp_path):
    table = labelled(80, 0).assign(label=np.arange(80) % 2, t2=lambda t: 9.0 * t["label"])
    settings = QUICK | {"geometry.enabled": False}
    run = tsrep.run("classify/mlp", settings, data=table[:50], out=tmp_path)
    new = table[50:]
    predicted = run.predict(new)
    assert (predicted["prediction"] == new["label"]).mean() > 0.8
    pd.testing.assert_frame_equal(run.predict(new[sorted(new.columns)]), predicted)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda run: tsrep.run("quickstart", own_table()), "as data="),
        (lambda run: tsrep.run(own_table()), "is a recipe"),
        (lambda run: tsrep.run("quickstart", {"horizon": 3}), "data.horizon"),
        (lambda run: tsrep.run("classify/mlp", data=(labelled(9, 0),) * 3), "train, test"),
        (lambda run: tsrep.plot(run), "row per layer"),
        (lambda run: run.predict(own_table().drop(columns="temp")), "read the DataFrame"),
    ],
)
def test_an_ordinary_mistake_says_what_to_do(trained, tmp_path, monkeypatch, mistake, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(tsrep.UsageError, match=message):
        mistake(trained)


def test_many_channels_that_move_together_are_not_taken_for_time(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(400, 1)) + 0.1 * rng.normal(size=(400, 30)))
    settings = WINDOW | {"geometry.enabled": False}
    run = tsrep.run("forecast/dlinear", settings, data=table.add_prefix("c"), out=tmp_path)
    assert run.measure(layers=["input"])["width"].tolist() == [30]
    assert "pooling" not in run.config


def test_filled_steps_carry_their_series_and_not_the_frames_index(tmp_path):
    rows = [(f"s{i}", t, 100.0 * i + np.sin(t)) for t in range(12) for i in range(8)]
    table = pd.DataFrame(rows, range(500, 596), ["unique_id", "time", "v"])
    small = {"geometry.enabled": False, "data.min_epoch_steps": 1, "model.d_model": 8}
    filled = tsrep.run("pretrain/tst", QUICK | small, data=table, out=tmp_path).predict(table)
    assert filled.index[0] == 0
    np.testing.assert_allclose(filled.query("series == 's3'")["channel_1"], table["v"][3::8])


def test_the_runs_own_file_is_neither_overwritten_nor_split_anew(tmp_path, capsys):
    file, out = tmp_path / "my.csv", str(tmp_path / "run")
    own_table().to_csv(file)
    tsrep.run("forecast/dlinear", WINDOW | {"geometry.enabled": False}, data=file, out=out)
    assert main(["compare", out, out, f"out={file}"]) == 2
    own_table()[:-50].to_csv(file)
    assert main(["predict", out, "output=history"]) == 0
    assert "whether trained on or not" in capsys.readouterr().err

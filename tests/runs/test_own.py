"""A user's own file and own forecaster, through run, predict and measure."""

import io
import os
import shutil

import numpy as np
import pandas as pd
import pytest
import torch

from tests.forecasters import LEARNED, small_arguments
from tests.running import BARE, assert_identical, own_table, page_of, run_on, weights
from tsrep.cli import main
from tsrep.config.loading import saved_config

OWN_MODEL = """
from torch import nn

class Mine(nn.Module):
    def __init__(self, lookback, horizon, channels, width: int = 8, activation=nn.Tanh):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(channels, width), activation())
        self.head = nn.Linear(lookback * width, horizon * channels)

    def forward(self, past):
        return self.head(self.body(past).flatten(1)).view(len(past), -1, past.shape[2])

class Short(Mine):
    def forward(self, past):
        return super().forward(past)[:, :1]

class Needy(nn.Module):
    def __init__(self, depth):
        super().__init__()
"""


def printed_table(capsys, *command):
    capsys.readouterr()
    assert main(list(map(str, command))) == 0
    return pd.read_csv(io.StringIO(capsys.readouterr().out))


def snapshot(folder):
    return {file: file.read_bytes() for file in folder.path.rglob("*") if file.is_file()}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    settings = ("wandb.mode=disabled", "geometry.layers=[decoder.0.season3,projection]")
    return run_on(tmp_path_factory.mktemp("own"), own_table(), *settings, conf="smoke/forecast")


def test_a_forecast_continues_the_file_in_its_own_units_and_zone(tmp_path, capsys):
    table = own_table(204).tz_localize("UTC").tz_convert("Europe/Berlin")
    folder = run_on(tmp_path, table[:200], *BARE, "data.target=temp")
    assert "every 15 minutes" in capsys.readouterr().out
    forecast = printed_table(capsys, "predict", folder.path)
    assert list(forecast.columns) == ["timestamp", "temp"]
    assert forecast["timestamp"].tolist() == list(map(str, table.index[200:]))
    assert forecast["temp"].tolist() == pytest.approx([table["temp"].iloc[199]] * 4)


def test_a_forecast_is_the_one_that_testing_scores(tmp_path, capsys):
    table, settings = own_table(), ("data.split=[0.98,0,0.02]", *BARE)
    folder = run_on(tmp_path, table, *settings, conf="smoke/forecast")
    table[184:196].to_csv(tmp_path / "new.csv")
    forecast = printed_table(capsys, "predict", folder.path, f"data.path={tmp_path}/new.csv")
    error = np.abs(forecast.set_index("timestamp").to_numpy() - table[196:]).mean(axis=None)
    summary = folder.read_summary()
    assert (summary["test/windows"], summary["best_epoch"]) == (1, 1)
    assert error == pytest.approx(summary["test/mae_original"], rel=1e-4)


def test_columns_are_matched_by_name(trained, tmp_path, capsys):
    other = own_table()[["wind", "load", "temp"]].rename(columns=str.upper).assign(extra=1)
    other[::-1].to_csv(tmp_path / "new.csv", sep=";", decimal=",")
    out = tmp_path / "results" / "forecast.csv"
    assert main(["predict", str(trained.path), f"data.path={tmp_path}/new.csv", f"out={out}"]) == 0
    pd.testing.assert_frame_equal(pd.read_csv(out), printed_table(capsys, "predict", trained.path))


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (own_table().drop(columns="temp"), "no column 'temp'"),
        (own_table(11), "has 11 rows, and the model reads the last 12"),
        (own_table(step="h"), "step is 1 hour, but the model was trained on 15 minutes"),
        (own_table(step="5min"), "step is 5 minutes"),
        (own_table().iloc[[*range(100), *range(195, 200)]], "they hold a gap"),
        (own_table().reset_index(drop=True), "no time column"),
    ],
)
def test_a_file_that_the_model_cannot_continue_is_refused(
    trained, tmp_path, capsys, table, message
):
    table.to_csv(tmp_path / "new.csv")
    assert main(["predict", str(trained.path), f"data.path={tmp_path}/new.csv"]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("name", LEARNED)
def test_every_model_runs_on_a_messy_file_without_times(name, tmp_path, capsys):
    table = own_table().assign(site="north", stuck=3.0)
    table.iloc[[20, 150, 190], [0, 1]] = [np.nan, np.inf]
    settings = [f"model.{key}={value}" for key, value in small_arguments(name).items()]
    folder = run_on(tmp_path, table, *settings, *BARE, conf=f"forecast/{name}", index=False)
    assert "1 constant column" in folder.read_summary()["data/notes"]
    forecast = printed_table(capsys, "predict", folder.path)
    assert forecast.pop("step").tolist() == [201, 202, 203, 204]
    assert list(forecast.columns) == ["load", "temp", "wind"]
    assert np.isfinite(forecast).all(axis=None)


def test_test_rows_reach_neither_the_scaler_nor_the_choice_of_columns(tmp_path):
    table = own_table().assign(late=0.0)
    table.iloc[159, 0] = np.nan  # the last validation row
    changed = table.copy()
    changed.iloc[160:] = 1e6 * np.random.default_rng(1).random((40, 4))
    first = run_on(tmp_path / "a", table, *BARE, conf="forecast/dlinear")
    second = run_on(tmp_path / "b", changed, *BARE, conf="forecast/dlinear")
    assert_identical(weights(first, "best"), weights(second, "best"))
    pd.testing.assert_frame_equal(first.read_metrics(), second.read_metrics(), check_exact=True)


@pytest.mark.parametrize("name", ["=1+1", "<script>", "${oc.env:HOME}"])
def test_a_columns_name_stays_text(name, tmp_path, capsys):
    table = own_table(columns=[name, "b", "c"])
    folder = run_on(tmp_path, table, *BARE, f"data.target={name}")
    assert saved_config(folder).data.target == name
    page = page_of(folder)
    assert name.replace("<", "&lt;").replace(">", "&gt;") in page
    assert "<script>" not in page
    header = printed_table(capsys, "predict", folder.path).columns
    assert header[1] == ("'=1+1" if name == "=1+1" else name)


def test_measuring_again_repeats_the_run_and_touches_none_of_its_files(trained, capsys):
    before = snapshot(trained)
    own = pd.read_csv(trained.path / "geometry.csv").query("epoch == 1").reset_index(drop=True)
    pd.testing.assert_frame_equal(printed_table(capsys, "measure", trained.path, "device=cpu"), own)
    settings = ("geometry.points=700", "geometry.neighborhood=svd", "geometry.layers=[forecast]")
    settings += ("geometry.dim=2",)
    [row] = printed_table(capsys, "measure", trained.path, *settings).itertuples()
    assert (row.layer, row.points + row.duplicates) == ("forecast", 129 * 4)
    assert np.isfinite(row.mapc)
    assert snapshot(trained) == before


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("measure out={run}/geometry.csv", "would overwrite"),
        ("predict out={run}/../own.csv", "would overwrite"),
        ("measure geometry.points=3000000", "limited to 2,000,000"),
        ("measure data.horizon=3", "Unknown key"),
        ("measure data.path={other}", "has changed since"),
        ("predict device=abacus", "Cannot use device"),
    ],
)
def test_mistakes_with_a_finished_run(trained, tmp_path, capsys, command, message):
    (own_table() + 1).to_csv(other := tmp_path / "other.csv")
    verb, setting = command.format(run=trained.path, other=other).split()
    assert main([verb, str(trained.path), setting]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("where", ["my_models.py", "my_models"])
def test_a_users_own_class_gets_the_whole_pipeline(where, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my_models.py").write_text(OWN_MODEL)
    (tmp_path / "mine.yaml").write_text(f"model: {{name: '{where}:Mine', width: 6}}")
    folder = run_on(tmp_path, own_table(), "wandb.mode=disabled", conf="mine.yaml")
    geometry = folder.read_geometry()
    assert geometry["layer"].tolist() == ["body.1", "head"] * 2
    assert geometry["width"].tolist() == [6, 12] * 2
    assert printed_table(capsys, "predict", folder.path).shape == (4, 4)
    assert printed_table(capsys, "measure", folder.path)["id"].notna().all()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("{file}:Mien", "Did you mean 'Mine'"),
        ("{file}:Mine model.widht=3", "Did you mean 'model.width'"),
        ("{file}:Short", "must return (batch, horizon, channels)"),
        ("{file}:Needy", "needs model.depth="),
        ("absent.py:Mine", "no file"),
        ("absent:Mine", "Cannot import absent"),
        ("os:system", "Unknown nn.Module in os"),
    ],
)
def test_mistakes_with_a_users_class(tmp_path, capsys, settings, message):
    (file := tmp_path / "models.py").write_text(OWN_MODEL)
    settings = f"model.name={settings}".format(file=file).split()
    assert not run_on(tmp_path, own_table(), *settings, status=2).path.exists()
    assert message in capsys.readouterr().err


def test_neither_a_checkpoint_nor_the_folder_it_came_in_can_run_code(trained, tmp_path, capsys):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    copy = shutil.copytree(trained.path, tmp_path / "copy")
    (copy / "evil.py").write_text(f"import os; os.mkdir({str(tmp_path / 'ran')!r})")
    checkpoint = torch.load(trained.checkpoint("best"), weights_only=True)
    checkpoint["hyper_parameters"]["model"]["name"] = f"{copy}/evil.py:Net"
    torch.save(checkpoint, copy / "checkpoints/best.ckpt")
    assert main(["predict", str(copy)]) == 0

    for name in ("best", "last"):
        torch.save(checkpoint | {"extra": Payload()}, copy / f"checkpoints/{name}.ckpt")
    assert main(["predict", str(copy)]) == 2
    assert main(["run", f"out={copy}", "resume=true", "trainer.max_epochs=2"]) == 2
    assert capsys.readouterr().err.count("more than weights and plain values") == 2

    config = copy / "config.yaml"
    config.write_text(config.read_text().replace("autoformer", f"{copy}/evil.py:Net"))
    assert main(["measure", str(copy)]) == 2
    assert "If you trust it" in capsys.readouterr().err
    assert not (tmp_path / "ran").exists()

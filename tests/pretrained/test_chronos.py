"""The Chronos recipes, on tiny models with random weights."""

import json
import shutil
import socket

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import mean_pinball_loss

import tsrep
from tests.pretrained.models import LEVELS, noisy_series, tiny_pipeline
from tsrep import UsageError
from tsrep.models.chronos.encoder import ChronosEncoder
from tsrep.utils.digests import sha256_of

pytest.importorskip("chronos")
pytestmark = pytest.mark.filterwarnings("ignore:We recommend keeping")

SERIES = pd.DataFrame(noisy_series(500, 2) * [100, 0.1] + 7, columns=["load", "wind"])
QUIET = {"wandb.mode": "disabled", "report": False, "trainer.accelerator": "cpu"}
SMALL = QUIET | {"data.lookback": 44, "data.horizon": 21, "geometry.points": 400}
UNMEASURED = {"geometry.enabled": False}


@pytest.fixture(autouse=True)
def without_network(monkeypatch):
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("It used the network."))


def saved(kind, folder):
    pipeline = tiny_pipeline(kind)
    pipeline.model.save_pretrained(folder / "weights")
    return pipeline, {"model.pretrained": str(folder / "weights")}


def forecast(out, *settings):
    merged = SMALL | {key: value for each in settings for key, value in each.items()}
    return tsrep.run("forecast/chronos", merged, data=SERIES, out=out)


def own_quantiles(pipeline, kind, past):
    """(channel, level, step), from (step, channel) in the data's own units."""
    series = torch.tensor(past.T, dtype=torch.float32)
    found = (
        pipeline.predict(series, 21) if kind == "bolt" else pipeline.predict(series[None], 21)[0]
    )
    return found.numpy()


@pytest.mark.parametrize("kind", ["bolt", "2"])
def test_zero_shot_is_the_packages_forecast_and_needs_the_weights_no_more(kind, tmp_path):
    pipeline, source = saved(kind, tmp_path)
    revision = sha256_of(tmp_path / "weights/model.safetensors")
    settings = {"trainer.max_epochs": 0, "data.scoring_stride": 9, "report": kind == "bolt"}
    forecast(tmp_path / "run", source, settings)
    shutil.rmtree(tmp_path / "weights")

    run, values = tsrep.load(tmp_path / "run"), SERIES.to_numpy()
    summary, spread = run.summary, values[:350].std(0)
    assert (summary["best_epoch"], summary["model/revision"]) == (0, revision)
    misses = [
        own_quantiles(pipeline, kind, values[end - 44 : end])[:, 4].T - values[end : end + 21]
        for end in range(400, 480, 9)
    ]
    assert summary["test/mse"] == pytest.approx(np.square(misses / spread).mean(), rel=1e-4)

    table, expected = run.predict(), own_quantiles(pipeline, kind, values[-44:])
    for name, own, scale in zip(SERIES, expected, spread, strict=True):
        found = table[[f"{name} q{level}" for level in LEVELS]].to_numpy()
        np.testing.assert_allclose(found / scale, own.T / scale, atol=1e-4, rtol=1e-4)
        assert table[name].equals(table[f"{name} q0.5"])

    assert set(run.geometry["epoch"]) == {0}
    assert run.geometry["layer"].str.fullmatch(r"(en|de)coder\.block\.\d").all()
    assert run.geometry["id_distinct"].notna().all()
    tokens = run.activations(["encoder.block.1"], pool=None).rows["encoder.block.1"]
    assert tokens.query("window == 0 and channel == 1")["time"].tolist() == [4, 12, 20, 28, 36, 44]


def test_fine_tuning_resumes_without_the_source_and_is_measured(tmp_path):
    _, source = saved("bolt", tmp_path)
    settings = source | {"optim.lr": 0.01, "geometry.layers": ["encoder.block.1"]}
    settings |= {"data.scoring_stride": 5, "trainer.limit_train_batches": 5}
    whole = forecast(tmp_path / "whole", settings, {"trainer.max_epochs": 2})
    forecast(tmp_path / "parts", settings, {"trainer.max_epochs": 1})
    shutil.rmtree(tmp_path / "weights")
    parts = tsrep.run(settings={"trainer.max_epochs": 2}, out=tmp_path / "parts", resume=True)
    pd.testing.assert_frame_equal(parts.metrics, whole.metrics)
    assert whole.metrics["val/mse"].iloc[-1] < 0.8 * whole.metrics["val/mse"].iloc[0]
    assert whole.geometry["epoch"].tolist() == [0, 1, 2]
    assert whole.geometry["cka_start"].iloc[-1] < 0.999

    again = forecast(
        tmp_path / "again", settings, UNMEASURED, {"init": whole.path, "trainer.max_epochs": 0}
    )
    assert again.summary["test/mse"] == pytest.approx(whole.summary["test/mse"])
    with pytest.raises(UsageError, match="another out="):
        tsrep.run(settings={"trainer.max_epochs": 1}, out=again.path, resume=True)
    with pytest.raises(UsageError, match="below the 2 epochs"):
        tsrep.run(settings={"trainer.max_epochs": 0}, out=whole.path, resume=True)


def test_the_loss_is_the_pinball_loss_of_the_known_targets(tmp_path):
    from tsrep.config.loading import load_config
    from tsrep.runs.build import build_task

    pipeline, source = saved("bolt", tmp_path)
    SERIES.to_csv(tmp_path / "series.csv", index=False)
    settings = SMALL | source | {"data.path": tmp_path / "series.csv", "data.target": "wind"}
    config = load_config(["conf=forecast/chronos", *(f"{k}={v}" for k, v in settings.items())])
    _, task, data = build_task(config)
    batch = next(iter(data.val_dataloader()))
    batch.future[0] = torch.nan
    quantiles = pipeline.predict(batch.past[1:, :, 1], 16)
    expected = [
        mean_pinball_loss(batch.future[1:, :16, 1], quantiles[:, place], alpha=level)
        for place, level in enumerate(LEVELS)
    ]
    task.log_loss = lambda *_: None
    assert task.eval().training_step(batch).item() == pytest.approx(np.mean(expected), rel=1e-5)


@pytest.mark.parametrize("kind", ["bolt", "2"])
def test_the_encoder_pools_the_packages_embeddings_of_each_series_alone(kind, tmp_path):
    pipeline, source = saved(kind, tmp_path)
    values, lengths = torch.randn(3, 30, 2), torch.tensor([30, 9, 16])
    real = torch.arange(30) < lengths[:, None]
    found = ChronosEncoder(30, 2, pretrained=source["model.pretrained"]).eval()(values, real)
    for features, one, length in zip(found, values, lengths, strict=True):
        series = one[:length].T
        tokens = pipeline.embed(series)[0] if kind == "bolt" else pipeline.embed([series])[0][0]
        tokens = tokens[:, : -(-length // 8)]
        expected = torch.cat([tokens.mean(1), tokens.amax(1)], dim=1).flatten()
        torch.testing.assert_close(features, expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("freeze", [True, False])
def test_a_classifier_keeps_the_chosen_blocks_and_trains_them_unless_frozen(freeze, tmp_path):
    pipeline, source = saved("bolt", tmp_path)
    settings = QUIET | source | {"data.name": "synthetic", "model.layers": 1, "freeze": freeze}
    settings |= {"trainer.max_epochs": 1, "data.min_epoch_steps": 20, "geometry.points": 300}
    run = tsrep.run("classify/chronos", settings, out=tmp_path / "run")
    assert set(run.geometry["layer"]) == {"encoder.block.0"}
    assert run.geometry["probe"].notna().all()
    before, after = (each.encoder.block[0].state_dict() for each in (pipeline.model, run.model))
    assert all(before[name].equal(after[name]) for name in before) == freeze
    predicted = run.predict()
    hits = predicted["prediction"] == predicted["label"]
    assert hits.mean() == pytest.approx(run.summary["test/accuracy"])


def test_code_that_comes_with_a_model_never_runs(tmp_path):
    _, source = saved("bolt", tmp_path)
    file = tmp_path / "weights/config.json"
    (tmp_path / "weights/custom.py").write_text("raise SystemExit('it ran')")
    asks = {"auto_map": {"AutoConfig": "custom.Config"}, "attn_implementation": "some/kernel"}
    file.write_text(json.dumps(json.loads(file.read_text()) | asks))
    encoder = ChronosEncoder(8, 1, pretrained=source["model.pretrained"])
    assert asks.keys().isdisjoint(encoder.blueprint["config"])

    (tmp_path / "weights/model.safetensors").rename(tmp_path / "weights/pytorch_model.bin")
    with pytest.raises(UsageError, match=r"no model\.safetensors"):
        ChronosEncoder(8, 1, pretrained=source["model.pretrained"])


def test_mistakes_name_their_fix(tmp_path, monkeypatch):
    _, source = saved("bolt", tmp_path)
    with pytest.raises(UsageError, match=r"model\.layers must be from 1 to 2"):
        ChronosEncoder(8, 1, pretrained=source["model.pretrained"], layers=3)
    with pytest.raises(UsageError, match=r"is no folder.*\n.*hf download"):
        forecast(tmp_path / "run", {"model.pretrained": "/no/such/folder"})
    (tmp_path / "weights/model.safetensors").write_bytes(b"cut off")
    with pytest.raises(UsageError, match="is damaged"):
        forecast(tmp_path / "run", source)
    (tmp_path / "weights/config.json").write_text('{"architectures": ["BertModel"]}')
    with pytest.raises(UsageError, match="Chronos-Bolt or Chronos-2"):
        forecast(tmp_path / "run", source)
    monkeypatch.setattr("tsrep.models.chronos.loading.find_spec", lambda name: None)
    with pytest.raises(UsageError, match="make setup"):
        forecast(tmp_path / "run", source)

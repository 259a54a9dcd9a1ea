"""The callbacks' schedule, and the callback for the Trainer of transformers."""

from copy import deepcopy
from types import SimpleNamespace

import pandas as pd
import pytest
import torch
from lightning.pytorch.callbacks import ModelCheckpoint
from torch.utils.data import DataLoader

import tsrep
from tests.pretrained.models import shuffled_windows
from tests.strangers import Regressor, dataset, fit

BLOCK = "model.encoder.layers.0"


def test_short_epochs_are_measured_seldom_and_at_the_same_steps_after_resuming(
    tmp_path, monkeypatch
):
    monkeypatch.setattr("tsrep.probing.schedule._PER_STEP", 5e9)  # so that 30 steps are enough

    def steps(max_steps, *others, resume=None, **options):
        callback = tsrep.GeometryCallback(["net.4"], points=100, **options)
        settings = {"max_epochs": -1, "max_steps": max_steps, "limit_val_batches": 0}
        loader = DataLoader(dataset(), 600)
        fit(Regressor(), deepcopy(callback), *others, loader=loader, resume=resume, **settings)
        assert callback.history["epoch"].tolist() == list(callback.steps)
        return list(callback.steps.values())

    expected = steps(30, ModelCheckpoint(tmp_path, "{step}", every_n_epochs=10, save_top_k=-1))
    assert expected == [0, 8, 16, 24, 30]
    assert steps(30, resume=tmp_path / "step=10.ckpt") == expected
    assert steps(3, every=1) == [0, 1, 2, 3]


def trained(out, *callbacks, resume=None, **options):
    transformers = pytest.importorskip("transformers")
    torch.manual_seed(0)
    sizes = {"context_length": 32, "prediction_length": 8, "patch_length": 8, "patch_stride": 8}
    config = transformers.PatchTSTConfig(**sizes, d_model=8, num_hidden_layers=1, ff_dropout=0.2)
    data = [{"past_values": x[:32], "future_values": x[32:]} for x in shuffled_windows(40)]
    settings = {"num_train_epochs": 3, "per_device_train_batch_size": 100, "learning_rate": 0.01}
    settings |= {"use_cpu": True, "disable_tqdm": True, "label_names": ["future_values"]}
    settings |= {"report_to": "none", "save_strategy": "epoch", "logging_strategy": "epoch"}
    trainer = transformers.Trainer(
        transformers.PatchTSTForPrediction(config),
        transformers.TrainingArguments(str(out), **settings | options),
        train_dataset=data,
        eval_dataset=data[:50],
        callbacks=list(callbacks),
    )
    trainer.train(resume_from_checkpoint=resume)
    return trainer


def watching(**options):
    pytest.importorskip("transformers")
    return tsrep.TransformersCallback([BLOCK], points=500, **options)


def test_transformers_trains_as_it_would_alone_and_resumes_its_history(tmp_path):
    callback, resumed = watching(), watching()
    trainer, plain = trained(tmp_path / "a", callback), trained(tmp_path / "b")
    torch.testing.assert_close(trainer.model.state_dict(), plain.model.state_dict(), rtol=0, atol=0)
    assert callback.steps == {0: 0, 1: 3, 2: 6, 3: 9}
    logged = pd.DataFrame(trainer.state.log_history)
    assert logged[f"geometry/id_distinct/{BLOCK}"].dropna().tolist() == list(
        callback.history["id_distinct"]
    )
    assert logged["loss"].count() == 3

    by_steps = {"save_strategy": "steps", "save_steps": 3}
    trained(tmp_path / "c", watching(), **by_steps)
    trained(tmp_path / "c", resumed, resume=tmp_path / "c/checkpoint-3", **by_steps)
    pd.testing.assert_frame_equal(resumed.history, callback.history)


def test_the_last_epoch_is_not_measured_on_the_best_weights_that_are_loaded_back(tmp_path):
    transformers = pytest.importorskip("transformers")
    each, thinned = watching(every=1), watching(every=5)
    options = {"eval_strategy": "epoch", "load_best_model_at_end": True, "greater_is_better": True}
    stopping = transformers.EarlyStoppingCallback(1)
    trainer = trained(tmp_path, thinned, each, stopping, metric_for_best_model="loss", **options)
    assert trainer.state.best_global_step == 3
    assert thinned.steps == {0: 0, 2: 6}
    assert thinned.history["radius"].iloc[-1] == each.history["radius"].iloc[-1]
    assert each.history["radius"].is_unique


def test_the_numbers_go_to_the_trainers_wandb_run(tmp_path, monkeypatch):
    import wandb

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("WANDB_DIR", str(tmp_path))
    sent = []
    callback = watching()
    monkeypatch.setattr(
        "tsrep.probing.huggingface.wandb", SimpleNamespace(run=True, log=sent.append)
    )
    try:
        trained(tmp_path, callback, num_train_epochs=1, report_to="wandb")
    finally:
        wandb.finish()
    assert [(row["train/global_step"], row[f"geometry/rank/{BLOCK}"]) for row in sent] == list(
        zip([0, 3], callback.history["rank"], strict=True)
    )

"""Whole runs on separate series."""

import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from lightning import Trainer
from sklearn.metrics import accuracy_score, confusion_matrix, log_loss

from tests.cases import noise, write_set, write_ts
from tests.running import BARE, assert_identical, page_of, run, weights
from tsrep.cli import main
from tsrep.config.loading import load_config, saved_config
from tsrep.data.cases.cases import Cases
from tsrep.data.cases.synthetic import synthetic_cases
from tsrep.reports.collection import collect
from tsrep.runs.inference import best_task

FEW = ("data.epoch_steps=4",)
LEARNS = ("optim.name=adam", "optim.lr=1e-2", "trainer.max_epochs=3", "data.epoch_steps=15")


@pytest.fixture(scope="module")
def pretrained(tmp_path_factory):
    return run(tmp_path_factory.mktemp("pretrained"), "model.heads=4", conf="smoke/pretrain")


def predict(folder, tmp_path, *settings):
    assert main(["predict", str(folder.path), f"out={tmp_path}/out.csv", *settings]) == 0
    return pd.read_csv(tmp_path / "out.csv")


def encoder(folder, name="last"):
    return {key: x for key, x in weights(folder, name).items() if key.startswith("network.")}


def test_pretraining_measures_each_layer_without_padding_and_shows_its_plots(pretrained, tmp_path):
    geometry = pretrained.read_geometry()
    assert geometry["layer"].tolist() == ["layers.0", "layers.1"] * 3
    assert np.isfinite(geometry[["id", "mapc"]]).all(axis=None)
    assert pretrained.read_metrics()[["val/mse", "val/recurrence"]].notna().all(axis=None)
    page = page_of(pretrained)
    assert "Recurrence plot" in page
    assert "Hidden values" in page

    assert (
        main(["measure", str(pretrained.path), "geometry.points=9999", f"out={tmp_path}/a.csv"])
        == 0
    )
    lengths = sorted((len(x) + 1) // 2 for x in synthetic_cases("synthetic", test=False).series)
    again = pd.read_csv(tmp_path / "a.csv")
    assert again["points"].between(sum(lengths[:48]), sum(lengths[-48:])).all()
    assert not again["duplicates"].any()


def test_a_new_process_gives_a_checkpoint_the_same_masked_score(pretrained):
    script = f"""
from lightning import Trainer
from tsrep.config.loading import load_config
from tsrep.tasks.pretrain.task import PretrainTask
config = load_config(["conf={pretrained.config}", "data.batch_size=5"])
task = PretrainTask.load_from_checkpoint("{pretrained.checkpoint("best")}", "cpu")
trainer = Trainer(accelerator="cpu", logger=False, enable_progress_bar=False)
print(trainer.validate(task, task.load_data(config.data, 0), verbose=False)[0]["val/loss"])
"""
    score = float(subprocess.check_output([sys.executable, "-c", script]))
    assert score == pytest.approx(pretrained.read_summary()["val/loss"], rel=1e-6)


def test_classification_learns_and_its_scores_are_scikit_learns(tmp_path):
    folder = run(tmp_path / "run", *BARE, *LEARNS, "data.epoch_steps=40", conf="smoke/classify")
    table, summary = predict(folder, tmp_path), folder.read_summary()
    pair = table["label"], table["prediction"]
    assert summary["test/accuracy"] == pytest.approx(accuracy_score(*pair))
    assert summary["test/accuracy"] > 0.8
    assert summary["test/loss"] == pytest.approx(
        log_loss(pair[0], table.filter(like="p(")), abs=1e-4
    )
    assert (folder.read_figure_data()["confusion"]["counts"] == confusion_matrix(*pair)).all()


def test_regression_reports_the_labels_own_units(tmp_path):
    def levels(seed):
        level = np.random.default_rng(seed).uniform(-2, 2, 40)
        series = [each / 9 + x for each, x in zip(noise(40, seed=seed).series, level, strict=True)]
        return Cases.from_arrays(series, 5000 + 100 * level)

    data = write_set(tmp_path / "levels", levels(0), levels(1))
    settings = (f"data.path={data}", "data.validation=0")
    folder = run(tmp_path / "run", *BARE, *LEARNS, *settings, conf="smoke/regress")
    table, summary = predict(folder, tmp_path), folder.read_summary()
    error = np.sqrt(((table["prediction"] - table["label"]) ** 2).mean())
    plain = np.sqrt(((np.array(levels(0).labels, float).mean() - table["label"]) ** 2).mean())
    assert summary["test/rmse_original"] == pytest.approx(error, rel=1e-4)
    assert summary["test/baseline_rmse_original"] == pytest.approx(plain, rel=1e-4)
    assert error < plain / 3


def test_a_set_of_classes_is_regressed_on_its_last_step(tmp_path):
    folder = run(tmp_path / "run", *BARE, "data.name=synthetic1", conf="smoke/regress")
    table, summary = predict(folder, tmp_path), folder.read_summary()
    ends = np.array([x[-2:, 0] for x in synthetic_cases("synthetic1", test=True).series])
    np.testing.assert_allclose(table["last_step"], ends[:, 1], atol=1e-5)
    errors = {"": table["prediction"] - ends[:, 1], "baseline_": np.diff(ends)}
    for name, error in errors.items():
        assert summary[f"test/{name}mae_original"] == pytest.approx(np.abs(error).mean(), rel=1e-4)


@pytest.mark.parametrize("freeze", [True, False])
def test_fine_tuning_takes_the_model_data_and_weights_of_init(pretrained, tmp_path, freeze):
    settings = (f"init={pretrained.path}", f"freeze={freeze}", "trainer.max_epochs=1", *FEW)
    tuned = encoder(run(tmp_path, *BARE, *settings, conf="classify/tst"))
    changed = [key for key, x in encoder(pretrained, "best").items() if not x.equal(tuned[key])]
    assert len(changed) == 0 if freeze else len(changed) > 0.8 * len(tuned)
    assert (
        tuned["network.positions"] - encoder(pretrained)["network.positions"]
    ).abs().max() < 0.01


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["model.heads=2"], "model.heads is 2, but 4"),
        (["data.name=synthetic2", "freeze=true"], "needs new projection.weight"),
        (["init=nowhere"], "not a run folder"),
        (["init=null", "freeze=true"], "needs init="),
        (["data.horizon=3"], "is for order books"),
        (["model.name=dlinear"], "Valid choices: chronos_encoder, cnn"),
    ],
)
def test_a_start_that_does_not_fit_is_refused(pretrained, tmp_path, capsys, settings, message):
    run(tmp_path / "run", f"init={pretrained.path}", *settings, conf="classify/tst", status=2)
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_a_fine_tuned_run_on_other_channels_outlives_its_init(pretrained, tmp_path):
    init = shutil.copytree(pretrained.path, tmp_path / "init")
    settings = (*BARE, f"init={init}", "data.name=synthetic2", "optim.cycle=false", *FEW)
    whole = run(tmp_path / "whole", *settings, "trainer.max_epochs=2", conf="classify/tst")
    part = run(tmp_path / "part", *settings, "trainer.max_epochs=1", conf="classify/tst")
    assert "projection.weight" in part.read_summary()["data/notes"]
    shutil.rmtree(init)
    assert main(["run", f"out={part.path}", "resume=true", "trainer.max_epochs=2"]) == 0
    assert_identical(weights(part), weights(whole))


def test_a_cycle_resumes_exactly_and_measuring_changes_nothing(pretrained, tmp_path, monkeypatch):
    def interrupt(self):
        if self.current_epoch:
            raise RuntimeError

    settings = (*BARE, "model.heads=4")
    with monkeypatch.context() as patch:
        patch.setattr("tsrep.tasks.pretrain.task.PretrainTask.on_train_epoch_start", interrupt)
        run(tmp_path, *settings, conf="smoke/pretrain", status=3)
    resumed = run(tmp_path, *settings, "resume=true", conf="smoke/pretrain")
    assert_identical(weights(resumed), weights(pretrained))
    assert resumed.read_summary()["best_epoch"] == 2


@pytest.mark.parametrize("task", ["regress", "pretrain"])
def test_a_model_starts_as_its_baseline(tmp_path, task):
    summary = run(tmp_path, *BARE, "optim.lr=1e-12", conf=f"smoke/{task}").read_summary()
    assert summary["test/mse"] == pytest.approx(summary["test/baseline_mse"], rel=1e-5)


def test_a_regression_that_only_gets_worse_keeps_its_baseline(tmp_path):
    summary = run(tmp_path, *BARE, "optim.lr=1", conf="smoke/regress").read_summary()
    assert (summary["best_epoch"], summary["test/mse"]) == (0, summary["test/baseline_mse"])


def test_a_key_that_a_cycle_would_ignore_is_refused(tmp_path, capsys):
    run(tmp_path, "optim.patience=1", conf="smoke/pretrain", status=2)
    assert "optim.patience has no effect" in capsys.readouterr().err
    assert load_config(["conf=classify/cnn", "optim.cycle=true"]).optim.cycle
    assert load_config(["conf=classify/tst", "optim.cycle=false", "optim.hold=7"]).optim.hold == 7


def test_a_lengthened_cycle_is_not_pooled_with_a_whole_one(pretrained, tmp_path):
    shutil.copytree(pretrained.path, tmp_path / "whole")
    settings = ("model.heads=4", "seed=1", "resume=true", *BARE)
    run(tmp_path / "longer", *settings, "trainer.max_epochs=1", conf="smoke/pretrain")
    longer = run(tmp_path / "longer", *settings, conf="smoke/pretrain")
    assert longer.read_summary()["earlier_cycles"] == "1 of 1 epochs"
    assert collect(tmp_path).runs["variant"].str.contains("earlier_cycles").sum() == 2
    tuned = [
        run(tmp_path / str(n), *BARE, "model.heads=4", f"init={first.path}", conf="smoke/classify")
        for n, first in enumerate([pretrained, longer])
    ]
    assert len({each.read_summary()["init/kind"] for each in tuned}) == 2


def test_the_published_model_is_fine_tuned_by_either_recipe(tmp_path):
    settings = (*BARE, *FEW, "trainer.max_epochs=1")
    first = run(tmp_path / "a", *settings, "data.name=synthetic", conf="pretrain/smart_published")
    for recipe, features in (("tst", 2 * 64), ("tst_published", 32 * 64)):
        tuned = run(tmp_path / recipe, *settings, f"init={first.path}", conf=f"classify/{recipe}")
        assert tuned.read_summary()["model"] == "tst"
        assert weights(tuned)["head.weight"].shape == (3, features)


def test_a_pretrained_run_fills_gaps_and_exports_representations(pretrained, tmp_path, capsys):
    cases = noise(3, channels=2)
    cases.series[1][-2:, 0] = np.nan
    file = f"data.path={write_ts(tmp_path / 'new.ts', cases)}"
    table = predict(pretrained, tmp_path, file)
    assert table.shape == (36, 5)
    assert table.notna().all(axis=None)
    assert table["filled"].sum() == 2
    assert predict(pretrained, tmp_path, file, "output=representations").shape == (3, 1 + 8 + 1)
    assert main(["predict", str(pretrained.path), "output=labels"]) == 2
    assert "filled, representations" in capsys.readouterr().err


def test_predict_takes_the_test_series_unless_it_is_given_a_file(tmp_path):
    file = f"data.path={write_set(tmp_path / 'set', noise(20), noise(7))}/set_TRAIN.ts"
    folder = run(tmp_path / "run", *BARE, file, "trainer.precision=64-true", conf="smoke/classify")
    assert (len(predict(folder, tmp_path)), len(predict(folder, tmp_path, file))) == (7, 20)


def test_seeds_are_inherited_and_their_fine_tunings_pooled(tmp_path):
    for seed, ratio in ((1, 0.2), (2, 0.2), (3, 0.5)):
        settings = (*BARE, f"seed={seed}", f"data.mask.ratio={ratio}", "trainer.max_epochs=1")
        init = run(tmp_path / f"{seed}", *settings, conf="smoke/pretrain").path
        run(tmp_path / f"tuned/{seed}", *BARE, f"init={init}", conf="smoke/classify")
    seeds = collect(tmp_path / "tuned").runs.groupby("variant")["seed"].agg(list)
    assert sorted(seeds) == [[1, 2], [3]]


def test_a_tsv_file_without_labels_is_not_read_a_step_short(tmp_path, capsys):
    data = write_set(tmp_path / "set", noise())
    folder = run(tmp_path / "run", *BARE, f"data.path={data}", conf="smoke/classify")
    np.savetxt(tmp_path / "new.tsv", np.array(noise(3).series)[..., 0], delimiter="\t")
    assert main(["predict", str(folder.path), f"data.path={tmp_path}/new.tsv"]) == 2
    assert "first column is read as the label" in capsys.readouterr().err


def test_an_own_encoder_is_pretrained_and_classifies(tmp_path):
    (tmp_path / "own.py").write_text(
        "from torch import nn\n"
        "class Own(nn.Sequential):\n"
        "    def __init__(self, channels, width=5):\n"
        "        super().__init__(nn.Linear(channels, width), nn.Tanh(), nn.Linear(width, 4))\n"
    )
    settings = (f"model.name={tmp_path}/own.py:Own", "trainer.max_epochs=1", "wandb.mode=disabled")
    settings += FEW
    first = run(
        tmp_path / "a",
        *settings,
        *BARE,
        "data.name=synthetic",
        "model.width=6",
        conf="pretrain/tst",
    )
    second = run(tmp_path / "b", *settings, f"init={first.path}", conf="classify/tst")
    assert weights(second)["network.0.weight"].shape == (6, 2)
    assert second.read_geometry()["layer"].unique().tolist() == ["1", "2"]


def test_two_processes_pretrain_on_several_sets_and_score_as_one(tmp_path):
    folder = run(tmp_path, *BARE, "trainer.devices=2", conf="smoke/pretrain")
    task = best_task(folder, config := saved_config(folder))
    alone = Trainer(accelerator="cpu", logger=False, enable_progress_bar=False)
    [scores] = alone.test(task, task.load_data(config.data, 0), verbose=False)
    assert folder.read_summary()["test/mse"] == pytest.approx(scores["test/mse"], rel=1e-6)

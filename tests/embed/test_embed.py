import json
import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.decomposition import PCA
from sklearn.manifold import trustworthiness
from sklearn.metrics import precision_recall_fscore_support
from sklearn.neighbors import KNeighborsClassifier

from tests.books import lobster_rows, write_lobster
from tests.cases import write_set
from tests.running import BARE, assert_identical, page_of, run, weights
from tests.wandb_history import read_summary_keys
from tsrep.cli import main
from tsrep.config.loading import load_config, saved_config
from tsrep.data.cases.synthetic import synthetic_cases
from tsrep.folder import RunFolder
from tsrep.models.tsne import joint_probabilities, tsne_loss
from tsrep.runs.build import build_task
from tsrep.runs.inference import best_task

LEARNS = ("autoencode.epochs=3", "frozen.epochs=15", "frozen.lr=0.03", "joint.epochs=3")


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    root = tmp_path_factory.mktemp("classifier")
    data = write_set(root / "waves", *(synthetic_cases("synthetic", test=x) for x in (False, True)))
    settings = (f"data.path={data}", "data.validation=0", "trainer.max_epochs=2", "seed=3")
    return run(root / "run", *BARE, *settings, conf="classify/cnn")


@pytest.fixture(scope="module")
def job(classifier):
    return run(
        classifier.path.with_name("map"), f"init={classifier.path}", *LEARNS, conf="smoke/embed"
    )


def predict(folder, tmp_path, *settings):
    assert main(["predict", str(folder), f"out={tmp_path}/out.csv", *settings]) == 0
    return pd.read_csv(tmp_path / "out.csv")


def network(folder):
    return {key: x for key, x in weights(folder, "best").items() if key.startswith("network.")}


@torch.no_grad()
def test_the_scores_are_scikit_learns_on_the_points_that_predict_places(job, classifier, tmp_path):
    task = best_task(classifier, config := saved_config(classifier)).eval()
    data = task.load_data(config.data, config.seed)
    train, test = (task.features(part).double().numpy() for part in (data.train, data.test))
    pca, summary = PCA(2).fit(train), job.read_summary()
    training_file = f"data.path={config.data.path}/waves_TRAIN.ts"
    maps = {"pca": (pca.transform(train), pca.transform(test))}
    for name, folder in (("map", job.path), ("frozen", job.path / "frozen")):
        maps[name] = [
            predict(folder, tmp_path, *each)[["x", "y"]] for each in ([training_file], [])
        ]
    for name, (known, placed) in maps.items():
        trust = trustworthiness(test, placed, n_neighbors=12)
        accuracy = (
            KNeighborsClassifier(3).fit(known, data.train.target).score(placed, data.test.target)
        )
        assert summary[f"{name}/trustworthiness"] == pytest.approx(trust, abs=1e-3)
        assert summary[f"{name}/knn_accuracy"] == pytest.approx(accuracy)
    assert summary["map/trustworthiness"] > 0.9
    assert summary["map/knn_accuracy"] > 0.8


def test_only_the_joint_stage_changes_its_copy_of_the_classifier(job, classifier):
    stages = {name: network(RunFolder(job.path / name)) for name in ("frozen", "joint", "refit")}
    assert_identical(stages["frozen"], network(classifier))
    assert_identical(stages["refit"], stages["joint"])
    assert not any(x.equal(stages["frozen"][key]) for key, x in stages["joint"].items())
    assert RunFolder(job.path / "joint").read_geometry()["id"].notna().all()


@pytest.mark.parametrize("stage", ["joint", "unsupervised"])
def test_p_stays_that_of_the_classifier_or_of_the_inputs(job, classifier, stage):
    config = saved_config(folder := RunFolder(job.path / stage))
    task, data = best_task(folder, config).eval(), build_task(config)[2]
    task.log = lambda *_, **__: None
    batch, number = next(iter(data.train_dataloader()))
    original = best_task(classifier, saved_config(classifier)).eval()
    space = original.features(batch) if stage == "joint" else batch.values.flatten(1)
    expected = tsne_loss(joint_probabilities(space, perplexity=60 / 20), task(batch))
    torch.testing.assert_close(task.training_step((batch, number)), expected)


def test_a_resumed_joint_stage_is_exact(job, tmp_path):
    joint = RunFolder(job.path / "joint")
    run(tmp_path, *BARE, "trainer.max_epochs=1", conf=joint.config)
    assert_identical(
        weights(run(tmp_path, *BARE, "resume=true", conf=joint.config)), weights(joint)
    )


def test_a_job_that_has_moved_continues_unless_its_classifier_has_changed(job, tmp_path):
    moved = RunFolder(
        shutil.copytree(job.path, tmp_path / "moved", ignore=shutil.ignore_patterns("wandb"))
    )
    for checksum, status in (("other", 2), (job.read_summary()["init/sha256"], 0)):
        moved.write_summary(job.read_summary() | {"status": "unfinished", "init/sha256": checksum})
        assert main(["run", f"out={moved.path}", "resume=true"]) == status
    assert moved.read_summary()["map/knn_accuracy"] == job.read_summary()["map/knn_accuracy"]


def test_fine_tuning_on_the_same_book_keeps_its_split_and_labels(tmp_path):
    data = f"data.path={write_lobster(tmp_path, lobster_rows(400))}"
    own = ("data.split=[0.8,0.1,0.1]", "data.horizon=3", "trainer.max_epochs=1")
    init = f"init={run(tmp_path / 'run', *BARE, data, *own, conf='classify/cnn').path}"
    for settings, horizon in (([], 3), ([data], 3), (["data.name=synthetic"], None)):
        tuned = load_config(["conf=classify/cnn", init, *settings]).data
        assert (tuned.horizon, tuned.split) == (horizon, horizon and [0.8, 0.1, 0.1])


def test_the_maps_are_in_the_report_and_in_wandb(job):
    assert job.read_figure_data()["maps"].keys() >= {"frozen", "map", "pca", "unsupervised"}
    assert "with a new head" in page_of(job)
    assert "map/trustworthiness" in read_summary_keys(job.path)
    assert len(list(job.wandb.rglob("maps_*.png"))) == 1


@pytest.mark.parametrize("model", ["mlp", "cnn", "lstm", "tabl"])
def test_a_classifier_learns_an_order_book_and_is_measured(model, tmp_path):
    file = write_lobster(tmp_path, lobster_rows(1500))
    settings = (f"data.path={file}", "data.horizon=1", "data.threshold=1e-6", "data.lookback=3")
    more = ("geometry.points=600", "geometry.dim=2", "geometry.every=9", "wandb.mode=disabled")
    folder = run(
        tmp_path / "run",
        *settings,
        *more,
        "trainer.max_epochs=2",
        "optim.lr=5e-3",
        conf=f"classify/{model}",
    )
    table, summary = (
        predict(folder.path, tmp_path).query("row > 1202").dropna(),
        folder.read_summary(),
    )
    expected = precision_recall_fscore_support(table["label"], table["prediction"], average="macro")
    assert [summary[f"test/{x}"] for x in ("precision", "recall", "f1")] == pytest.approx(
        expected[:3]
    )
    assert summary["test/f1"] > 0.6
    geometry = folder.read_geometry()
    assert geometry[["id", "id_distinct"]].notna().all(axis=None)


@pytest.mark.parametrize(("conf", "dimensions"), [("smoke/classify", 3), ("classify/tabl", 2)])
def test_any_classifier_of_a_book_is_mapped(tmp_path, conf, dimensions):
    data = f"data.path={write_lobster(tmp_path, lobster_rows(400))}"
    init = run(tmp_path / "run", *BARE, data, "trainer.max_epochs=1", conf=conf).path
    settings = (
        f"init={init}",
        f"map.dimensions={dimensions}",
        "data.batch_size=100",
        "unsupervised.epochs=0",
    )
    job = run(tmp_path / "map", *BARE, *settings, conf="smoke/embed")
    assert list(predict(job.path, tmp_path)) == ["file", "row", *"xyz"[:dimensions], "label"]
    assert (
        "200 series, in batches of 100"
        in json.loads((job.path / "joint/summary.json").read_text())["data/notes"]
    )
    assert np.isfinite(job.read_figure_data()["maps"]["map"]).all()


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("map.perplexity=59", "below 59"),
        ("map.dimensions=4", "2 or 3"),
        ("init=null", "init="),
        ("model.kernel=5", "model.* cannot be set"),
        ("data.name=synthetic", "has changed"),
        ("trainer.max_epochs=5", "frozen.epochs"),
    ],
)
def test_a_mistake_is_refused_before_any_work(classifier, tmp_path, capsys, setting, message):
    run(tmp_path / "map", f"init={classifier.path}", setting, conf="smoke/embed", status=2)
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())

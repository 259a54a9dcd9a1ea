import numpy as np
import pandas as pd
import pytest
import torch
from scipy.stats import ttest_rel

from tests.cases import noise, write_set
from tests.running import BARE, assert_identical, page_of, run, weights
from tsrep.cli import main
from tsrep.config.loading import load_config
from tsrep.data.cases.cases import Cases
from tsrep.data.cases.synthetic import synthetic_cases
from tsrep.folder import RunFolder
from tsrep.pipelines.transfer import cache
from tsrep.pipelines.transfer.ablation_tables import ablation_tables
from tsrep.pipelines.transfer.selection import Selection


def write_sets(root, test):
    for name in ("target", "a", "b", "c"):
        train = synthetic_cases(f"synthetic{len(name) + ord(name[0]) - 96}", test=False)
        write_set(root / name, train, test)


def transfer(root, *settings, out="job", status=0):
    data = (f"data.root={root}", "data.name=target", "pool=[a,b,c]")
    return run(root / out, *BARE, *data, *settings, conf="smoke/transfer", status=status)


def cached(root):
    return {file.parent.name: file.stat().st_mtime_ns for file in root.glob("cache/*/summary.json")}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("transfer")
    write_sets(root, synthetic_cases("synthetic9", test=True))
    transfer(root, "goals=[classify,regress]", "report=true")
    return root


def test_the_job_transfers_what_it_selects_and_predicts(root, tmp_path):
    job = RunFolder(root / "job")
    scores, summary = job.read_table("selection"), job.read_summary()
    assert sorted(scores["source"]) == ["a", "b", "c"]
    assert scores["selected"].equals(scores["score"] > 0.5)
    pretraining = RunFolder(job.path / "pretrain").read_settings()
    assert sorted(pretraining["data.sources"]) == sorted(scores["source"][scores["selected"]])
    assert RunFolder(job.path / "regress").read_settings()["init"] == str(job.path / "pretrain")
    assert "target" not in job.read_table("labels")[["source", "target"]].values
    classifier = RunFolder(job.path / "classify").read_summary()
    assert summary["test/difference_se"] == classifier["test/difference_se"]
    assert 'href="classify/report.html"' in page_of(job)

    assert main(["predict", str(job.path), f"out={tmp_path}/labels.csv"]) == 0
    table = pd.read_csv(tmp_path / "labels.csv")
    assert (table["prediction"] == table["label"]).mean() == pytest.approx(summary["test/accuracy"])
    assert main(["report", str(root)]) == 0
    assert set(pd.read_csv(root / "report/runs.csv")["task"]) == {"pretrain", "classify", "regress"}


def test_noise_in_every_test_file_changes_no_checkpoint_label_or_selection(root, tmp_path):
    labels = synthetic_cases("synthetic", test=True).labels[:9]
    write_sets(tmp_path, Cases.from_arrays(50 * np.array(noise(9, steps=70).series), labels))
    noisy, clean = transfer(tmp_path, "goals=[classify,regress]"), RunFolder(root / "job")
    for name in ("labels", "selection"):
        pd.testing.assert_frame_equal(
            noisy.read_table(name), clean.read_table(name), check_exact=True
        )
    for file in tmp_path.rglob("metrics.csv"):
        assert file.read_bytes() == (root / file.relative_to(tmp_path)).read_bytes()
    runs = [file.parents[1].relative_to(tmp_path) for file in tmp_path.rglob("best.ckpt")]
    assert len(runs) == 4 + 3 + 3
    for each in runs:
        pair = [RunFolder(base / each) for base in (tmp_path, root)]
        assert_identical(*(weights(folder, "best") for folder in pair))
        facts = [torch.load(f.checkpoint("best"))["hyper_parameters"] for f in pair]
        assert facts[0] == facts[1]
    assert noisy.read_summary()["test/loss"] != clean.read_summary()["test/loss"]


def test_each_candidate_is_tried_on_the_target_and_kin_comes_first(tmp_path):
    def waves(seed, period):
        random = np.random.default_rng(seed)
        phases = np.arange(32) / period + random.random((40, 1))
        return Cases.from_arrays(np.sin(2 * np.pi * phases), np.arange(40) % 2)

    sets = {"target": waves(0, 6), "a": noise(40, steps=32), "b": waves(1, 6), "c": waves(2, 19)}
    for name, cases in sets.items():
        write_set(tmp_path / name, cases)
    settings = ("pretrain.data.epoch_steps=100", "pretrain.optim.lr=0.02", "model.kernel=12")
    job = transfer(tmp_path, "selector.learn=false", *settings, "report=true")
    scores = job.read_table("selection").set_index("source")
    assert scores.index[0] == "b"
    assert scores["selected"][["b", "a"]].tolist() == [True, False]
    errors = {
        "".join(folder.read_settings()["data.sources"]): folder.read_summary()["val/mse"]
        for folder in map(RunFolder, tmp_path.glob("cache/target-*"))
    }
    assert scores["score"]["a"] == pytest.approx(1 - errors["a"] / errors[""])
    assert "b" in RunFolder(job.path / "pretrain").read_settings()["data.sources"]


def test_a_second_target_reuses_the_cache_and_a_saved_selector_agrees(root):
    before = cached(root)
    trained = transfer(root, "data.name=synthetic", out="second")
    assert cached(root).items() >= before.items()
    assert [name.rpartition("-")[0] for name in cached(root).keys() - before] == [
        "synthetic-pretrain"
    ]
    reused = transfer(root, "data.name=synthetic", f"selector.path={root}/job", out="third")
    pd.testing.assert_frame_equal(reused.read_table("selection"), trained.read_table("selection"))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["data.name=a", "selector.path=JOB"], "learned from a"),
        (["model.d_ff=4", "selector.path=JOB"], "model.d_ff=8, not 4"),
        (["selector.path=JOB/config.yaml"], "not a saved selector"),
        (["pool=[a,b,target]"], "at least three"),
        (["pool=[a,b,c,ROOT/a]"], "same name or the same series"),
        (["pool=[a,b,d]"], "no d_TRAIN"),
        (["selector.plan=3"], "needs sets in selector.multivariate_val"),
        (["pool=[a,b,ROOT/target/target_TEST.ts]"], "is a test file"),
        (["trainer.max_epochs=2"], "Set pretrain.trainer.max_epochs"),
        (["pretrain.seed=1"], "Unknown key 'pretrain.seed'"),
        (["finetune.optim.rate=1"], "In finetune: Unknown key 'optim.rate'"),
        (["finetune.trainer.epochs=1"], "trainer.epochs"),
    ],
)
def test_a_mistake_is_refused_before_any_work(root, capsys, settings, message):
    typed = [each.replace("JOB", f"{root}/job").replace("ROOT", str(root)) for each in settings]
    assert not transfer(root, *typed, out="refused", status=2).path.exists()
    assert message in capsys.readouterr().err


def test_a_job_neither_overwrites_nor_loses_its_tables(root, tmp_path):
    (tmp_path / "labels.csv").write_text("mine")
    transfer(root, out=tmp_path, status=2)
    assert (tmp_path / "labels.csv").read_text() == "mine"
    assert main(["predict", f"{root}/job", f"out={root}/job/labels.csv"]) == 2


def test_an_edited_model_is_not_served_from_the_cache(tmp_path):
    code, places = tmp_path / "mine.py", set()
    for edit in ("pass", "pass  # edited"):
        code.write_text(f"from tsrep.models.tst import TST\nclass Mine(TST): {edit}")
        config = load_config(
            ["conf=smoke/transfer", f"model.name={code}:Mine", f"out={tmp_path}/a"]
        )
        places.add(Selection(config, ["synthetic"]).own_models()[0].folder("pretrain"))
    assert len(places) == 2


def test_an_interrupted_job_continues_to_the_same_result(root, tmp_path, monkeypatch):
    write_sets(tmp_path, None)
    done, real = [], cache.finish

    def counted(config, *arguments, **options):
        done.append(config.out)
        if len(done) == 7:
            raise KeyboardInterrupt
        return real(config, *arguments, **options)

    monkeypatch.setattr(cache, "finish", counted)
    transfer(tmp_path, status=130)
    assert main(["run", f"out={tmp_path}/job", "resume=true"]) == 0
    assert len(set(done)) == len(done) - 1
    assert_identical(*(weights(RunFolder(base / "job/classify")) for base in (tmp_path, root)))


def test_the_ablation_runs_each_arm_in_worker_processes(root):
    settings = ["task=ablation", "data.name=ECG200", "targets=[target]", "seeds=[1]", "jobs=2"]
    # A cycle keeps its last epoch. Otherwise every regression here would keep its baseline.
    settings += ["pretrain.data.epoch_steps=10", "finetune.optim.cycle=true"]
    job = transfer(root, *settings, out="ablation")
    results = job.read_table("results").set_index("arm")
    assert list(results.index) == [
        *("scratch", "TST", "RATE", "RS", "RPW", "all", "random", "tried", "selected, plan 1")
    ]
    assert results["sources"].fillna("").map(len).tolist()[:7] == [0, 0, 0, 0, 0, 7, 4]
    assert results["test/mae"][:7].nunique() == 7
    assert job.read_table("labels").query("part == 'unseen'")["source"].tolist() == ["a", "b", "c"]
    assert "the nearest set by DTW" in page_of(job)


def test_a_gain_has_the_paired_interval_over_targets(tmp_path):
    arms = ["scratch", "TST", "RATE", "RS", "RPW", "all", "random", "selected, plan 1"]
    index = pd.MultiIndex.from_product(
        [list("wxyz"), arms, [0, 1]], names=["target", "arm", "seed"]
    )
    columns = ["test/accuracy", "test/mae", "test/baseline_mae"]
    results = pd.DataFrame(np.random.default_rng(0).random((64, 3)), index, columns)
    folder = RunFolder(tmp_path)
    folder.write_table("results", results.assign(sources="").reset_index())
    labels = {"plan": 1, "part": ["train"] * 3 + ["unseen"] * 4}
    labels |= {"source": list("abcabcd"), "target": "t", "dtw": [0, 0, 0, 4, 3, 1, 2]}
    gains = [1, 1, -1, -3, -2, -1, 1]
    labels |= {"gain": gains, "gain_again": gains, "score": np.negative(gains)}
    labels |= {"helps": [1, 1, 0, 0, 0, 0, 1], "selected": [1, 1, 0, 0, 0, 1, 1]}
    folder.write_table("labels", pd.DataFrame(labels).astype({"helps": bool, "selected": bool}))
    *_, gains, selector, foretold, cautions, _ = ablation_tables(folder).values()
    assert [row["AUC"] for row in foretold] == ["1.00", "0.00", "0.67"]
    assert not cautions

    means = 100 * results["test/accuracy"].groupby(["arm", "target"]).mean()
    low, high = ttest_rel(means["TST"], means["scratch"]).confidence_interval()
    assert gains[0]["accuracy, points"] == f"{(low + high) / 2:+.1f} ±{(high - low) / 2:.1f}"
    unseen = [selector[1][key] for key in ("accuracy", "majority guess", "balanced accuracy")]
    assert unseen == ["0.75", "0.25", "0.83"]


def test_the_cache_is_not_reused_once_the_code_has_changed(root, monkeypatch):
    def place():
        data = (f"data.root={root}", "data.name=target", "pool=[a,b,c]", f"out={root}/any")
        selection = Selection(load_config(["conf=smoke/transfer", *data]), ["target"], None)
        return selection.stages.trial(selection.targets[0], [], 0, []).folder("pretrain")

    before = place()
    assert place() == before
    monkeypatch.setattr("tsrep.pipelines.transfer.stages.own_code_checksum", lambda: "edited")
    assert place() != before

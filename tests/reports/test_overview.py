import re

import numpy as np
import pandas as pd
import pytest
from scipy.stats import pearsonr

from tests.folders import write_run
from tsrep.cli import main
from tsrep.reports import comparisons
from tsrep.reports.collection import collect
from tsrep.reports.correlations import correlations


@pytest.fixture(scope="module")
def grid(tmp_path_factory):
    root = tmp_path_factory.mktemp("grid")
    for horizon in (96, 192, 336):
        for seed in range(3):
            write_run(root / f"deep/{horizon}-{seed}", horizon=horizon, seed=seed)
    return root


def test_the_tidy_table_holds_the_tested_epoch(grid):
    table = collect(grid).tidy().set_index(["horizon", "seed", "layer"])
    assert len(table) == 9 * 3
    geometry = pd.read_csv(grid / "deep/192-1/geometry.csv").set_index(["epoch", "layer"])
    row = table.loc[192, 1, "head"]
    assert row["best_epoch"] == 2
    assert row["mapc"] == geometry.loc[(2, "head"), "mapc"] != geometry.loc[(3, "head"), "mapc"]


def test_correlations_equal_scipys(grid):
    collection = collect(grid)
    last = collection.tidy().query("layer == 'head'")
    mapc, mse = (last[name].to_numpy().reshape(3, 3) for name in ("mapc", "test/mse"))
    [row] = correlations(collection.tested).to_dict("records")
    assert row["r_over_horizons"] == pytest.approx(pearsonr(mapc.mean(1), mse.mean(1))[0])
    centred = ((x - x.mean(1, keepdims=True)).ravel() for x in (mapc, mse))
    assert row["r_within_horizons"] == pytest.approx(pearsonr(*centred)[0])
    two_points = correlations(collection.tested.query("seed == 0 and horizon < 336"))
    assert two_points.filter(like="r_").isna().all(axis=None)


def test_a_profile_is_the_mean_over_seeds(grid):
    collection = collect(grid)
    tested = collection.tested
    line = comparisons.profiles(tested, collection.inputs).axes[0].lines[1]
    assert line.get_label() == "horizon 192"
    expected = tested.query("horizon == 192")["id_distinct"].to_numpy().reshape(3, 3).mean(0)
    np.testing.assert_allclose(line.get_ydata(), expected)


def test_only_runs_that_differ_in_nothing_but_the_seed_are_pooled(tmp_path):
    write_run(tmp_path / "a")
    write_run(tmp_path / "b", seed=1)
    write_run(tmp_path / "faster", lr=0.1)
    write_run(tmp_path / "other file", sha256="f" * 64)
    write_run(tmp_path / "repeat")
    write_run(tmp_path / "stopped", seed=2, status="unfinished")
    collection = collect(tmp_path)
    assert collection.runs.groupby(["variant", "data"]).size().to_dict() == {
        ("net, optim.lr=0.001", "ETTh1 000000"): 2,
        ("net, optim.lr=0.001", "ETTh1 ffffff"): 1,
        ("net, optim.lr=0.1", "ETTh1 000000"): 1,
    }
    assert [each.partition(":")[0] for each in collection.left_out] == ["stopped", "repeat"]


def test_an_arm_names_a_variant_only_where_it_tells_it_apart(tmp_path):
    write_run(tmp_path / "arm=slow,seed=0")
    write_run(tmp_path / "arm=slow,seed=1", seed=1)
    write_run(tmp_path / "arm=rates,optim.lr=0.1", lr=0.1)
    write_run(tmp_path / "arm=rates,optim.lr=0.2", lr=0.2)
    write_run(tmp_path / "arm=only", model="other")
    assert collect(tmp_path).runs["variant"].tolist() == [
        *("net, arm slow", "net, arm slow", "net, optim.lr=0.1", "net, optim.lr=0.2", "other")
    ]


def test_a_repeat_with_geometry_counts_and_data_settings_show(tmp_path):
    write_run(tmp_path / "a", layers=())
    write_run(tmp_path / "b")
    write_run(tmp_path / "c", model="other", target="OT")
    runs = collect(tmp_path).runs
    assert runs["run"].tolist() == ["b", "c"]
    assert runs["data"].tolist() == ["ETTh1, target=None", "ETTh1, target=OT"]


def test_two_classes_of_one_name_are_not_pooled(tmp_path):
    write_run(tmp_path / "a", code="aaaaaaaa")
    write_run(tmp_path / "b", code="bbbbbbbb", seed=1)
    assert collect(tmp_path).runs["variant"].tolist() == ["net, code=aaaaaa", "net, code=bbbbbb"]


def test_the_report_has_every_figure_and_keeps_text_as_text(tmp_path):
    write_run(tmp_path / "a", data="=<script>$\\x$")
    write_run(tmp_path / "b", model="bare", layers=())
    assert main(["report", str(tmp_path)]) == 0
    report = tmp_path / "report"
    page = (report / "index.html").read_text()
    assert re.findall(r'<img src="(\w+):', page) == ["data"] * 5
    assert "<script>" not in page
    pdfs = re.findall(r'href="(.*\.pdf)"', page)
    assert [(report / name).read_bytes()[:4] for name in pdfs] == [b"%PDF"] * 5
    table = pd.read_csv(report / "runs.csv")
    assert table["data"].tolist() == ["ETTh1"] + ["'=<script>$\\x$"] * 3


def test_a_report_on_runs_without_geometry_has_their_errors(tmp_path):
    write_run(tmp_path / "a", layers=())
    assert main(["report", str(tmp_path)]) == 0
    assert "horizon 96" in (tmp_path / "report/index.html").read_text()


def test_each_task_is_reported_with_its_own_score_and_no_horizon(tmp_path):
    for task in ("forecast", "classify", "pretrain"):
        write_run(tmp_path / task, task=task)
    assert main(["report", str(tmp_path)]) == 0
    page = (tmp_path / "report/index.html").read_text()
    assert re.findall(r"<h2>(\w+: test/\w+)", page) == [
        *("Classify: test/accuracy", "Forecast: test/mse", "Pretrain: test/mse")
    ]
    table = pd.read_csv(tmp_path / "report/runs.csv").groupby("variant")["horizon"].count()
    assert table.to_dict() == {"classify/net": 0, "net": 3, "pretrain/net": 0}

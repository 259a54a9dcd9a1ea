import re
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from matplotlib import rc_context
from matplotlib.backends.backend_agg import RendererAgg
from scipy.linalg import helmert
from scipy.stats import pearsonr

from tests.folders import write_run
from tsrep.cli import main
from tsrep.columns import PROFILES
from tsrep.errors import UsageError
from tsrep.reports import comparisons, side_by_side
from tsrep.reports.axes import STYLE
from tsrep.reports.collection import collect
from tsrep.reports.correlations import MEASURES, columns_of, correlations
from tsrep.reports.overview import write_overview

ALL_BUT_MAPC = [*PROFILES.keys() - {"mapc"}, "id_MLE"]


@pytest.fixture(scope="module")
def grid(tmp_path_factory):
    root = tmp_path_factory.mktemp("grid")
    for horizon in (96, 192, 336, 720):
        for seed in range(3):
            write_run(root / f"deep/{horizon}-{seed}", horizon=horizon, seed=seed)
    return root


def test_the_tidy_table_holds_the_tested_epoch(grid):
    table = collect(grid).tidy().set_index(["horizon", "seed", "layer"])
    assert len(table) == 12 * 3
    geometry = pd.read_csv(grid / "deep/192-1/geometry.csv").set_index(["epoch", "layer"])
    row = table.loc[192, 1, "head"]
    assert row["best_epoch"] == 2
    assert row["mapc"] == geometry.loc[(2, "head"), "mapc"] != geometry.loc[(3, "head"), "mapc"]


@pytest.mark.parametrize("measure", MEASURES)
def test_correlations_and_their_intervals_equal_scipys(grid, measure):
    collection = collect(grid)
    row = correlations(collection.tested_and_untrained).set_index("measure").loc[measure]
    score = collection.runs["score"].to_numpy().reshape(4, 3)
    last = collection.geometry.query("layer == 'head'")

    def without_horizons(values):
        """Turns the 8 contrasts within horizons into a plain sample of 9 with their products."""
        return (values @ helmert(3).T).ravel() @ helmert(9)

    for kind, sample in (("over", lambda x: x.mean(1)), ("within", without_horizons)):
        expected = []
        for rows in (last.query("epoch == best_epoch"), last.query("epoch == 0")):
            result = pearsonr(sample(rows[measure].to_numpy().reshape(4, 3)), sample(score))
            expected += [result.statistic, *result.confidence_interval()]
        assert row[columns_of(f"{kind}_horizons")].tolist() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("runs", "changed", "reason"),
    [
        ("seed == 0 and horizon < 720", {}, "too few points"),
        ("seed < 2 and horizon < 336", {}, "too few points"),
        ("seed >= 0", {"mapc": 0.1}, "mapc does not vary"),
        ("seed >= 0", {"untrained/mapc": 0.1}, "untrained/mapc does not vary"),
        ("seed >= 0", {"untrained/mapc": np.nan}, "not measured before training"),
    ],
)
def test_no_r_without_its_interval_and_the_untrained_models(grid, runs, changed, reason):
    tested = collect(grid).tested_and_untrained.query(runs).assign(**changed)
    table = correlations(tested, ["mapc"])
    assert table.filter(like="r_").isna().all(axis=None)
    assert reason in table["reason"].item()


def test_the_page_gives_each_r_with_its_interval_and_the_untrained_models(tmp_path):
    for seed in range(4):
        write_run(tmp_path / str(seed), seed=seed, unmeasured=ALL_BUT_MAPC)
    page = write_overview(collect(tmp_path)).read_text()
    [row] = pd.read_csv(tmp_path / "report/correlations.csv").to_dict("records")
    numbers = [f"{row[column]:+.2f}" for column in columns_of("within_horizons")]
    assert "<td>over 4 seeds</td><td>{} [{}, {}]</td><td>{} [{}, {}]</td>".format(*numbers) in page
    assert page.count("]</td>") == 2
    assert "not corrected for their number" in page


def test_a_profile_is_the_mean_over_seeds(grid):
    collection = collect(grid)
    tested = collection.tested
    line = comparisons.profiles(tested, collection.inputs)[0].axes[0].lines[1]
    assert line.get_label() == "horizon 192"
    expected = tested.query("horizon == 192")["id_distinct"].to_numpy().reshape(3, 3).mean(0)
    np.testing.assert_allclose(line.get_ydata(), expected)


def test_models_meet_at_one_horizon_by_relative_depth(tmp_path):
    write_run(tmp_path / "short", horizon=24, model="alone")
    write_run(tmp_path / "long", horizon=720)
    write_run(tmp_path / "one layer", model="small", layers=["head"], unmeasured=["rank"])
    for seed in range(2):
        write_run(tmp_path / str(seed), seed=seed, unmeasured=["rank"])
    tested = collect(tmp_path).tested
    [figure] = side_by_side.models(tested)
    assert figure.texts[0].get_text() == "ETTh1, horizon 96"
    assert len(figure.axes) == len(PROFILES) - 1
    assert side_by_side.not_compared(tested) == ["alone on ETTh1"]
    net, small = figure.axes[0].lines
    assert (net.get_label(), small.get_label()) == ("net (2 seeds)", "small (1 seed)")
    assert (list(net.get_xdata()), list(small.get_xdata())) == ([0, 0.5, 1], [1])
    values = tested.query("variant == 'net' and horizon == 96")["id_distinct"].to_numpy()
    np.testing.assert_allclose(net.get_ydata(), values.reshape(2, 3).mean(0))
    assert set(figure.axes[0].collections[0].get_paths()[0].vertices[:, 1]) == set(values)


def drawn_texts(figure):
    """Draws the figure, and returns each text that is drawn, with its extent."""
    texts = []

    def record(text, renderer):
        if text.get_visible() and text.get_text():
            texts.append((text, text.get_window_extent(renderer)))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("matplotlib.text.Text.draw", record)
        figure.draw(RendererAgg(*figure.bbox.size, figure.dpi))
    return texts


@pytest.mark.parametrize("width", [None, 2.5, 3.3])
def test_no_text_is_small_or_clipped_or_collides(tmp_path, width):
    layers = [f"_backbone.encoder.layers.{n}.self_attention.output" for n in range(20)]
    model, data = "package.models." + "LongName" * 12, "a data set with a long name, " * 3
    write_run(tmp_path / "a", model=model, data=data, layers=layers, unmeasured=["rank"])
    write_run(tmp_path / "b", model="_net", data=data, unmeasured=["rank"])
    collection = collect(tmp_path)
    tested = collection.tested.query("run == 'a'")
    two_sets = pd.concat([tested, tested.assign(data="other", run="b", mapc=1e-7 * tested["mapc"])])
    with rc_context(STYLE):
        figures = [
            *side_by_side.models(collection.tested, width),
            *comparisons.profiles(tested, collection.inputs, width),
            *comparisons.error_against_curvature(two_sets, width),
            *comparisons.histograms(collection, tested, width),
            *comparisons.estimators(two_sets, width),
        ]
        if width == 3.3:
            figures += comparisons.epochs(collection.geometry.query("run == 'b'"), width)
        assert len(figures[0].legends[0].texts) == 2
        for figure in figures:
            assert width in (None, figure.get_figwidth())
            texts = drawn_texts(figure)
            for text, box in texts:
                assert text.get_fontsize() >= 7
                assert figure.bbox.contains(*box.min), text
                assert figure.bbox.contains(*box.max), text
                assert not any(box.overlaps(axes.bbox) for axes in figure.axes), text
            for (first, box), (second, other) in combinations(texts, 2):
                assert not box.overlaps(other), (first, second)


def test_pdfs_have_the_width_and_a_page_for_each_data_set(tmp_path):
    for data in ("one", "two"):
        write_run(tmp_path / data, data=data, unmeasured=[*PROFILES.keys() - {"rank"}])
    collection = collect(tmp_path)
    write_overview(collection, width=3.5)
    for width in (0, 88, float("nan"), "wide"):
        with pytest.raises(UsageError, match="inches"):
            write_overview(collection, width)
    pdfs = {file.name: file.read_bytes() for file in (tmp_path / "report").glob("*.pdf")}
    assert set(pdfs) == {"00-models.pdf", "01-net-profiles.pdf", "01-net-epochs.pdf"}
    assert [pdf.count(b"/MediaBox [ 0 0 252 ") for pdf in pdfs.values()] == [2] * 3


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
    assert re.findall(r'<img src="(\w+):', page) == ["data"] * 6
    assert "<script>" not in page
    pdfs = re.findall(r'href="(.*\.pdf)"', page)
    assert [(report / name).read_bytes()[:4] for name in pdfs] == [b"%PDF"] * 6
    table = pd.read_csv(report / "runs.csv")
    assert table["data"].tolist() == ["ETTh1"] + ["'=<script>$\\x$"] * 3


def test_a_report_on_runs_without_geometry_has_their_errors(tmp_path):
    write_run(tmp_path / "a", layers=())
    assert main(["report", str(tmp_path)]) == 0
    assert "horizon 96" in (tmp_path / "report/index.html").read_text()


def test_each_task_is_reported_with_its_own_score_and_no_horizon(tmp_path):
    for task in ("forecast", "classify", "pretrain"):
        write_run(tmp_path / task, task=task, unmeasured=ALL_BUT_MAPC)
    assert main(["report", str(tmp_path)]) == 0
    page = (tmp_path / "report/index.html").read_text()
    assert re.findall(r"<h2>(\w+: test/\w+)", page) == [
        *("Classify: test/accuracy", "Forecast: test/mse", "Pretrain: test/mse")
    ]
    table = pd.read_csv(tmp_path / "report/runs.csv").groupby("variant")["horizon"].count()
    assert table.to_dict() == {"classify/net": 0, "net": 3, "pretrain/net": 0}

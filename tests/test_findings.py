"""The study's tests, on numbers whose answers are known."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from experiments.findings import figures, paper
from experiments.findings.__main__ import main as findings
from experiments.findings.intervals import correlation, family, mean
from experiments.findings.ranking import ranking
from experiments.findings.runs import MEASURES, Study
from experiments.findings.treatments import PENALISED, treatments
from tests import running

LAYERS = ["encoder.0", "encoder.1", "decoder.0", "projection"]
COLUMNS = [*MEASURES, "probe", "rank", "cka_start"]
SETS = ["a", "b", "c"]


def study_of(runs, profile, epochs=(0, 1)):
    """Every column of a run at an epoch is `profile(run, epoch)`, and the input's is 2."""
    runs = pd.DataFrame(runs).rename(index=str).rename_axis("run")
    geometry = pd.concat(
        pd.DataFrame(dict.fromkeys(COLUMNS, profile(run, epoch)), [name] * 4).assign(
            layer=LAYERS, depth=[1, 2, 3, 4], epoch=epoch, best_epoch=1
        )
        for name, run in runs.iterrows()
        for epoch in epochs
    )
    return Study(runs, geometry.rename_axis("run"), pd.DataFrame(2.0, runs.index, COLUMNS))


def test_a_means_interval_is_students_at_the_corrected_level():
    values = pd.Series(np.random.default_rng(0).normal(size=9))
    table = family({(str(n),): mean(values) for n in range(5)}, ["test"], lambda x: x)
    expected = stats.ttest_1samp(values, 0).confidence_interval(0.99)
    np.testing.assert_allclose(table[["low", "high"]].iloc[0], expected)


def test_each_group_counts_once_and_adds_no_error_by_its_level():
    values, groups = pd.Series([1, 3, 10, 12, 14, np.nan]), pd.Series(list("aabbbb"))
    assert mean(values, groups) == pytest.approx((5, 7, np.sqrt(10 / 3 * (1 / 2 + 1 / 3)) / 2, 3))


def test_a_group_without_a_value_leaves_no_mean():
    assert np.isnan(mean(pd.Series([1, 2, 3, np.nan]), pd.Series(list("aaab"))).value)


def test_correlations_equal_scipys_and_the_partial_formula():
    x, y, z = map(pd.Series, np.random.default_rng(1).normal(size=(3, 40)).cumsum(0))
    nothing = z.to_frame()[[]]
    table = family({("r",): correlation(x, y, nothing, ranks=False)}, ["test"], np.tanh)
    pearson = stats.pearsonr(x, y)
    np.testing.assert_allclose(table.iloc[0, 1:], [pearson[0], *pearson.confidence_interval()])

    xy, xz, yz = (stats.spearmanr(*pair)[0] for pair in ((x, y), (x, z), (y, z)))
    partial = correlation(x, y, z.to_frame(), ranks=True)
    assert np.tanh(partial.value) == pytest.approx(
        (xy - xz * yz) / np.sqrt((1 - xz**2) * (1 - yz**2))
    )
    assert partial.error == pytest.approx(np.sqrt(1.06 / 36))


def test_profiles_are_ratios_of_the_right_probes():
    runs = [{"model": "net", "data": data} for data in SETS * 2]
    study = study_of(runs, lambda _, epoch: [4, 2, 99, 12] if epoch else [1, 2, 99, 4])
    assert paper.profiles(study)["value"].xs("mapc").xs("net").to_dict() == pytest.approx(
        {"encoder": 0.5, "after it": 6, "encoder / untrained": 0.25}
        | {"after it / untrained": 3, "last / input": 6}
    )
    drawn = figures.profiles(study).axes[0].lines[0]
    np.testing.assert_allclose(drawn.get_ydata(), [2, 4, 2, 99, 12])


def test_a_correlation_over_horizons_need_not_hold_at_a_fixed_one():
    rng = np.random.default_rng(0)
    runs = [
        {"model": model, "data": data, "horizon": horizon, "luck": luck}
        | {"test/mse": 10 ** SETS.index(data) * horizon * luck}
        for model, data, horizon in product(["autoformer", "fedformer"], SETS, [1, 2, 4, 8])
        for luck in [rng.uniform(1, 1.2)]
    ]

    def profile(run, epoch):
        noise = rng.uniform(1, 1.01)
        return [1, 1, 1, noise * (run["horizon"] / run["luck"] if epoch else 9 / run["horizon"])]

    table = paper.errors(study_of(runs, profile)).loc["mapc"]
    np.testing.assert_allclose(table["value"], [1, -1, -1], atol=0.02)


def test_settling_is_the_mean_distance_from_epoch_10():
    profiles = {0: [2, 2, 2, 2], 5: [1.1, 1 / 1.1, 1.1, 1.1], 10: [1, 1, 1, 1]}
    study = study_of([{"optim.decay": 1}] * 2, lambda _, epoch: profiles[epoch], profiles)
    assert paper.settling(study)["value"].xs("id").tolist() == pytest.approx([100, 10])


def test_a_column_that_mirrors_validation_ranks_but_adds_nothing():
    rng = np.random.default_rng(0)
    validation, unseen = rng.normal(size=(2, 90))
    runs = pd.DataFrame({"val/mse": validation, "unseen": unseen, "test/mse": validation + unseen})
    runs = runs.assign(
        **{"model": "net", "data": "a", "model.d_model": 8, "optim.lr": 0.1, "seed": 0}
    )
    table = ranking(
        study_of(runs, lambda run, _: [0, run["val/mse"] + 0.2 * rng.normal(), 0, run["unseen"]])
    )
    is_positive = (table["low"] > 0).xs("rank", level="column")["net on a"]
    assert is_positive["encoder's last"].tolist() == [True, False, False]
    assert is_positive["last"].all()
    assert len(figures.ranking(table).axes[0].containers[0].lines[0].get_xdata()) == 15


def test_weights_are_chosen_by_validation_alone_and_elsewhere_without_the_set():
    def run(data, arm, weight):
        # Each set validates best at its own weight, and the others then agree on another one.
        preferred = {"a": [1, 2, 9], "b": [9, 1, 2], "c": [2, 9, 1]}[data]
        test = 1 if arm == "none" else 2 if arm == "weight_decay" else 1 + preferred[weight - 1]
        scores = {"val/mse": preferred[weight - 1], "test/mse": test * (1 + SETS.index(data))}
        weights = {"penalty.id": -weight, "penalty.curvature": 0, "optim.weight_decay": 0}
        return {"model": "net", "data": data, "arm": f"treat_{arm}"} | scores | weights

    runs = [run(*each) for each in product(SETS, ["weight_decay", *PENALISED], [1, 2, 3])]
    runs += [run(data, "none", 0) for data in SETS]
    study = study_of(runs, lambda run, _: [1 - run["penalty.id"]] * 4)
    study = study._replace(geometry=study.probe("last"))
    strongest = (10 * 3 * 2) ** (1 / 3)
    expected = [4, strongest, 2, 1, 5]
    assert treatments(study).loc["raise_id", "value"].tolist() == pytest.approx(expected)
    np.testing.assert_allclose(figures.treatments(study).axes[0].lines[2].get_xdata(), 4)

    has_failed = (study.runs["penalty.id"] == -3) & (study.runs["data"] == "a")
    without = treatments(study._replace(runs=study.runs[~has_failed])).loc["raise_id"]
    assert without.iloc[0][["runs", "value"]].tolist() == pytest.approx([2, 4])


def test_the_command_reads_a_sweep(tmp_path, capsys):
    for arm, weight in (("none", 0), ("lower_id", 1)):
        settings = ("trainer.max_epochs=1", *running.BARE, f"penalty.id={weight}")
        running.run(tmp_path / f"arm=treat_{arm},conf=autoformer", *settings)
    findings(tmp_path)
    table = pd.read_csv(tmp_path / "findings/3_treatments.csv", index_col=[0, 1])
    assert table.loc["lower_id", "runs"].tolist() == [1, 1, 1, 0, 0]
    assert "3_treatments" in capsys.readouterr().out

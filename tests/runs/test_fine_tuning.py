"""Forecasters that start from another run's weights."""

import pytest

import tsrep
from tests.running import assert_identical, own_table, weights

SMALL = {
    **{"data.lookback": 12, "data.horizon": 4, "trainer.max_epochs": 2, "optim.lr": 0.01},
    **{"geometry.points": 600, "wandb.mode": "disabled", "report": False},
}


def trained(out, **settings):
    return tsrep.run("forecast/dlinear", SMALL | settings, data=own_table(), out=out, quiet=True)


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("first"), **{"data.split": [0.8, 0.1, 0.1]})


def test_rows_that_the_first_run_has_seen_are_not_tested(first, tmp_path):
    with pytest.raises(tsrep.UsageError, match="has seen the first"):
        trained(tmp_path, init=first.folder.path)


def test_a_start_that_no_epoch_beats_is_tested_and_used(first, tmp_path):
    ruinous = {"init": first.folder.path, "data.split": [0.8, 0.1, 0.1], "optim.lr": 5}
    trained(tmp_path, **ruinous, **{"trainer.max_epochs": 1})
    run = trained(tmp_path, **ruinous, resume=True)
    assert (run.summary["best_epoch"], run.summary["epochs"]) == (0, 2)
    assert run.summary["test/mse"] == first.summary["test/mse"]
    assert_identical(weights(run.folder, "best"), weights(first.folder, "best"))
    assert run.measure()["cka_start"].tolist() == pytest.approx([1, 1, 1])
    assert "the start, which is kept" in run.report().read_text()


def test_an_epoch_that_beats_the_start_is_kept(first, tmp_path):
    run = trained(tmp_path, init=first.folder.path, **{"data.split": [0.8, 0.1, 0.1]})
    assert run.summary["best_epoch"] == run.metrics["val/mse"].argmin() > 0

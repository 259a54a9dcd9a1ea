import shutil

import pandas as pd
import pytest

from tests.running import BARE, run
from tsrep.cli import main

SMALL = ("geometry.layers=[projection]", "geometry.points=1000", "device=cpu")


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    root = tmp_path_factory.mktemp("trained")
    for seed in (0, 1):
        run(root / f"seed={seed}", f"seed={seed}", "trainer.max_epochs=1", *BARE)
    return root


def test_a_folder_is_measured_as_its_runs_are_and_only_once(trained, tmp_path, capsys):
    root, out = shutil.copytree(trained, tmp_path / "runs"), tmp_path / "all.csv"

    def left_to_measure(*settings):
        assert main(["measure", str(root), *SMALL, f"out={out}", *settings]) == 0
        return capsys.readouterr().err.count("measured: ")

    assert left_to_measure("runs=*=1") == 1
    assert left_to_measure() == 1
    table, written = pd.read_csv(out), out.read_bytes()
    assert table["run"].tolist() == ["seed=0", "seed=1"]
    assert main(["measure", str(root / "seed=1"), *SMALL, f"out={tmp_path}/one.csv"]) == 0
    second = table.iloc[1:, 2:].reset_index(drop=True)
    pd.testing.assert_frame_equal(second, pd.read_csv(tmp_path / "one.csv"))
    assert left_to_measure("runs=seed=0") == 0
    assert out.read_bytes() == written

    shutil.rmtree(root / "seed=0")
    run(root / "seed=0", "optim.lr=1e-5", "trainer.max_epochs=1", *BARE)
    assert left_to_measure() == 1
    assert left_to_measure("geometry.dim=2") == 2
    assert pd.read_csv(out)["dim"].tolist() == [2, 2]


def test_a_run_that_cannot_be_measured_stops_no_other(trained, tmp_path, capsys):
    root = shutil.copytree(trained, tmp_path / "runs")
    (root / "seed=0/checkpoints/best.ckpt").write_text("damaged")
    assert main(["measure", str(root), *SMALL, f"out={tmp_path}/all.csv"]) == 1
    assert "failed: seed=0" in capsys.readouterr().err
    assert pd.read_csv(tmp_path / "all.csv")["run"].tolist() == ["seed=1"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ([], "out=FILE.csv"),
        (["runs=other"], "No finished run"),
        (["runs=seed=0", "out={root}/seed=1/metrics.csv"], "would overwrite"),
    ],
)
def test_mistakes(trained, capsys, settings, message):
    assert main(["measure", str(trained), *(each.format(root=trained) for each in settings)]) == 2
    assert message in capsys.readouterr().err


def test_rows_are_not_reused_once_the_code_has_changed(trained, tmp_path, monkeypatch, capsys):
    for checksum, expected in (("one", 1), ("one", 0), ("another", 1)):
        monkeypatch.setattr("tsrep.pipelines.sweeps.measuring.own_code_checksum", checksum.lower)
        assert main(["measure", str(trained), *SMALL, "runs=*=0", f"out={tmp_path}/all.csv"]) == 0
        assert capsys.readouterr().err.count("measured: ") == expected

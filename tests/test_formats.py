"""Run folders of every released format must still open."""

import re
import shutil
from pathlib import Path

import pandas as pd
import pytest

from tests.wandb_history import read_history
from tsrep.cli import main
from tsrep.folder import FORMAT_VERSION, RunFolder

FORMATS = Path(__file__).parent / "formats"


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_an_old_run_is_reported_predicted_measured_and_resumed(version, tmp_path):
    saved = FORMATS / str(version)
    run = str(shutil.copytree(saved, tmp_path / "run"))
    assert main(["report", run]) == main(["report", str(tmp_path)]) == 0

    assert main(["predict", run, f"out={tmp_path}/forecast.csv"]) == 0
    forecasts = (pd.read_csv(folder / "forecast.csv") for folder in (tmp_path, saved))
    pd.testing.assert_frame_equal(*forecasts, atol=1e-4)

    assert main(["measure", run, f"out={tmp_path}/again.csv"]) == 0
    before = RunFolder(saved).read_geometry()
    radii = before.query("epoch == 1")["radius"].tolist()
    assert pd.read_csv(tmp_path / "again.csv")["radius"].tolist() == pytest.approx(radii, rel=1e-4)

    assert main(["run", f"out={run}", "resume=true", "trainer.max_epochs=2"]) == 0
    after = RunFolder(Path(run)).read_geometry()
    assert after["epoch"].unique().tolist() == [0, 1, 2]
    assert after["id"][: len(before)].tolist() == before["id"].tolist()


def test_format_1s_values_are_kept_apart_from_the_columns_that_changed(tmp_path):
    written = pd.read_csv(FORMATS / "1/geometry.csv")
    old = RunFolder(shutil.copytree(FORMATS / "1", tmp_path / "old"))
    read = old.read_geometry()
    assert read[["id_distinct", "curvature", "curvature_x_radius"]].isna().all(axis=None)

    old_id = old.read_summary()["wandb/id"]
    old.write_config(old.config.read_text().replace("mode: disabled", "mode: offline"))
    assert main(["run", f"out={old.path}", "resume=true", "trainer.max_epochs=2"]) == 0
    resumed = old.read_geometry()
    assert resumed["id_distinct"].notna().tolist() == (resumed["epoch"] == 2).tolist()
    for table in (read, resumed[: len(read)]):
        for column in ("id_distinct", "curvature"):
            assert table[f"format1_{column}"].tolist() == pytest.approx(written[column].tolist())
    assert "An older tsrep measured" in old.report.read_text()

    assert old.read_summary()["wandb/id"] != old_id
    sent = pd.DataFrame(read_history(old.path, "epoch,geometry/*")["rows"]).groupby("epoch").last()
    assert sent["geometry/id/forecast"].notna().tolist() == [True, True, True]
    assert sent["geometry/id_distinct/forecast"].notna().tolist() == [False, False, True]


@pytest.mark.parametrize("saved", sorted(FORMATS.glob("*-*")), ids=lambda folder: folder.name)
def test_an_old_run_of_each_other_task_is_reported_and_predicts_the_same(saved, tmp_path):
    run = str(shutil.copytree(saved, tmp_path / "run"))
    assert main(["report", run]) == 0
    output = ["output=representations"] * ("pretrain" in saved.name)
    assert main(["predict", run, f"out={tmp_path}/predicted.csv", *output]) == 0
    now, then = (pd.read_csv(folder / "predicted.csv") for folder in (tmp_path, saved))
    pd.testing.assert_frame_equal(now[: len(then)], then, atol=1e-4)


@pytest.mark.parametrize("named", ["job", "job/joint"])
def test_code_that_lies_in_a_jobs_folder_is_not_imported(tmp_path, capsys, named):
    job = shutil.copytree(FORMATS / "1-embed", tmp_path / "job")
    (job / "model.py").write_text("raise SystemExit('imported')")
    config = job / "joint/config.yaml"
    config.write_text(
        re.sub(r"(?<=\nmodel:\n  name: ).*", f"{job}/model.py:Net", config.read_text())
    )
    assert main(["predict", str(tmp_path / named)]) == 2
    assert "came with the folder" in capsys.readouterr().err

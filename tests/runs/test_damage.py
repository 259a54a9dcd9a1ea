"""Each file of a run folder, lost or cut: a right result or a message that names it."""

import errno
import shutil
from pathlib import Path

import pandas as pd
import pytest

from tests.running import BARE, assert_same_run, run
from tsrep.cli import main
from tsrep.folder import RunFolder

FORMAT_1 = Path(__file__).parents[1] / "formats/1"
# The third epoch is worse than the second, so that the two checkpoints differ.
SETTINGS = (
    *("data.name=synthetic", "data.lookback=8", "data.horizon=4", "wandb.mode=disabled"),
    *("geometry.layers=[trend,forecast]", "geometry.points=512", "geometry.dim=1"),
    *("optim.lr=0.2", "trainer.max_epochs=3"),
    *("trainer.limit_train_batches=3", "trainer.limit_val_batches=2"),
)
FILES = (
    *("config.yaml", "summary.json", "metrics.csv", "geometry.csv", "input.csv"),
    *("curvatures.npz", "layers.npz", "checkpoints/best.ckpt", "checkpoints/last.ckpt"),
)


def deleted(file):
    file.unlink()


def emptied(file):
    file.write_bytes(b"")


def halved(file):
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])


def without_its_last_line(file):
    file.write_bytes(b"".join(file.read_bytes().splitlines(keepends=True)[:-1]))


DAMAGES = (deleted, emptied, halved, without_its_last_line)


def contents(folder):
    files = (file for file in folder.rglob("*") if file.is_file() and file.name != ".lock")
    return {file: file.read_bytes() for file in files}


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    folder = run(tmp_path_factory.mktemp("whole"), *SETTINGS, conf="forecast/dlinear")
    assert folder.read_summary()["best_epoch"] == 2
    return folder


@pytest.fixture
def copy(whole, tmp_path):
    return Path(shutil.copytree(whole.path, tmp_path / "run"))


@pytest.fixture(autouse=True)
def without_drawing(monkeypatch):
    """Everything that a report reads is still read."""
    monkeypatch.setattr("tsrep.reports.page.data_url", lambda figure: "")


@pytest.mark.parametrize("name", FILES)
def test_reading_commands_are_right_or_name_the_file(whole, copy, capsys, name):
    def outcome(command):
        status = main([command, str(copy)])
        printed = capsys.readouterr()
        result = (copy / "report.html").read_text() if command == "report" else printed.out
        return status, printed.err if status else result

    expected = {command: outcome(command) for command in ("report", "predict", "measure")}
    for damage in DAMAGES:
        shutil.copy(whole.path / name, copy / name)
        damage(copy / name)
        before = contents(copy)
        for command, right in expected.items():
            status, text = outcome(command)
            assert (status, text) == right or (status == 2 and str(copy / name) in text), damage
            assert contents(copy) == before


@pytest.fixture(scope="module")
def longer(tmp_path_factory):
    settings = (*SETTINGS, "trainer.max_epochs=4")
    return run(tmp_path_factory.mktemp("longer"), *settings, conf="forecast/dlinear")


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize("name", FILES)
def test_resuming_mends_a_table_and_refuses_any_other_damage(copy, longer, capsys, name, damage):
    damage(copy / name)
    before = contents(copy)
    status = main(["run", f"out={copy}", "resume=true", "trainer.max_epochs=4"])
    if name.endswith((".csv", ".npz")):
        assert status == 0
        assert (copy / "input.csv").read_text() == (longer.path / "input.csv").read_text()
        assert (copy / "metrics.csv").read_text() == (longer.path / "metrics.csv").read_text()
        # The shorter run's best epoch also has a mapc_flat.
        tables = (each.read_geometry() for each in (RunFolder(copy), longer))
        pd.testing.assert_frame_equal(*(table.drop(columns="mapc_flat") for table in tables))
        assert RunFolder(copy).read_histograms() == longer.read_histograms()
    else:
        assert status == 2
        assert str(copy / name) in capsys.readouterr().err
        assert contents(copy) == before


def test_the_command_in_the_message_rebuilds_a_table(whole, copy, capsys):
    halved(copy / "geometry.csv")
    assert main(["report", str(copy)]) == 2
    assert main(capsys.readouterr().err.partition("rebuild it: tsrep ")[2].split()) == 0
    assert_same_run(RunFolder(copy), whole)


@pytest.mark.parametrize(("source", "target"), [("best", "last"), ("last", "best")])
def test_a_checkpoint_of_another_epoch_is_refused(copy, capsys, source, target):
    shutil.copy(*(RunFolder(copy).checkpoint(name) for name in (source, target)))
    assert main(["run", f"out={copy}", "resume=true", "trainer.max_epochs=4"]) == 2
    assert f"{target}.ckpt is from epoch" in capsys.readouterr().err


def test_other_line_ends_are_no_damage(copy):
    for file in (*copy.glob("*.csv"), copy / "config.yaml", copy / "summary.json"):
        file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    assert main(["report", str(copy)]) == 0


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize("name", ["metrics.csv", "geometry.csv"])
def test_format_1s_tables_are_checked_too(tmp_path, capsys, name, damage):
    copy = shutil.copytree(FORMAT_1, tmp_path / "run")
    damage(copy / name)
    assert main(["report", str(copy)]) == 2
    assert str(copy / name) in capsys.readouterr().err


def test_a_report_is_not_written_again_without_a_tasks_figures(tmp_path, capsys):
    folder = run(tmp_path, *BARE, conf="smoke/classify")
    deleted(tmp_path / "exhibits.npz")
    assert main(["report", str(folder.path)]) == 2
    assert "exhibits.npz is missing" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["summary.json", "config.yaml"])
def test_one_damaged_run_of_many_is_named_and_keeps_its_rows(whole, copy, tmp_path, capsys, name):
    shutil.copytree(whole.path, tmp_path / "other")
    measuring = ["measure", str(tmp_path), f"out={tmp_path}/all.csv"]
    assert main(measuring) == 0
    rows = sorted((tmp_path / "all.csv").read_text().splitlines())
    halved(copy / name)
    for command, status in ((["report", str(tmp_path)], 0), (measuring, 1)):
        capsys.readouterr()
        assert main(command) == status
        assert str(copy / name) in capsys.readouterr().err
    assert sorted((tmp_path / "all.csv").read_text().splitlines()) == rows


@pytest.mark.parametrize("number", [errno.ENOSPC, errno.EROFS])
def test_a_disk_that_refuses_gives_a_message_and_loses_nothing(
    copy, longer, monkeypatch, capsys, number
):
    def refuse(_):
        raise OSError(number, "The disk refuses")

    resuming, before = ["run", f"out={copy}", "resume=true", "trainer.max_epochs=4"], contents(copy)
    with monkeypatch.context() as patch:
        patch.setattr("os.fsync", refuse)
        assert main(resuming) == main(["report", str(copy)]) == 3
    message = capsys.readouterr().err
    assert f"The disk refuses: {copy}/summary.json" in message
    assert "Traceback" not in message
    assert contents(copy) == before

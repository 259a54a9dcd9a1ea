import shutil
import signal

import pandas as pd
import pytest
import wandb

from tests.running import (
    BARE,
    SMALL,
    assert_same_run,
    own_table,
    run,
    run_on,
    script_validation,
    signal_before,
    stopped_in_epoch,
)
from tests.wandb_history import read_history
from tsrep.cli import main
from tsrep.folder import RunFolder, locked
from tsrep.runs.training import Training

QUIET = (*SMALL, "wandb.mode=disabled")


@pytest.fixture(scope="module")
def left_alone(tmp_path_factory):
    return run(tmp_path_factory.mktemp("alone"), *QUIET)


@pytest.mark.parametrize(
    ("owner", "method", "call"),
    [
        (RunFolder, "write_summary", 1),
        (RunFolder, "write_last_checkpoint", 1),
        (RunFolder, "keep_as_best", 1),
        (RunFolder, "write_geometry", 3),
        (RunFolder, "write_last_checkpoint", 4),
        (Training, "test", 1),
    ],
)
def test_an_interrupted_run_ends_like_one_left_alone(
    left_alone, tmp_path, monkeypatch, capsys, owner, method, call
):
    signal_before(monkeypatch, owner, method, call)
    run(tmp_path, *QUIET, status=128 + signal.SIGINT)
    assert f"out={tmp_path} resume=true" in capsys.readouterr().err
    assert main(["run", f"out={tmp_path}", "resume=true"]) == 0
    assert_same_run(RunFolder(tmp_path), left_alone)


def test_a_run_that_is_terminated_then_killed_ends_the_same_in_one_wandb_run(left_alone, tmp_path):
    for epoch, number, status in ((3, signal.SIGTERM, 143), (4, signal.SIGKILL, -9)):
        assert stopped_in_epoch(epoch, number, tmp_path, *SMALL) == status
        assert RunFolder(tmp_path).read_summary()["status"] == "unfinished"
    folder = run(tmp_path, *SMALL, "resume=true")
    assert_same_run(folder, left_alone)
    # By their files, since W&B numbers the folders of parts that start within one second.
    parts = [file.stem for file in folder.wandb.glob("offline-run-*/*.wandb")]
    assert parts == [f"run-{folder.read_summary()['wandb/id']}"] * 3


def test_wandb_gets_each_epoch_once(tmp_path, monkeypatch):
    signal_before(monkeypatch, RunFolder, "write_last_checkpoint", 3, signal.SIGTERM)
    run(tmp_path, *SMALL, status=143)
    run(tmp_path, *SMALL, "resume=true")
    rows = pd.DataFrame(read_history(tmp_path, "epoch,val/mse,geometry/id/*")["rows"])
    for key in ("val/mse", "geometry/id/projection"):
        assert rows.dropna(subset=key)["epoch"].tolist() == [0, 1, 2, 3, 4]


def test_a_finished_run_can_be_moved_and_given_more_epochs(left_alone, tmp_path):
    run(tmp_path / "short", *QUIET, "trainer.max_epochs=2")
    moved = (tmp_path / "short").rename(tmp_path / "moved")
    assert_same_run(run(moved, *QUIET, "resume=true"), left_alone)


def test_a_run_that_stopped_early_does_not_start_again(tmp_path, monkeypatch):
    script_validation(monkeypatch, [9, 1, 2])
    signal_before(monkeypatch, Training, "test", 1)
    settings = (*BARE, "trainer.max_epochs=9", "optim.patience=1", "resume=true")
    run(tmp_path, *settings, status=130)
    summary = run(tmp_path, *settings).read_summary()
    assert (summary["epochs"], summary["best_epoch"]) == (2, 1)


@pytest.mark.parametrize(
    ("setting", "status", "message"),
    [
        ("seed=1", 2, "seed was 0 and is now 1"),
        ("model.d_ff=8", 2, "model.d_ff was 16 and is now 8"),
        ("trainer.max_epochs=3", 2, "below the 4 epochs"),
        ("trainer.max_epochs=4", 0, "has already ended"),
    ],
)
def test_a_finished_run_is_not_disturbed(left_alone, tmp_path, capsys, setting, status, message):
    copy = shutil.copytree(left_alone.path, tmp_path / "copy")
    folder = run(copy, *QUIET, "resume=true", setting, status=status)
    assert message in "".join(capsys.readouterr())
    assert folder.read_summary() == left_alone.read_summary()
    assert folder.config.read_text() == left_alone.config.read_text()


def test_changed_data_is_refused(tmp_path, capsys):
    run_on(tmp_path, own_table(), *BARE)
    run_on(tmp_path, own_table() + 1, *BARE, "resume=true", "trainer.max_epochs=2", status=2)
    assert "own.csv has changed" in capsys.readouterr().err


def test_two_runs_cannot_share_a_folder(tmp_path, capsys):
    with locked(tmp_path):
        run(tmp_path, *BARE, "resume=true", status=2)
    assert "Another process" in capsys.readouterr().err


@pytest.mark.parametrize(("owner", "method"), [(wandb, "init"), (wandb.Run, "log")])
def test_a_failing_wandb_costs_nothing(left_alone, tmp_path, monkeypatch, capsys, owner, method):
    def fail(*_, **__):
        raise ConnectionError("no route")

    monkeypatch.setattr(owner, method, fail)
    assert_same_run(run(tmp_path, *SMALL), left_alone)
    assert capsys.readouterr().err.count("the run goes on: no route") == 1


def test_a_run_logs_offline_when_the_server_cannot_be_reached(tmp_path, monkeypatch):
    real = wandb.init

    def offline_only(**options):
        if options["mode"] == "online":
            raise ConnectionError("no route")
        return real(**options)

    monkeypatch.setattr(wandb, "init", offline_only)
    monkeypatch.setattr("tsrep.runs.runner.choose_mode", lambda _: "online")
    folder = run(tmp_path, "geometry.enabled=false")
    assert len(read_history(folder.path, "val/mse")["rows"]) == 3

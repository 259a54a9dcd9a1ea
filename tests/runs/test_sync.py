"""What arrives at a stand-in for W&B's server."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import wandb

from tests.running import SMALL, run, signal_before, stopped_in_epoch
from tests.wandb_server import serving
from tsrep.cli import main
from tsrep.folder import RunFolder

EVERY_EPOCH = ("val/mse", "geometry/id_distinct/projection")


@pytest.fixture
def server(tmp_path, monkeypatch):
    wandb.teardown()  # which has read the environment
    with serving() as server, monkeypatch.context() as patch:
        patch.setenv("WANDB_BASE_URL", server.url)
        patch.setenv("WANDB_API_KEY", "a" * 40)
        for name in ("HOME", "WANDB_CACHE_DIR", "WANDB_CONFIG_DIR"):
            patch.setenv(name, str(tmp_path / "home"))
        yield server
        wandb.teardown()


@pytest.fixture(scope="module")
def requeued(tmp_path_factory):
    """Offline throughout: terminated in epoch 2, killed in epoch 4, and then resumed."""
    out = tmp_path_factory.mktemp("requeued")
    stopped_in_epoch(2, signal.SIGTERM, out, *SMALL)
    stopped_in_epoch(4, signal.SIGKILL, out, *SMALL)
    return run(out, *SMALL, "resume=true").path


def assert_level(server, path):
    folder, [history] = RunFolder(path), server.histories.values()
    rows = pd.DataFrame(history)
    assert rows["_step"].is_unique
    expected = (folder.read_metrics()["val/mse"], folder.read_geometry()["id_distinct"])
    for key, values in zip(EVERY_EPOCH, expected, strict=True):
        arrived = rows.dropna(subset=key).sort_values("epoch")
        assert arrived["epoch"].tolist() == [0, 1, 2, 3, 4]
        assert arrived[key].tolist() == pytest.approx(values.tolist())
    assert rows["test/mse"].dropna().tolist() == [folder.read_summary()["test/mse"]]


def wandb_sync(path):
    parts = map(str, sorted(path.glob("wandb/offline-run-*")))
    command = [sys.executable, "-m", "wandb", "sync", *parts]
    subprocess.run(command, check=True, env=os.environ, cwd=path.parent)


def test_a_requeued_run_arrives_once(requeued, server, tmp_path):
    copy = shutil.copytree(requeued, tmp_path / "run")
    assert main(["sync", str(copy)]) == 0
    assert_level(server, copy)
    assert main(["sync", str(tmp_path)]) == 0
    wandb_sync(copy)
    assert_level(server, copy)


def test_wandbs_own_sync_delivers_it_too_and_a_gap_is_filled(requeued, server, tmp_path):
    copy = shutil.copytree(requeued, tmp_path / "run")
    wandb_sync(copy)
    assert_level(server, copy)

    [history] = server.histories.values()
    history[:] = [row for row in history if row["epoch"] != 2]
    shutil.rmtree(copy / "wandb")
    assert main(["sync", str(copy)]) == 0
    assert_level(server, copy)


def test_a_run_that_resumes_online_sends_what_the_server_lacks(server, tmp_path, monkeypatch):
    monkeypatch.delenv("WANDB_MODE")
    signal_before(monkeypatch, RunFolder, "write_last_checkpoint", 4, signal.SIGTERM)
    run(tmp_path / "run", *SMALL, status=143)
    [history] = server.histories.values()
    history[:] = [row for row in history if row["epoch"] < 2]  # as if never flushed
    assert_level(server, run(tmp_path / "run", *SMALL, "resume=true").path)


def test_a_run_without_wandb_is_sent_only_by_name(server, tmp_path):
    old = shutil.copytree(Path(__file__).parents[1] / "formats/1", tmp_path / "old")
    assert main(["sync", str(tmp_path)]) == 0
    assert not server.settings
    assert main(["sync", str(old), "project=other"]) == 0
    [(name, settings)] = server.settings.items()
    assert (name, settings["project"]) == (
        f"{RunFolder(old).read_summary()['wandb/id']}-2",
        "other",
    )
    assert not [key for row in server.histories[name] for key in row if "/id_distinct/" in key]


def test_rows_that_the_server_refuses_make_it_fail(requeued, server, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("tsrep.runs.sent._PAUSES", [0])
    server.refuses_rows = True
    assert main(["sync", str(shutil.copytree(requeued, tmp_path / "run"))]) == 1
    assert "failed" in capsys.readouterr().out

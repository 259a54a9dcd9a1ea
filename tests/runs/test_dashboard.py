import json
import re

import pytest

from tests.folders import write_run
from tests.running import run
from tests.wandb_history import read_history, read_summary_keys
from tsrep.cli import main
from tsrep.folder import RunFolder
from tsrep.runs.dashboard import build_workspace

workspaces = pytest.importorskip("wandb_workspaces.workspaces")


@pytest.fixture(scope="module")
def logged(tmp_path_factory):
    settings = ("trainer.max_epochs=1", "geometry.layers=[encoder.0.season1,projection]")
    return run(tmp_path_factory.mktemp("logged"), *settings, "wandb.project=mine")


def test_every_panel_shows_keys_that_a_run_logs(logged, tmp_path):
    assert main(["dashboard", str(logged.path), f"out={tmp_path}/spec.json"]) == 0
    spec = json.loads((tmp_path / "spec.json").read_text())
    panels = [
        p for section in spec["section"]["panelBankConfig"]["sections"] for p in section["panels"]
    ]
    history = read_history(logged.path, "epoch,train/*,val/*,geometry/*")["keys"]
    summary = read_summary_keys(logged.path)
    shown = set()
    for panel in panels:
        config = panel["config"]
        if panel["viewType"] == "Run History Line Plot":
            keys, known = [config["xAxis"], *config["metrics"]], history
        elif panel["viewType"] == "Scatter Plot":
            keys, known = (
                [config[axis].removeprefix("summary:") for axis in ("xAxis", "yAxis")],
                summary,
            )
        else:
            keys, known = re.findall(r'"value": "(profiles/\w+)"', json.dumps(config)), summary
        assert keys
        assert set(keys) <= set(known)
        shown.update(keys)
    assert shown >= {
        "geometry/id/projection",
        "geometry/mapc/encoder.0.season1",
        "last_layer/mapc",
        "profiles/id_table",
        "geometry/probe/projection",
        "geometry/cka_start/projection",
        "last_layer/rank",
        "profiles/cka_previous_table",
    }


def test_only_measured_columns_get_panels_and_none_is_hidden_on_a_further_page(tmp_path):
    write_run(tmp_path / "old", unmeasured=["probe", "rank"])
    sections = build_workspace([RunFolder(tmp_path / "old")], "lab", "mine", "view").sections
    assert [len(section.panels) for section in sections] == [2, 6, 6, 7, 7, 7]
    for section in sections:
        layout = section.layout_settings
        assert layout.columns <= 4
        assert layout.columns * layout.rows >= len(section.panels)


def test_the_workspace_is_saved_to_the_runs_project_only_when_online(logged, monkeypatch, capsys):
    saved = []
    monkeypatch.setattr(workspaces.Workspace, "save", lambda self: saved.append(self) or self)
    monkeypatch.setattr(workspaces.Workspace, "url", "the address")
    assert main(["dashboard", str(logged.path)]) == 2
    assert "wandb login" in capsys.readouterr().err
    monkeypatch.setattr("tsrep.runs.dashboard.choose_mode", lambda _: "online")
    assert main(["dashboard", str(logged.path), "entity=lab"]) == 0
    assert [(each.entity, each.project) for each in saved] == [("lab", "mine")]
    assert capsys.readouterr().out == "the address\n"

"""Runs the documents' examples as they are printed."""

import re
import shlex
from hashlib import sha256
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from tests.planted import table
from tests.series import write_benchmark
from tsrep.cli import main
from tsrep.columns import COLUMNS
from tsrep.folder import RunFolder

ROOT = Path(__file__).parents[1]


def blocks(page, heading):
    section = (ROOT / page).read_text().partition(f"## {heading}\n")[2].partition("\n## ")[0]
    return re.findall(r"```\w+\n(.*?)```", section, re.DOTALL)


def run_commands(block):
    for line in block.splitlines():
        assert main(shlex.split(line)[1:]) == 0


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_readmes_own_data():
    written = write_benchmark(Path("my.csv"), 260, 1, step="D")
    commands, code = blocks("README.md", "Your own data")
    run_commands(commands)
    forecast = pd.read_csv("forecast.csv", index_col="date", parse_dates=True)
    assert forecast.index.equals(pd.date_range(written.index[-1], periods=25)[1:])
    assert np.isfinite(forecast["OT"]).all()
    exec(code, names := {})
    assert names["forecast"]["date"].tolist() == forecast.index.tolist()


def test_the_tutorial_and_what_it_says_of_its_run():
    page, names = (ROOT / "docs/tutorial.md").read_text(), {}
    for code in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(code, names)
    assert names["run"].metrics["val/mse"].iloc[[0, -1]].tolist() == pytest.approx(
        [1.34, 0.33], abs=0.05
    )
    assert names["change"] == pytest.approx(-1.4, abs=0.4)
    assert names["change"] < -5 * names["error"]
    np.testing.assert_allclose(names["forecast"]["load"], names["load"]["load"][-24:], atol=6)


@pytest.mark.parametrize("column", COLUMNS, ids=lambda column: column.name)
def test_the_docs_have_each_column_as_it_is_declared(column):
    row = f"| `{column.name}` | {column.meaning} |"
    is_there = row in (ROOT / "docs/geometry.md").read_text()
    assert is_there, f"Add this row to the table in docs/geometry.md:\n{row}"


def test_the_readmes_own_model():
    [code] = blocks("README.md", "Your own model")
    exec(code, names := {})
    assert names["table"]["layer"].tolist() == ["0", "1.layers.0", "1.layers.1"]
    assert names["table"]["id_distinct"][0] == pytest.approx(3, rel=0.1)


def test_adding_a_model():
    code, recipe, command = blocks("docs/adding-a-model.md", "A forecaster")
    Path("mixer.py").write_text(code)
    Path("mixer.yaml").write_text(recipe)
    run_commands(command)
    [folder] = Path("runs").iterdir()
    assert set(RunFolder(folder).read_geometry()["layer"]) == {"steps.1", "over_time", "head"}


def test_arrays_in_python():
    [code] = blocks("docs/series.md", "Arrays in Python")
    torch.manual_seed(0)
    exec(code, names := {})
    assert names["scores"]["test/accuracy"] > 0.8


def test_a_loss_that_penalises_undershooting():
    code, command = blocks("docs/neuralprophet.md", "Your own loss")
    Path("costs.py").write_text(code)
    table(1000).to_csv("load.csv", index=False)
    run_commands(f"{command.strip()} trainer.max_epochs=25 geometry.enabled=false")
    assert (
        RunFolder(Path("runs/safe")).read_summary()["loss/sha256"]
        == sha256(code.encode()).hexdigest()
    )
    Path("costs.py").unlink()  # which predicting does not need
    run_commands("tsrep predict runs/safe output=history out=past.csv")
    past = pd.read_csv("past.csv")[:700]
    assert (past["actual"] > past["y"]).mean() == pytest.approx(0.1, abs=0.03)


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name
)
def test_every_link_leads_to_a_file_and_a_heading(page):
    for file, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text()):
        target = page.parent / (file or page.name)
        assert target.is_file()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]

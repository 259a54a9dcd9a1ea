import subprocess
import sys
import time

import pytest

from tsrep.cli import main
from tsrep.folder import RunFolder
from tsrep.pipelines.launcher import share_of_machine
from tsrep.pipelines.sweeps.grid import read_sweep

QUICK = (
    *("conf=forecast/dlinear", "data.name=synthetic", "trainer.max_epochs=1"),
    *("geometry.enabled=false", "trainer.accelerator=cpu"),
)


def sweep(out, *settings, status=0):
    assert main(["sweep", *QUICK, f"out={out}", *settings]) == status


def test_a_grid_is_the_product_of_its_axes_in_one_group(tmp_path):
    axes = ["grid.seed=[0,1]", "grid.conf=[forecast/dlinear,forecast/patchtst]"]
    jobs = read_sweep([*axes, "data.horizon=7", f"out={tmp_path}/grid"]).members
    assert [job.name for job in jobs] == [
        f"conf={model},seed={seed}" for model in ("dlinear", "patchtst") for seed in (0, 1)
    ]
    assert [job.config.optim.lr for job in jobs] == [5e-3, 5e-3, 1e-4, 1e-4]
    assert {(job.config.data.horizon, job.config.wandb.group) for job in jobs} == {(7, "grid")}
    assert read_sweep([*axes[::-1], "data.horizon=7", f"out={tmp_path}/grid"]).members == jobs


def test_a_recipe_can_hold_the_grid(tmp_path):
    (tmp_path / "study.yaml").write_text(
        "grid:\n  conf: [forecast/dlinear]\n  optim: {lr: [1e-3, 1e-5]}\n"
        "  data.split: [[0.8, 0, 0.2]]\n  seed: [0]\ndata: {horizon: 7}\nsweep: {jobs: 2}"
    )
    study = read_sweep([f"conf={tmp_path}/study.yaml", "grid.seed=[5]", "out=x"])
    assert study.parallel == 2
    assert [
        (each.seed, each.optim.lr, each.data.split, each.data.horizon)
        for each in (job.config for job in study.members)
    ] == [(5, lr, [0.8, 0, 0.2], 7) for lr in (1e-3, 1e-5)]


ARMS = """
extends: forecast/dlinear
grid: {seed: [0, 1]}
trainer: {max_epochs: 2}
arms:
  plain: {}
  long: {trainer: {max_epochs: 9}, optim: {lr: 0.5}, grid: {seed: [5], data.horizon: [7, 8]}}
"""


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        (
            [],
            {
                "arm=plain,seed=0": 2,
                "arm=plain,seed=1": 2,
                "arm=long,data.horizon=7,seed=5": 9,
                "arm=long,data.horizon=8,seed=5": 9,
            },
        ),
        (
            ["grid.seed=[3]", "grid.data.horizon=[4]", "trainer.max_epochs=1"],
            {"arm=plain,data.horizon=4,seed=3": 1, "arm=long,data.horizon=4,seed=3": 1},
        ),
        (
            [
                "grid.arm=[plain]",
                "arms.plain.trainer.max_epochs=4",
                "trainer.max_epochs=1",
                "seed=1",
            ],
            {"arm=plain,seed=1": 4},
        ),
    ],
)
def test_an_arm_wins_over_its_recipe_and_the_command_over_both(tmp_path, settings, expected):
    (tmp_path / "arms.yaml").write_text(ARMS)
    members = read_sweep([f"conf={tmp_path}/arms.yaml", *settings, "out=x"]).members
    assert {each.name: each.config.trainer["max_epochs"] for each in members} == expected
    assert all((each.config.optim.lr == 0.5) == ("long" in each.name) for each in members)


def test_an_arm_keeps_a_section_that_is_only_named(tmp_path):
    (tmp_path / "arms.yaml").write_text(
        "extends: forecast/neuralprophet\n"
        "arms: {bare: {}, warm: {model: {future_regressors: {heat: {}}}}}"
    )
    members = read_sweep([f"conf={tmp_path}/arms.yaml", "out=x"]).members
    assert [list(each.config.model["future_regressors"]) for each in members] == [[], ["heat"]]


def test_the_papers_grid_has_each_model_set_and_horizon_once():
    study = read_sweep(["conf=studies/geometry_full", "grid.seed=[0]", "out=x"])
    configs = [each.config for each in study.members]
    cells = {(each.model["name"], each.data.name, each.data.horizon) for each in configs}
    assert len(configs) == len(cells) == 5 * 7 * 4
    assert [len(set(axis)) for axis in zip(*cells, strict=True)] == [5, 7, 4]
    assert all(c.model.get("as_published", False) == ("fed" in c.model["name"]) for c in configs)
    assert {(c.geometry.points, c.geometry.neighborhood, c.geometry.dim) for c in configs} == {
        (500_000, "svd", "ceil")
    }


def test_the_small_study_can_be_checked_without_starting_it(tmp_path, capsys):
    settings = ["conf=studies/geometry", f"out={tmp_path}/study"]
    assert main(["run", *settings]) == 2
    assert "Start it with tsrep sweep" in capsys.readouterr().err
    smaller = ["data.name=synthetic", "grid.arm=[horizon_96,treat_raise_id]", "sweep.check=true"]
    assert main(["sweep", *settings, *smaller]) == 0
    assert "12 of 12 runs to go" in capsys.readouterr().out
    assert not list(tmp_path.iterdir())


def test_values_stay_text_and_never_leave_the_folder(tmp_path):
    values = ["007", "../a", ".._a", "$(x) ${oc.env:HOME}", "é" * 300]
    jobs = read_sweep([*QUICK, f"grid.data.target={values}", f"out={tmp_path}"]).members
    assert [job.config.data.target for job in jobs] == values
    assert len({job.name for job in jobs}) == len(values)
    assert {job.folder.path.resolve().parent for job in jobs} == {tmp_path}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["grid.data.horizon=[96,5000]"], "In the run data.horizon=5000: synthetic is too short"),
        (["grid.model.window=[3,0]"], "model.window must be positive"),
        (["grid.sead=[0]"], "Did you mean 'seed'"),
        (["grid.seed=3"], "is a list"),
        (["grid.seed=[1,1]"], "only once"),
        (["grid.seed=[1]", "seed=2"], "cannot vary it"),
        (["grid.seed=[1]", "sweep.job=2"], "sweep.jobs"),
        (["grid.seed=[1]", "slurm.partiton=a"], "Did you mean 'slurm.partition'"),
        ([f"grid.seed={list(range(10_001))}"], "the limit is 10,000"),
        (["grid.conf=[forecast/repeat]"], "fixes the model"),
        ([], "something to vary"),
        (["arms.long.seed=1", "grid.arm=[lung]"], "Did you mean 'long'"),
        (["arms.long=3"], "with settings below it"),
        (["conf=studies/geometry", "arms.setling.seed=1"], "Did you mean 'settling'"),
        (["arm=long", "grid.seed=[1]"], "Unknown key 'arm'"),
        (["grid.seed=[1]", "sweep.check=maybe"], "sweep.check=true"),
    ],
)
def test_every_config_is_checked_before_the_first_starts(tmp_path, capsys, settings, message):
    sweep(tmp_path / "grid", *settings, status=2)
    assert message in capsys.readouterr().err
    assert not (tmp_path / "grid").exists()


def test_a_killed_sweep_loses_and_repeats_no_run(tmp_path, capsys):
    command = [
        sys.executable,
        "-m",
        "tsrep",
        "sweep",
        *QUICK,
        "grid.seed=[0,1,2]",
        f"out={tmp_path}",
    ]
    runs = [RunFolder(tmp_path / f"seed={seed}") for seed in range(3)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while not runs[1].config.exists() and process.poll() is None:
            time.sleep(0.02)
        process.kill()  # and its second run goes on alone
    first = runs[0].summary.read_bytes()
    sweep(tmp_path, "grid.seed=[0,1,2]")
    assert capsys.readouterr().out.count("finished  ") == 3
    assert runs[0].summary.read_bytes() == first
    assert [(run.path / "log.txt").read_text().count("epoch 1  ") for run in runs] == [1, 1, 1]
    assert len({run.read_summary()["wandb/id"] for run in runs}) == 3
    assert {run.read_settings()["wandb.group"] for run in runs} == {tmp_path.name}

    sweep(tmp_path, "grid.seed=[0,1,2]", "optim.lr=0.1", status=2)
    assert "optim.lr was 0.005" in capsys.readouterr().err


def test_one_failure_does_not_stop_the_rest(tmp_path, capsys):
    (tmp_path / "flaky.py").write_text(
        "from torch import nn\n"
        "class Flaky(nn.Linear):\n"
        "    def __init__(self, channels, fails=False):\n"
        "        super().__init__(channels, channels)\n"
        "        self.fails = fails\n"
        "    def forward(self, past):\n"
        "        assert not (self.fails and self.training), 'out of luck'\n"
        "        return super().forward(past)\n"
    )
    settings = (f"model.name={tmp_path}/flaky.py:Flaky", "grid.model.fails=[true,false]")
    sweep(tmp_path / "grid", *settings, "wandb.mode=disabled", status=1)
    printed = capsys.readouterr().out
    assert "finished: model.fails=false" in printed
    assert "model.fails=true: AssertionError: out of luck" in printed


@pytest.mark.parametrize(("parallel", "shares"), [(2, ["4,5", "6,7"]), (5, [*"45674"])])
def test_parallel_runs_share_out_the_gpus(monkeypatch, parallel, shares):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,5,6,7")
    monkeypatch.setattr("torch.cuda.device_count", lambda: 4)
    found = [share_of_machine(slot, parallel) for slot in range(parallel)]
    assert [share["CUDA_VISIBLE_DEVICES"] for share in found] == shares

"""A job: a folder with its own config, summary and report, and a run for each stage."""

import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeAlias

from rich.console import Console

from tsrep.config.loading import as_yaml
from tsrep.config.schema import Config, RunConfig
from tsrep.errors import UsageError
from tsrep.folder import RunFolder, locked
from tsrep.reports.page import write_report
from tsrep.runs.resuming import earlier_summary
from tsrep.runs.runner import resumable, run

# Runs the stages in the folder, and returns entries for summary.json.
Work: TypeAlias = Callable[[RunFolder], dict[str, Any]]


def run_job(config: Config, provenance: Mapping[str, Any], work: Work, console: Console) -> None:
    """Does a job's work in its folder, unless that has finished, and writes its summary."""
    started, folder = time.perf_counter(), RunFolder(Path(str(config.out)))
    summary = {
        "status": "unfinished",
        "version/tsrep": version("tsrep"),
        "task": config.task,
        "model": config.model_label,
        **provenance,
        "seed": config.seed,
    }
    with locked(folder.path), resumable(folder):
        earlier = earlier_summary(folder, config, summary)
        if earlier.get("status") == "finished":
            console.print(f"The job in {folder.path} has already ended.")
        elif earlier and earlier.get("init/sha256") != summary.get("init/sha256"):
            raise UsageError("The run in init= has changed since the job began. Start a new job.")
        else:
            folder.write_config(as_yaml(replace(config, resume=False)))
            folder.write_summary(summary)
            summary |= work(folder) | {"status": "finished"}
            folder.write_summary(summary | {"seconds/total": time.perf_counter() - started})
        if config.report:
            write_report(folder)
            console.print(f"Report: {folder.report}")


def within(job: Config, name: str, stage: RunConfig) -> RunConfig:
    """Returns the config of a stage that runs, or resumes, in the job's folder under this name."""
    folder = RunFolder(Path(str(job.out), name))
    wandb = replace(stage.wandb, group=stage.wandb.group or folder.path.resolve().parent.name)
    # The job may have moved since this stage started from another.
    init = folder.read_settings()["init"] if folder.checkpoint("last").exists() else stage.init
    return replace(
        stage, out=str(folder.path), resume=True, report=job.report, wandb=wandb, init=init
    )


def finish(config: RunConfig, console: Console) -> RunFolder:
    """Runs a stage to its end. Raises an error if it diverges, since later stages build on it."""
    try:
        folder = run(config, console)
    except BaseException as error:
        error.__notes__ = []  # it is the job that the user should continue
        raise
    if folder.read_summary()["status"] != "finished":
        raise UsageError(f"The run in {folder.path} diverged. Lower that stage's rate.")
    return folder

"""A job: a folder with its own config, summary and report, and a run for each stage."""

import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from rich.console import Console

from tsrep.config.loading import as_yaml
from tsrep.config.schema import Config, RunConfig
from tsrep.errors import UsageError
from tsrep.folder import RunFolder, locked
from tsrep.reports.page import write_report
from tsrep.runs.resuming import earlier_summary
from tsrep.runs.runner import new_folder_name, resumable, run

AnyConfig = TypeVar("AnyConfig", bound=Config)
# Runs the stages in the folder, and returns entries for summary.json.
Work: TypeAlias = Callable[[RunFolder], dict[str, Any]]

_MAY_CHANGE = ("out", "resume", "jobs", "cache", "data.root", "data.path", "trainer.accelerator")


def placed(config: AnyConfig) -> AnyConfig:
    return replace(config, out=str(Path(config.out or new_folder_name(config)).expanduser()))


def run_job(config: Config, provenance: Mapping[str, Any], work: Work, console: Console) -> None:
    """For a config that is `placed`."""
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
        earlier = earlier_summary(folder, config, summary, _MAY_CHANGE)
        if earlier.get("status") == "finished":
            console.print(f"The job in {folder.path} has already ended.")
        elif earlier and earlier.get("init/sha256") != summary.get("init/sha256"):
            raise UsageError("The run in init= has changed since the job began. Start a new job.")
        else:
            folder.write_config(as_yaml(replace(config, resume=False)))
            folder.write_summary(summary)
            summary |= work(folder) | {"status": "finished"}
            folder.write_summary(summary | {"seconds/total": time.perf_counter() - started})
        write_report(folder)
    console.print(f"Report: {folder.report}")


def within(job: RunFolder, name: str, stage: RunConfig) -> RunConfig:
    wandb = replace(stage.wandb, group=stage.wandb.group or job.path.resolve().name)
    folder = RunFolder(job.path / name)
    # The job may have moved since this stage started from another.
    init = folder.read_settings()["init"] if folder.checkpoint("last").exists() else stage.init
    return replace(stage, out=str(folder.path), resume=True, wandb=wandb, init=init)


def finish(config: RunConfig, console: Console, *, report: bool = True) -> RunFolder:
    """Later stages rest on this run, so they stop if it diverges."""
    try:
        folder = run(config, console, report=report)
    except BaseException as error:
        error.__notes__ = []  # it is the job that the user should continue
        raise
    if folder.read_summary()["status"] != "finished":
        raise UsageError(f"The run in {folder.path} diverged. Lower that stage's rate.")
    return folder

"""One run, from its config to a finished run folder."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from secrets import token_hex
from shlex import quote
from typing import Any, NamedTuple, TypeVar

from rich.console import Console

from tsrep.config.loading import as_yaml
from tsrep.config.schema import Config, RunConfig
from tsrep.folder import RunFolder, locked
from tsrep.geometry.search import choose_search
from tsrep.probing.isolation import isolated
from tsrep.reports.page import write_report
from tsrep.runs.build import build_task
from tsrep.runs.checkpoints import save_weights
from tsrep.runs.ddp import other_ranks
from tsrep.runs.models import warn_if_edited
from tsrep.runs.resuming import cycle_changes, earlier_summary, has_ended
from tsrep.runs.tracking import choose_mode, tracking, wandb_id
from tsrep.runs.trainer import quiet_lightning
from tsrep.runs.training import Training
from tsrep.utils.importing import code_checksum
from tsrep.utils.memory import reusing_memory

AnyConfig = TypeVar("AnyConfig", bound=Config)

_LIBRARIES = ("tsrep", "torch", "lightning", "torchmetrics", "numpy", "wandb")


class Plan(NamedTuple):
    """What checking a run's config finds out, before any training."""

    model: dict[str, Any]
    """The model's settings, with their defaults filled in."""
    provenance: dict[str, Any]
    """The data's name, checksum and other entries for summary.json."""
    code: str | None
    """The checksum of a user's own model."""


def plan(config: RunConfig, *, elsewhere: bool = False) -> Plan:
    """Makes all of a run's checks, without training or writing anything.

    The devices are not checked for a run that will start `elsewhere`, such as on a cluster.
    """
    config, task, data = build_task(config)
    if elsewhere:
        trainer = config.trainer | {"accelerator": "cpu", "devices": 1, "precision": None}
        config = replace(config, trainer=trainer, geometry=replace(config.geometry, search="auto"))
    with quiet_lightning():
        _describe(config, Training(config, task, data, RunFolder(Path()), Console(quiet=True)))
    choose_mode(config.wandb.mode)
    return Plan(config.model, data.provenance, code_checksum(config.model["name"]))


@reusing_memory()
def run(config: RunConfig, console: Console) -> RunFolder:
    """Trains, measures and tests a model, or resumes doing so, and returns the run's folder.

    Every setting is checked before the folder is made.
    """
    started = time.perf_counter()
    config, task, data = build_task(placed(config))
    folder = RunFolder(Path(str(config.out)))
    with quiet_lightning():
        training = Training(config, task, data, folder, console)
        summary, mode = _describe(config, training), choose_mode(config.wandb.mode)
        with locked(folder.path), resumable(folder):
            earlier = earlier_summary(folder, config, data.provenance)
            if has_ended(folder, config, earlier):
                console.print(f"The run in {folder.path} has already ended.")
                if config.report:
                    write_report(folder)
                return folder
            training.checkpoints.check_resumable(training.trainer.max_epochs)
            warn_if_edited(config.model["name"], earlier)
            summary["wandb/id"] = wandb_id(earlier) or token_hex(4)
            if task.has_cycle:
                summary |= cycle_changes(folder, config, earlier, training.recorder.last_epoch)
            _begin(folder, config, summary)
            for note in data.notes:
                console.print(note)
            console.print(
                f"{summary['model']} ({summary['parameters']:,} parameters) on "
                f"{config.data.label}, {summary['device']}, W&B {mode} → {folder.path}"
            )

            with tracking(asdict(config), folder, summary["wandb/id"], mode) as tracker:
                with other_ranks(training.trainer, folder):
                    summary |= training.fit(tracker) | {"wandb/url": tracker.url}
                    scores = training.test()
                if scores:
                    tracker.log(summary["best_epoch"], scores)
                if summary["status"] == "finished" and (final := task.final(data)):
                    save_weights(final, folder.checkpoint("final"), summary["epochs"])
                    summary["forecasts_with"] = "final"
                    console.print("predict forecasts with final.ckpt, which is fitted on all rows.")
                seconds = training.recorder.earlier_seconds + time.perf_counter() - started
                summary |= scores | {"seconds/total": seconds}
                if "best_epoch" in summary:
                    with isolated(task.cpu().float(), config.seed):
                        folder.write_figure_data(task.figure_data(data))
                folder.write_summary(summary)
                if config.report:
                    write_report(folder)
                tracker.summarize(summary)
    return folder


def _begin(folder: RunFolder, config: RunConfig, summary: dict[str, Any]) -> None:
    """Marks the folder as an unfinished run with this config."""
    if folder.summary.exists():  # a finished run must lose its status before its config changes
        folder.write_summary(summary)
    folder.write_config(as_yaml(replace(config, resume=False)))
    folder.write_summary(summary)


@contextmanager
def resumable(folder: RunFolder) -> Iterator[None]:
    """Adds the command that continues the run to any exception that interrupts it."""
    try:
        yield
    except BaseException as error:
        if folder.config.exists():
            error.add_note(f"To continue: tsrep run {quote(f'out={folder.path}')} resume=true")
        raise


def placed(config: AnyConfig) -> AnyConfig:
    """Returns the config with a folder in `out`: its own, or else a new one in `runs`."""
    now = f"{datetime.now():%Y%m%d-%H%M%S}"
    new = f"runs/{now}-{config.model_label}-{config.data.label[:40]}-{token_hex(2)}"
    return replace(config, out=str(Path(config.out or new).expanduser()))


def _describe(config: RunConfig, training: Training) -> dict[str, Any]:
    """Returns the summary of a run that is about to start."""
    task, data, device = training.task, training.data, training.device
    others = training.trainer.num_devices - 1
    summary = {
        "status": "unfinished",
        **{f"version/{library}": version(library) for library in _LIBRARIES},
        "task": config.task,
        "model": config.model_label,
        "model/sha256": code_checksum(config.model["name"]),
        "parameters": sum(parameter.numel() for parameter in task.parameters()),
        **data.provenance,
        "data/notes": "\n".join(data.notes),
        "seed": config.seed,
        "device": str(device) + (f" and {others} more" if others else ""),
        "monitor": task.monitor,
    }
    if config.geometry.enabled:
        search = choose_search(config.geometry.search, device)
        summary["geometry/search"] = search.__name__.removesuffix("_search")
    return summary

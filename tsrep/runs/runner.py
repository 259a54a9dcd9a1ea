"""One run, from its config to a finished run folder."""

import time
from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from secrets import token_hex
from typing import Any

from rich.console import Console

from tsrep.folder import RunFolder
from tsrep.geometry.search import choose_search
from tsrep.reports.page import write_report
from tsrep.runs.config import as_yaml, saved_config
from tsrep.runs.parts import build_task
from tsrep.runs.resuming import earlier_summary
from tsrep.runs.schema import RunConfig
from tsrep.runs.tracking import choose_mode, tracking
from tsrep.runs.trainer import quiet_lightning
from tsrep.runs.training import Training

_LIBRARIES = ("tsrep", "torch", "lightning", "torchmetrics", "numpy", "wandb")


def run(config: RunConfig, console: Console) -> RunFolder:
    """Every setting is checked before the folder is made."""
    started = time.perf_counter()
    config, task, data = build_task(replace(config, out=config.out or _new_folder_name(config)))
    folder = RunFolder(Path(str(config.out)).expanduser())
    with quiet_lightning():
        training = Training(config, task, data, folder, console)
        summary = _describe(config, training)
        mode = choose_mode(config.wandb.mode)

        with folder.locked():
            earlier = earlier_summary(folder, config, data.provenance)
            if _nothing_to_add(folder, config, earlier):
                console.print(f"The run in {folder.path} has already ended.")
                write_report(folder)
                return folder
            training.check_epochs()
            summary["wandb/id"] = earlier.get("wandb/id") or token_hex(4)
            # A finished run that is extended must lose its status before its config changes.
            if earlier:
                folder.write_summary(summary)
            folder.write_config(as_yaml(replace(config, resume=False)))
            folder.write_summary(summary)
            for note in data.notes:
                console.print(note)
            console.print(
                f"{summary['model']} ({summary['parameters']:,} parameters) on "
                f"{config.data.label}, {summary['device']}, W&B {mode} → {folder.path}"
            )

            with tracking(config, folder, summary["wandb/id"], mode) as tracker:
                summary |= training.fit(tracker) | {"wandb/url": tracker.url}
                if scores := training.test():
                    tracker.log(summary["best_epoch"], scores)
                seconds = training.earlier_seconds + time.perf_counter() - started
                summary |= scores | {"seconds/total": seconds}
                folder.write_summary(summary)
                write_report(folder)
                tracker.summarize(summary)
    return folder


def _new_folder_name(config: RunConfig) -> str:
    now = f"{datetime.now():%Y%m%d-%H%M%S}"
    return f"runs/{now}-{config.model_label}-{config.data.label[:40]}-{token_hex(2)}"


def _describe(config: RunConfig, training: Training) -> dict[str, Any]:
    task, data, device = training.task, training.data, training.device
    summary = {
        "status": "unfinished",
        **{f"version/{library}": version(library) for library in _LIBRARIES},
        "task": config.task,
        "model": config.model_label,
        "parameters": sum(parameter.numel() for parameter in task.parameters()),
        **data.provenance,
        "data/notes": "\n".join(data.notes),
        "seed": config.seed,
        "device": str(device),
        "monitor": task.monitor,
    }
    if config.geometry.enabled:
        search = choose_search(config.geometry.search, device)
        summary["geometry/search"] = search.__name__.removesuffix("_search")
    return summary


def _nothing_to_add(folder: RunFolder, config: RunConfig, earlier: Mapping[str, Any]) -> bool:
    ended = earlier.get("status", "unfinished") != "unfinished"
    return ended and saved_config(folder).trainer == config.trainer

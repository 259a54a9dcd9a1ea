"""Starts a run's network from the best checkpoint of the run in `init`."""

import json
from pathlib import Path
from typing import Any

from tsrep.config.schema import RunConfig, settings_with
from tsrep.data.base import TaskData
from tsrep.errors import UsageError
from tsrep.folder import RunFolder
from tsrep.registry import JOBS, PRETRAINED
from tsrep.runs.checkpoints import epoch_of, read_checkpoint
from tsrep.tasks.base import Task
from tsrep.utils.digests import digest
from tsrep.utils.settings import ON_WEIGHTS


def origin_of(config: RunConfig) -> RunFolder | None:
    """Returns the folder in `init`, or None if there is none or this run is resuming."""
    return ended_run(Path(config.init)) if config.init and not _resumed(config) else None


def resumed_settings(config: RunConfig) -> dict[str, Any] | None:
    """Returns the hyper-parameters of the checkpoint that the run continues from, if any."""
    folder = _resumed(config)
    return read_checkpoint(folder, "last")["hyper_parameters"] if folder else None


def blueprint_of(origin: RunFolder | None, config: RunConfig) -> dict[str, Any] | None:
    """Returns the blueprint of the pretrained network in `init`, if there is one."""
    if origin is None or config.model["name"] not in PRETRAINED:
        return None
    return read_checkpoint(origin, "best")["hyper_parameters"].get("blueprint")


def _resumed(config: RunConfig) -> RunFolder | None:
    """Returns the run's own folder, if it has a checkpoint to continue from."""
    folder = RunFolder(Path(config.out or "").expanduser())
    return folder if config.out and folder.checkpoint("last").exists() else None


def start_from(folder: RunFolder | None, config: RunConfig, task: Task, data: TaskData) -> None:
    """Loads the best weights of the run in `folder` into the task, and notes their origin.

    Without a folder the run is resuming, so only the note on its origin is restored.
    """
    if folder is None:
        own = RunFolder(Path(str(config.out)).expanduser())
        data.provenance["init/kind"] = own.read_summary().get("init/kind")
        data.notes.append(f"Started from {config.init}.")
        return
    _check_test_is_unseen(folder, data.provenance)
    data.provenance["init/kind"] = _kind(folder)
    checkpoint = read_checkpoint(folder, "best")
    earlier = checkpoint["hyper_parameters"]["model"]
    for key, value in config.model.items():
        if key != "dropout" and earlier.get(key) != value:  # some, such as heads, change no shape
            raise UsageError(
                f"model.{key} is {value}, but {earlier.get(key)} in init={folder.path}."
            )

    weights = {
        name.removeprefix("network."): tensor
        for name, tensor in checkpoint["state_dict"].items()
        if name.startswith("network.")
    }
    adapt = getattr(task.network, "adapted", None)  # which fits the weights to other data
    adapted = adapt(weights) if adapt else weights
    try:
        task.network.load_state_dict(task.network.state_dict() | adapted)
    except RuntimeError as error:
        raise UsageError(
            f"The weights in init={folder.path} do not fit this data. {error}"
        ) from error
    task.load_pretrained(checkpoint["state_dict"])
    new = [
        name
        for name, tensor in task.network.state_dict().items()
        if name not in adapted or tensor.numel() > weights[name].numel()
    ]
    if new and config.task_settings().get("freeze"):
        raise UsageError(
            f"This data needs new {', '.join(new)}, which freeze=true would not train."
        )
    data.notes.append(f"Started from {config.init}, epoch {epoch_of(checkpoint)}.")
    if new:
        data.notes.append(f"New for this data, wholly or in part: {', '.join(new)}.")


def ended_run(path: Path) -> RunFolder:
    """Returns the folder that `init` names, after checking that it is a run that has ended."""
    folder = RunFolder(path)
    summary = folder.read_summary()
    if summary["task"] in JOBS:
        raise UsageError(f"init={path} is a job. Name one of the runs within it.")
    if summary["status"] == "unfinished":
        raise UsageError(f"The run in init={path} is unfinished. Continue it first.")
    return folder


def _check_test_is_unseen(folder: RunFolder, provenance: dict[str, Any]) -> None:
    """Refuses to test on rows that the run in `init` was trained or validated on."""
    summary, key = folder.read_summary(), "data/rows_before_test"
    seen, unseen = summary.get(key, 0), provenance.get(key)
    if summary["data/sha256"] == provenance["data/sha256"] and unseen and unseen < seen:
        raise UsageError(
            f"The run in init={folder.path} has seen the first {seen:,} rows of this data, and "
            f"the test would start after {unseen:,}. Name the data and data.split as that run did."
        )


def _kind(folder: RunFolder) -> str:
    """Returns a label that runs share if they differ only in their seed.

    Reports pool the runs that start from runs with the same label.
    """
    summary = folder.read_summary()
    settings = settings_with(ON_WEIGHTS, summary["task"], folder.read_settings())
    del settings["seed"]
    settings.pop("init", None)
    settings |= {key: summary.get(key) for key in ("data/sha256", "model/sha256", "init/kind")}
    settings |= {
        key: summary[key] for key in ("model/revision", "earlier_cycles") if key in summary
    }
    checksum = digest(json.dumps(settings, sort_keys=True))
    return f"{summary['task']} on {summary['data/name']} {checksum[:6]}"

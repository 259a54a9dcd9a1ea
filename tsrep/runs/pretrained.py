"""Starts a run's network from the best checkpoint of the run in `init`."""

from pathlib import Path

from tsrep.errors import UsageError
from tsrep.folder import RunFolder
from tsrep.runs.checkpoints import epoch_of, read_checkpoint
from tsrep.runs.schema import RunConfig
from tsrep.tasks.base import Task


def start_from(config: RunConfig, task: Task) -> list[str]:
    """Returns notes for the user."""
    if config.out and RunFolder(Path(config.out).expanduser()).checkpoint("last").exists():
        return [f"Started from {config.init}."]  # which a run that resumes no longer needs
    folder = RunFolder(Path(str(config.init)))
    if (status := folder.read_summary()["status"]) == "unfinished":
        raise UsageError(f"The run in init={folder.path} is {status}. Continue it first.")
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
    adapted = getattr(task.network, "adapted", dict)(weights)
    try:
        task.network.load_state_dict(task.network.state_dict() | adapted)
    except RuntimeError as error:
        raise UsageError(
            f"The weights in init={folder.path} do not fit this data. {error}"
        ) from error
    new = [
        name
        for name, tensor in task.network.state_dict().items()
        if name not in adapted or tensor.numel() > weights[name].numel()
    ]
    if new and config.task_settings().get("freeze"):
        raise UsageError(
            f"This data needs new {', '.join(new)}, which freeze=true would not train."
        )
    started = f"Started from {config.init}, epoch {epoch_of(checkpoint)}."
    return (
        [started, f"New for this data, wholly or in part: {', '.join(new)}."] if new else [started]
    )

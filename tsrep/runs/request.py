"""The arguments of the commands that use a checkpoint again, over a run's own config."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from tempfile import TemporaryFile

from tsrep.config.loading import saved_config
from tsrep.config.schema import GeometryConfig, RunConfig
from tsrep.errors import UsageError, check_choice
from tsrep.folder import RunFolder, kept_epoch
from tsrep.registry import JOBS

_COMMON = ("out", "checkpoint", "device", "model.name", "data.path", "data.root")
_SPELLING = ("data.time_format", "data.day_first", "data.decimal", "data.sheet")
_READING = ("data.time_column", "data.label_column", "data.missing", "data.encoding", *_SPELLING)
PREDICT_KEYS = (*_COMMON, "output", "data.name", "data.horizon", "data.scoring_stride", *_READING)
ACTIVATION_KEYS = (*_COMMON, "split", "geometry.layers")
COMPARE_KEYS = tuple(key for key in ACTIVATION_KEYS if key != "out")
MEASURE_KEYS = (
    *_COMMON,
    "split",
    *(f"geometry.{f.name}" for f in fields(GeometryConfig) if f.name not in ("enabled", "every")),
)


@dataclass(frozen=True)
class Request:
    """The checked arguments of a command that uses a run's checkpoint again."""

    folder: RunFolder
    config: RunConfig
    checkpoint: str
    """The name of its file, without the suffix."""
    split: str
    device: str | None
    out: Path | None
    names_model: bool
    """Whether the user gave `model.name`, and so trusts that code."""
    names_data: bool
    """Whether the user gave `data.path`."""
    output: str | None


def final_run(folder: RunFolder) -> RunFolder:
    """Returns the run itself, or for a job the run that holds its final model."""
    if (summary := folder.read_summary())["task"] not in JOBS:
        return folder
    if summary["status"] == "unfinished":
        raise UsageError(f"The job in {folder.path} has not ended. Continue it with resume=true.")
    if not summary.get("final_run"):
        raise UsageError(f"{folder.path} holds no one model. Name one of the runs within it.")
    return RunFolder(folder.path / summary["final_run"])


def read_request(
    run: Path, given: Mapping[str, str], keys: Sequence[str], suffix: str = ".csv"
) -> Request:
    """Checks the given settings, of which only `keys` are allowed, and lays them over the run's."""
    folder, settings = final_run(RunFolder(run)), dict(given)
    own = saved_config(folder)
    keys = [key for key in keys if not key.startswith("data.") or hasattr(own.data, key[5:])]
    for key in settings:
        check_choice("key", key, keys)
    # Every score is the best checkpoint's, so only a forecast of the future takes another.
    forecasts = "output" in keys and settings.get("output") in (None, "forecast")
    usual = folder.read_summary().get("forecasts_with", "best") if forecasts else "best"
    checkpoint = _checkpoint_name(
        folder, settings.pop("checkpoint", usual), predicts="output" in keys
    )
    check_choice("split", split := settings.pop("split", "train"), ["train", "val", "test"])
    device, out, output = (settings.pop(key, None) for key in ("device", "out", "output"))
    if "data.path" in settings and _SPELLING[0] in keys:  # a new file may be spelt in a new way
        settings = dict.fromkeys(_SPELLING, "null") | settings

    config = saved_config(folder, settings)
    file = Path(out).expanduser() if out else None
    if file:
        check_out(file, suffix, [config.data.path, own.data.path])
    names_model, names_data = "model.name" in settings, "data.path" in settings
    if names_data:
        config.data.check_path()
    return Request(folder, config, checkpoint, split, device, file, names_model, names_data, output)


def _checkpoint_name(folder: RunFolder, given: str, *, predicts: bool) -> str:
    """Returns the checkpoint of this name, or the one that holds the epoch of this number."""
    if not given.isdecimal():
        final = ["final"] if predicts and "forecasts_with" in folder.read_summary() else []
        check_choice("checkpoint", given, ["best", "last", *final, "an epoch's number"])
        return given
    summary, epoch = folder.read_summary(), int(given)
    if folder.checkpoint(kept := kept_epoch(epoch)).exists():
        return kept
    if name := {summary.get("epochs"): "last", summary.get("best_epoch"): "best"}.get(epoch):
        return name
    raise UsageError(
        f"There is no {folder.checkpoint(kept)}. A run keeps the weights of every measured epoch "
        "only with keep_epochs=true."
    )


def check_out(file: Path, suffix: str, data_files: Sequence[str | None] = ()) -> None:
    """Refuses a file that is of the wrong kind, cannot be written, or belongs to a run."""
    paths = [Path(path) for path in data_files if path]
    paths += [path.with_name(path.name.replace("_TRAIN", "_TEST")) for path in paths]
    is_data = any(path.resolve() == file.resolve() for path in paths)
    around = filter(RunFolder.is_run, map(RunFolder, file.resolve().parents))
    if is_data or any(folder.owns(file) for folder in around):
        raise UsageError(f"out={file} would overwrite a run's data or one of its files.")
    if file.suffix.lower() != suffix or file.is_dir():
        raise UsageError(f"out= must name a {suffix} file, not {file}.")
    try:  # now, and not after the work
        file.parent.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=file.parent).close()
    except OSError as error:
        raise UsageError(f"Cannot write {file}: {error.strerror}.") from error

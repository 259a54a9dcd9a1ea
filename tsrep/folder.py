"""The run folder's format: its one reader and writer."""

import json
import math
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import yaml
from filelock import FileLock, Timeout

from tsrep.columns import TYPES, geometry_table, in_current_format
from tsrep.errors import UsageError
from tsrep.registry import entry
from tsrep.utils.dotted import dotted
from tsrep.utils.integrity import DamagedFileError, check_whole, listed, listing, parsing
from tsrep.utils.writing import as_csv, replacing, write_text

FORMAT_VERSION = 2
FRAME_NAME = "dataframe"
"""How the files begin in which a run keeps a DataFrame that it was given."""

_LOCK = ".lock"
_CACHE_TAG = "CACHEDIR.TAG"
# A config that is older than these keys lacks them. Its run behaved as if it had these values.
_LATER_KEYS: dict[str, Any] = {
    "data.scoring_stride": 1,
    "data.known": [],
    "data.stamps": "auto",
    **dict.fromkeys(f"data.{key}_column" for key in ("time", "id", "label")),
    **dict.fromkeys(f"data.{key}" for key in ("time_format", "day_first", "decimal")),
    **dict.fromkeys(f"data.{key}" for key in ("missing", "encoding", "sheet")),
    "data.label_share": 1.0,
    "data.min_validation_masks": 1,
    **{"penalty.id": 0.0, "penalty.curvature": 0.0, "penalty.layer": None},
    "selector.learn": True,
    "label_smoothing": 0.0,
    **dict.fromkeys(("pooling", "from_baseline", "optim.cycle"), False),
    "optim.name": "adam",
    "optim.weight_decay": 0.0,
    "optim.min_delta": 0.0,
    "optim.plateau": None,
    "optim.min_lr": 0.0,
}
_RESULTS = (
    "metrics.csv",
    "geometry.csv",
    "input.csv",
    "curvatures.npz",
    "layers.npz",
    "exhibits.npz",
)
_OWN = ("config.yaml", *_RESULTS, "summary.json", "checkpoints", "report.html", "wandb")


class Histograms(NamedTuple):
    """Counts of absolute principal curvatures between `edges`, by epoch and layer."""

    edges: Sequence[float]
    by_row: Mapping[tuple[int, str], Sequence[int]]

    def at(self, epoch: int) -> dict[str, Sequence[int]]:
        """Returns each layer's counts at one epoch."""
        return {layer: counts for (at, layer), counts in self.by_row.items() if at == epoch}


@dataclass(frozen=True)
class RunFolder:
    """Reads and writes the files of a run or a job. The folder need not exist yet."""

    path: Path

    @property
    def config(self) -> Path:
        """The file that holds the resolved config."""
        return self.path / "config.yaml"

    @property
    def summary(self) -> Path:
        """The file that holds the status, the scores and the list of the other files."""
        return self.path / "summary.json"

    @property
    def report(self) -> Path:
        """The file that holds the HTML report."""
        return self.path / "report.html"

    @property
    def data(self) -> Path:
        """The folder that holds copies of the DataFrames that the run was given."""
        return self.path / "data"

    @property
    def wandb(self) -> Path:
        """The folder that holds W&B's own files."""
        return self.path / "wandb"

    def checkpoint(self, name: str) -> Path:
        """Returns the path of the checkpoint of this name, such as `best` or `last`."""
        return self.path / "checkpoints" / f"{name}.ckpt"

    def is_run(self) -> bool:
        """Returns whether the folder holds a run or a job, even one whose summary is lost.

        It looks inside the files, since other tools write files of the same names.
        """
        if self.summary.is_file() and b'"format_version"' in self.summary.read_bytes():
            return True
        has_begun = self.summary.exists() or (self.path / "metrics.csv").exists()
        return has_begun and self.config.is_file() and b"\ngeometry:" in self.config.read_bytes()

    def check_whole(self, *names: str) -> None:
        """Raises an error if a named file is damaged. By default it checks all that are listed."""
        if self.is_run():
            summary = self.read_summary()
            for name in names or listed(summary):
                check_whole(self.path / name, summary)

    def is_whole(self) -> bool:
        """Returns whether every file that the summary lists is undamaged."""
        try:
            self.check_whole()
        except DamagedFileError:
            return False
        return True

    def owns(self, file: Path) -> bool:
        """Returns whether the path is one of the run's own files, or lies in one of its folders."""
        names = _OWN + entry(self.read_summary()["task"]).files
        return any(file.resolve().is_relative_to((self.path / name).resolve()) for name in names)

    def in_use(self) -> bool:
        """Returns whether a process holds the folder's lock."""
        if not self.path.is_dir():
            return False
        try:
            with FileLock(self.path / _LOCK, blocking=False):
                return False
        except Timeout:
            return True

    def check_unused(self, task: str) -> None:
        """Raises an error if the folder already holds a file that this task would write."""
        names = _OWN + entry(task).files
        if used := [name for name in names if name != "wandb" and (self.path / name).exists()]:
            raise UsageError(
                f"{self.path} already holds a run ({used[0]}). Set out= to a new folder, or "
                "resume=true to continue it."
            )

    def write_config(self, text: str) -> None:
        """Writes the text to config.yaml."""
        write_text(self.config, text)

    def read_config(self) -> dict[str, Any]:
        """Returns the config as nested dicts, without evaluating any `${...}`."""
        with self._reading("config.yaml") as file:
            return yaml.safe_load(file.read_bytes())

    def read_settings(self) -> dict[str, Any]:
        """Returns the config by dotted key, with the keys that an older version lacked."""
        settings = dict(dotted(self.read_config()))
        return settings | {key: x for key, x in _LATER_KEYS.items() if key not in settings}

    def write_last_checkpoint(self, save: Callable[[Path], None]) -> None:
        """Replaces last.ckpt atomically with what `save` writes to the path that it is given."""
        self.checkpoint("last").parent.mkdir(exist_ok=True)
        with replacing(self.checkpoint("last")) as draft:
            save(draft)

    def keep_as_best(self, name: str) -> None:
        """Copies the checkpoint of this name to best.ckpt."""
        with replacing(self.checkpoint("best")) as draft:
            shutil.copyfile(self.checkpoint(name), draft)

    def read_metrics(self) -> pd.DataFrame:
        """Returns the training loss and the validation scores, with a row per epoch."""
        with self._reading("metrics.csv") as file:
            return pd.read_csv(file)

    def recorded_epochs(self) -> int:
        """Returns the highest epoch that the summary or the metrics record."""
        epochs = [self.read_summary().get("epochs", 0) if self.summary.exists() else 0]
        with suppress(DamagedFileError):
            epochs += self.read_metrics()["epoch"].tolist()
        return max(epochs)

    def write_geometry(self, table: pd.DataFrame, histograms: Histograms) -> None:
        """Writes the table to geometry.csv and the histograms to curvatures.npz."""
        write_text(self.path / "geometry.csv", table.to_csv(index=False))
        counts = np.array(list(histograms.by_row.values()), dtype=np.int64)
        with replacing(self.path / "curvatures.npz") as draft:
            np.savez_compressed(
                draft,
                edges=np.array(histograms.edges),
                epoch=np.array([epoch for epoch, _ in histograms.by_row], dtype=np.int64),
                layer=np.array([layer for _, layer in histograms.by_row], dtype=np.str_),
                counts=counts.reshape(-1, len(histograms.edges) - 1),
            )

    def read_geometry(self) -> pd.DataFrame:
        """Returns a row per epoch and layer, or no rows if the run measured nothing."""
        return self._read_rows("geometry.csv")

    def write_input(self, table: pd.DataFrame) -> None:
        """Writes the geometry of the model's input to input.csv, if it was measured."""
        if not table.empty:
            write_text(self.path / "input.csv", table.to_csv(index=False))

    def read_input(self) -> pd.DataFrame:
        """Returns the geometry of the model's input as one row, or none if it was not measured."""
        return self._read_rows("input.csv")

    def _read_rows(self, name: str) -> pd.DataFrame:
        with self._reading(name) as file:
            if not file.exists():
                return geometry_table([])
            table = pd.read_csv(file, dtype=TYPES, keep_default_na=False, na_values=[""])
            rows = table.to_dict("records")
            return geometry_table(list(map(in_current_format, rows)))

    def read_histograms(self) -> Histograms:
        """Returns the curvature histograms, which are empty if the run measured nothing."""
        if not (arrays := self._read_arrays("curvatures.npz")):
            return Histograms([], {})
        rows = zip(arrays["epoch"].tolist(), arrays["layer"].tolist(), strict=True)
        counts = dict(zip(rows, arrays["counts"].tolist(), strict=True))
        return Histograms(arrays["edges"].tolist(), counts)

    def write_figure_data(self, arrays: Mapping[str, Any]) -> None:
        """Saves the arrays behind a task's own figures, such as a confusion matrix.

        Each is named `kind/part`, where `kind` is the figure that it belongs to.
        """
        if arrays:
            with replacing(self.path / "exhibits.npz") as draft:
                np.savez_compressed(draft, **arrays)

    def read_figure_data(self) -> dict[str, dict[str, Any]]:
        """Returns the arrays behind a task's own figures, by kind of figure and then by part."""
        return self._read_groups("exhibits.npz")

    def write_pictures(self, arrays: Mapping[str, Any]) -> None:
        """Saves the arrays behind the pictures of the layers, as `read_pictures` describes them."""
        if arrays:
            with replacing(self.path / "layers.npz") as draft:
                np.savez_compressed(draft, **arrays)

    def read_pictures(self) -> dict[str, dict[str, Any]]:
        """Returns the arrays behind the pictures of the layers. Any group may be absent.

        - `before` and `after` have, by layer, (points, 2) along the layer's two principal axes, for
          the untrained model and the best checkpoint. Each window gives one point.
        - `colour` has `classes` or `values`, with one for each of those points.
        - `cka` has `layers`, and `values` between each two of them at the best checkpoint.
        """
        return self._read_groups("layers.npz")

    def _read_groups(self, file: str) -> dict[str, dict[str, Any]]:
        groups: dict[str, dict[str, Any]] = {}
        for name, array in self._read_arrays(file).items():
            group, _, part = name.partition("/")
            groups.setdefault(group, {})[part] = array
        return groups

    def _read_arrays(self, name: str) -> dict[str, Any]:
        with self._reading(name) as file:
            if not file.exists():
                return {}
            with np.load(file) as arrays:
                return dict(arrays)

    @contextmanager
    def _reading(self, name: str) -> Iterator[Path]:
        self.check_whole(name)
        with parsing(self.path / name):
            yield self.path / name

    def write_table(self, name: str, table: pd.DataFrame) -> None:
        """Writes the table to NAME.csv, in a form that is safe to open in a spreadsheet."""
        write_text(self.path / f"{name}.csv", as_csv(table))

    def read_table(self, name: str, text_columns: Sequence[str] = ()) -> pd.DataFrame:
        """Reads NAME.csv. The `text_columns` stay text even where they look like numbers."""
        texts = dict.fromkeys(text_columns, "str")
        with self._reading(f"{name}.csv") as file:
            return pd.read_csv(file, dtype=texts, keep_default_na=False, na_values=[""])

    def write_summary(self, summary: Mapping[str, Any]) -> None:
        """Writes summary.json, adding the format's version and the list of the run's files."""
        # JSON has no NaN.
        values = {
            key: None if isinstance(value, float) and not math.isfinite(value) else value
            for key, value in summary.items()
        }
        names = ["config.yaml"]
        if summary["status"] != "unfinished":  # until then, the results are still being rewritten
            names += [*_RESULTS, *entry(summary["task"]).files]
        values["files"] = listing(filter(Path.is_file, (self.path / name for name in names)))
        text = json.dumps({"format_version": FORMAT_VERSION} | values, indent=2)
        write_text(self.summary, text + "\n")

    def read_summary(self) -> dict[str, Any]:
        """Returns the content of summary.json, after checking that its format can be read."""
        if not (self.summary.is_file() or self.is_run()):
            raise UsageError(f"{self.path} is not a run folder: it has no summary.json.")
        with parsing(self.summary):
            summary = dict(json.loads(self.summary.read_bytes()))
        if summary.get("format_version") not in range(1, FORMAT_VERSION + 1):
            raise UsageError(
                f"{self.path} has format {summary.get('format_version')}, and this tsrep reads "
                f"formats 1 to {FORMAT_VERSION}. Upgrade tsrep."
            )
        return summary


def kept_epoch(epoch: int) -> str:
    """Returns the name of the checkpoint in which `keep_epochs` saves an epoch's weights."""
    return f"epoch-{epoch}"


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Makes the folder and locks other processes out. The system lifts the lock at any exit."""
    lock = FileLock(folder / _LOCK)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire(timeout=1)  # `in_use` holds it for a moment
    except Timeout as error:
        raise UsageError(f"Another process is running in {folder}.") from error
    except OSError as error:
        raise UsageError(f"Cannot write in {folder}: {error.strerror}.") from error
    try:
        yield
    finally:
        lock.release()


def mark_as_cache(folder: Path) -> None:
    """Makes the folder and tags it as a cache, so that reports skip the runs in it.

    The tag is the CACHEDIR.TAG file that backup tools know.
    """
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if not is_cache(folder):
            if any(folder.iterdir()):
                raise UsageError(f"{folder} holds other files. Set cache= to a folder of its own.")
            (folder / _CACHE_TAG).write_text("Signature: 8a477f597d28d172789f06886806bc55\n")
    except OSError as error:
        raise UsageError(f"Cannot write in {folder}: {error.strerror}. Set cache=.") from error


def is_cache(folder: Path) -> bool:
    """Returns whether the folder is tagged as a cache."""
    return (folder / _CACHE_TAG).exists()

"""A run's results, and what can be done with its checkpoints."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from tsrep.api import frames
from tsrep.api.session import as_typed, guest, new_console
from tsrep.errors import UsageError
from tsrep.folder import RunFolder
from tsrep.reports.tables import closing_tables
from tsrep.runs.request import (
    ACTIVATION_KEYS,
    MEASURE_KEYS,
    PREDICT_KEYS,
    Request,
    final_run,
    read_request,
)
from tsrep.utils.dotted import dotted
from tsrep.utils.writing import as_csv, write_text

# torch and matplotlib are imported where they are needed, so that reading results is quick.
if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from torch import nn

    from tsrep.probing.exporting import Activations, Pool


class Run:
    """A run in its folder, as `tsrep.run` and `tsrep.load` return it.

    Everything is read from the folder when it is asked for. For a job of several stages, all but
    `summary`, `config` and `report` are those of its final run.

    Examples:
        >>> import tsrep
        >>> run = tsrep.run("smoke/forecast", quiet=True)
        >>> run.metrics["epoch"].tolist()
        [0, 1, 2]
        >>> run.measure(layers=["projection"])["layer"].tolist()
        ['projection']
        >>> type(run.model).__name__
        'Autoformer'
    """

    def __init__(self, path: str | PathLike[str]) -> None:
        self.path = Path(path)
        """The run's folder."""
        self.folder = RunFolder(self.path)

    @property
    def summary(self) -> dict[str, Any]:
        """Its status, its scores and where it came from, as in summary.json."""
        return self.folder.read_summary()

    @property
    def config(self) -> dict[str, Any]:
        """Its settings, by dotted key."""
        return dict(dotted(self.folder.read_config()))

    @property
    def metrics(self) -> pd.DataFrame:
        """The loss and the validation scores, with a row per epoch."""
        return final_run(self.folder).read_metrics()

    @property
    def geometry(self) -> pd.DataFrame:
        """The measurements, with a row per epoch and layer. Epoch 0 is the untrained model."""
        return final_run(self.folder).read_geometry()

    @property
    def model(self) -> "nn.Module":
        """The best checkpoint's network on the CPU, in evaluation mode and without any head."""
        with self._request({}, MEASURE_KEYS) as request:
            from tsrep.runs.inference import restore

            return restore(request)[0].network.eval()

    def predict(
        self,
        data: "frames.Frames | str | PathLike[str] | None" = None,
        output: str | None = None,
        settings: Mapping[str, Any] | None = None,
    ) -> pd.DataFrame:
        """Applies the model to new data, or else to the run's own.

        Args:
            data: A DataFrame like the one that `tsrep.run` takes, or a path.
            output: What to give, where the task offers a choice, such as "history".
            settings: Further keys of `tsrep predict`, such as `checkpoint`, `device` or `out`.

        Returns:
            The forecast, the classes or the values, in the data's own units.
        """
        given = dict(settings or {}) | ({"output": output} if output else {})
        with ExitStack() as stack:
            if isinstance(data, str | PathLike):
                given["data.path"] = data
            elif isinstance(data, tuple):
                raise UsageError("Give one DataFrame to predict.")
            elif data is not None:
                task = final_run(self.folder).read_summary()["task"]
                given["data.path"] = stack.enter_context(frames.saved_for_now(data, task))
            request = stack.enter_context(self._request(given, PREDICT_KEYS))

            from tsrep.runs.inference import predict

            prediction = predict(request)
        for note in prediction.notes:
            print(note, file=sys.stderr)
        return frames.like_the_frames(_delivered(prediction.table, request), data, self.folder)

    def measure(
        self,
        checkpoint: str | int = "best",
        split: str = "train",
        settings: Mapping[str, Any] | None = None,
        **geometry: Any,
    ) -> pd.DataFrame:
        """Measures a checkpoint again, on the run's own data.

        Args:
            checkpoint: "best", "last", or the number of an epoch that `keep_epochs` has kept.
            split: "train", "val" or "test".
            settings: Further keys of `tsrep measure`, such as `device` or `out`.
            **geometry: The `geometry.*` keys to change, such as `points=200_000`.

        Returns:
            A row per layer, with the columns of `geometry`.
        """
        given = {"checkpoint": checkpoint, "split": split, **(settings or {})}
        if isinstance(geometry.get("layers"), str):
            geometry["layers"] = [geometry["layers"]]
        given |= {f"geometry.{key}": value for key, value in geometry.items()}
        with self._request(given, MEASURE_KEYS) as request:
            from tsrep.runs.inference import measure_again
            from tsrep.runs.progress import ProgressBar

            with ProgressBar(new_console(stderr=True)) as bar:
                return _delivered(measure_again(request, bar.measuring), request)

    def activations(
        self,
        layers: Sequence[str] | None = None,
        pool: "Pool" = "mean",
        split: str = "train",
        checkpoint: str | int = "best",
        settings: Mapping[str, Any] | None = None,
    ) -> "Activations":
        """Returns the layers' outputs for every window of a split, in order and without padding.

        Args:
            layers: Patterns over the network's module names. By default the measured layers.
            pool: "mean" gives a row for each window, the mean of its tokens. None gives each token.
            split: "train", "val" or "test".
            checkpoint: "best", "last", or the number of an epoch that `keep_epochs` has kept.
            settings: Further keys of `tsrep activations`. With `out`, they stream into that .npz
                file and are not held in memory, and the dict that is returned is empty.

        Returns:
            A dict from each layer's name to a (samples, width) tensor. Its attribute `rows` has a
            table for each layer, with each sample's `time` or `series`, and any `label`.
        """
        given = {"checkpoint": checkpoint, "split": split, **(settings or {})}
        if layers is not None:
            given["geometry.layers"] = [layers] if isinstance(layers, str) else layers
        with self._request(given, ACTIVATION_KEYS, ".npz") as request:
            from tsrep.probing.exporting import Activations
            from tsrep.runs.exporting import export_run, write_activations

            if request.out:
                write_activations(request, pool)
                return Activations()
            return Activations.gathered(partial(export_run, request, pool))

    def plot(self, columns: Sequence[str] | None = None) -> "Figure":
        """Draws the geometry against depth, with a line per epoch and the input before them.

        Args:
            columns: One panel for each. By default `id_distinct` and `curvature_x_radius`.
        """
        from tsrep.api.plotting import plot

        folder = final_run(self.folder)
        if (geometry := folder.read_geometry()).empty:
            raise UsageError("This run measured nothing. Plot what its `measure` returns.")
        best_epoch = folder.read_summary().get("best_epoch")
        return plot(geometry, columns, inputs=folder.read_input(), best_epoch=best_epoch)

    def report(self) -> Path:
        """Writes report.html again, and returns its path."""
        from tsrep.reports.page import write_report

        write_report(self.folder)
        return self.folder.report

    def __repr__(self) -> str:
        summary = self.summary
        return (
            f"<Run {self.path}: {summary['model']} on {summary['data/name']}, {summary['status']}>"
        )

    def _repr_html_(self) -> str:
        from tsrep.reports.html import render

        tables = closing_tables(self.folder)
        return render("summary.html", path=self.path, summary=self.summary, tables=tables)

    @contextmanager
    def _request(
        self, settings: Mapping[str, Any], keys: Sequence[str], suffix: str = ".csv"
    ) -> Iterator[Request]:
        request = read_request(self.path, as_typed(settings), keys, suffix)
        with guest():
            yield request


def _delivered(table: pd.DataFrame, request: Request) -> pd.DataFrame:
    if request.out:
        write_text(request.out, as_csv(table))
    return table

"""Shows a run in Weights & Biases. The run folder is the record; this is a view of it."""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
import wandb
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from tsrep.columns import PROFILES, geometry_scalars, label_of
from tsrep.errors import UsageError
from tsrep.folder import RunFolder
from tsrep.runs import sent

_WAIT_SECONDS = 60


def choose_mode(requested: str) -> str:
    """Returns the W&B mode to use for `wandb.mode`, without prompting or asking a server."""
    if requested == "auto" and (from_environment := os.environ.get("WANDB_MODE")):
        return from_environment
    if requested in ("offline", "disabled"):
        return requested
    if is_logged_in():
        return "online"
    if requested == "online":
        raise UsageError("wandb.mode=online needs `wandb login` first, and $WANDB_MODE unset.")
    return "offline"


def is_logged_in() -> bool:
    """Returns whether W&B has an API key, without prompting or asking a server."""
    with suppress(wandb.Error):  # a malformed key is as good as none
        return wandb.login(prompt=False, verify=False)
    return False


def wandb_id(summary: Mapping[str, Any]) -> str | None:
    """Returns the W&B id of the run with this summary, or None if it has none.

    A run of format 1 gets a new id, since its old W&B run holds other measures under these names.
    """
    own = summary.get("wandb/id")
    return f"{own}-2" if own and summary["format_version"] == 1 else own


class Tracker:
    """Sends what W&B does not have yet. After W&B's first failure it sends nothing more.

    A failure is raised if the tracker is `strict`. Otherwise it is reported, and the run goes on.
    """

    def __init__(self, folder: RunFolder, *, strict: bool) -> None:
        self._folder, self._strict = folder, strict
        self._run: wandb.Run | None = None
        self._failed = False
        self._defined: set[str] = set()
        self._sent: sent.Sent = {}
        self.url: str | None = None
        self.rows = 0
        """The number of rows that this tracker has sent."""

    def start(self, config: Mapping[str, Any], run_id: str, mode: str, **settings: Any) -> None:
        """Opens the W&B run. If that fails online, it logs offline instead."""
        self._connect(config, run_id, mode, settings)
        if self._run is None and mode == "online":
            print("tsrep: Logging to W&B offline instead.", file=sys.stderr)
            self._failed = False
            self._connect(config, run_id, "offline", settings)

    def log(self, epoch: int, scalars: Mapping[str, float]) -> None:
        """Sends those of an epoch's scalars that W&B does not have yet."""
        known = self._sent.setdefault(epoch, set())
        fresh = {key: value for key, value in scalars.items() if sent.group(key) not in known}
        if not fresh or not self._run or self._failed:
            return
        with self._tolerated("logging"):
            # By exact name: with overlapping patterns W&B's choice of axis is not stable.
            for key in fresh.keys() - self._defined:
                self._run.define_metric(key, step_metric="epoch")
            self._defined.update(fresh)
            self._run.log({"epoch": epoch} | fresh)
            known.update(map(sent.group, fresh))
            self.rows += 1

    def log_epochs(
        self,
        metrics: Mapping[int, Mapping[str, float]],
        geometry: pd.DataFrame,
        inputs: pd.DataFrame,
    ) -> None:
        """Sends these epochs' scores and geometry, and then the charts if they have changed."""
        if not self._run or self._failed:
            return
        before, measured = self.rows, set(geometry["epoch"]) & set(metrics)
        for epoch, scores in metrics.items():
            scalars = dict(scores)
            if epoch == 0:  # a layer that is named `input` then takes these names over
                scalars |= geometry_scalars(inputs)
            if epoch in measured:
                scalars |= geometry_scalars(geometry[geometry["epoch"] == epoch])
            self.log(epoch, scalars)
        if measured and self.rows > before and not self._failed:
            with self._tolerated("drawing"):
                if charts := _profile_charts(geometry, inputs):
                    self._run.log({"epoch": int(geometry["epoch"].max())} | charts)

    def log_figure(self, name: str, figure: Figure) -> None:
        """Sends a figure as an image, unless W&B has one of this name."""
        if self._run and not self._failed and name not in self._sent.setdefault(0, set()):
            with self._tolerated("drawing"):
                # Given a figure, W&B fails unless pyplot happens to be imported.
                canvas = FigureCanvasAgg(figure)
                canvas.draw()
                self._run.log({name: wandb.Image(np.asarray(canvas.buffer_rgba()))})
                self._sent[0].add(name)
                self.rows += 1

    def summarize(self, summary: Mapping[str, Any]) -> None:
        """Copies the run's summary to W&B's, without the list of files."""
        if self._run and not self._failed:
            with self._tolerated("logging"):
                self._run.summary.update({k: x for k, x in summary.items() if k != "files"})

    def finish(self, exit_code: int) -> None:
        """Closes the W&B run, and records what was sent. If `strict`, checks that it arrived."""
        if self._run:
            with self._tolerated("finishing"):
                part, path = sent.part_of(self._run), self._run.path
                is_online = not self._run.offline
                self._run.finish(exit_code)
                if self._strict and self.rows and not sent.has_arrived(self._sent, path):
                    raise ConnectionError("its server does not show all the rows. Try again.")
                # Only now has W&B written everything out.
                sent.close(part, self._sent)
                if is_online and not self._failed and exit_code == 0:
                    sent.retire_offline_parts(self._folder)

    def _connect(
        self, config: Mapping[str, Any], run_id: str, mode: str, settings: Mapping[str, Any]
    ) -> None:
        if mode == "disabled":
            return
        with self._tolerated("starting"):
            if mode != "online":
                self._sent = sent.in_closed_parts(self._folder)
            self._run = run = wandb.init(
                id=run_id,
                resume="allow",
                dir=self._folder.path,
                name=self._folder.path.resolve().name,
                project=config["wandb"]["project"],
                group=config["wandb"]["group"],
                config=dict(config),
                allow_val_change=True,
                mode=mode,  # type: ignore[arg-type]
                reinit="create_new",
                settings=wandb.Settings(
                    console="off",
                    silent=True,
                    init_timeout=_WAIT_SECONDS,
                    finish_timeout=_WAIT_SECONDS,
                    finish_timeout_raises=True,
                    **settings,
                ),
            )
            run.define_metric("epoch")
            if not run.offline:
                self.url = run.url
                self._sent = sent.on_server(run.path) if run.resumed else {}

    @contextmanager
    def _tolerated(self, doing: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # W&B raises many kinds
            self._failed = True
            if self._strict:
                raise UsageError(f"W&B failed while {doing}: {error}") from error
            print(
                f"tsrep: W&B failed while {doing}, but the run goes on: {error}\n"
                "Afterwards `tsrep sync` sends what it lacks.",
                file=sys.stderr,
            )


@contextmanager
def tracking(
    config: Mapping[str, Any],
    folder: RunFolder,
    run_id: str,
    mode: str,
    *,
    strict: bool = False,
    **settings: Any,
) -> Iterator[Tracker]:
    """Yields a started tracker, and finishes it afterwards. Further `settings` go to W&B."""
    # Or W&B stages the charts' tables in the home folder, where they outlive a deleted run.
    with patch.dict(os.environ, WANDB_DATA_DIR=str(folder.wandb.absolute())):
        tracker, exit_code = Tracker(folder, strict=strict), 1
        try:
            tracker.start(config, run_id, mode, **settings)
            yield tracker
            exit_code = 0
        finally:
            tracker.finish(exit_code)


def _profile_charts(geometry: pd.DataFrame, inputs: pd.DataFrame) -> dict[str, Any]:
    """Returns a chart of each measure by depth, with a line per epoch and the input at 0."""
    charts = {}
    placed = geometry.assign(depth=geometry.groupby("epoch").cumcount() + 1)
    for column in PROFILES:
        start = inputs[column].dropna().tolist()
        if lines := list(placed.dropna(subset=column).groupby("epoch")):
            charts[f"profiles/{column}"] = wandb.plot.line_series(
                xs=[[0] * len(start) + rows["depth"].tolist() for _, rows in lines],
                ys=[start + rows[column].tolist() for _, rows in lines],
                keys=[f"epoch {epoch}" for epoch, _ in lines],
                title=f"{label_of(column)} across layers",
                xname="layer",
            )
    return charts

"""Shows a run in Weights & Biases. The run folder is the record; this is a view of it."""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict
from typing import Any
from unittest.mock import patch

import pandas as pd
import wandb
from matplotlib.figure import Figure

from tsrep.errors import UsageError
from tsrep.folder import PROFILES, RunFolder
from tsrep.runs.schema import Config

_WAIT_SECONDS = 60


def choose_mode(requested: str) -> str:
    """Never prompts, and asks no server."""
    if requested == "auto" and (from_environment := os.environ.get("WANDB_MODE")):
        return from_environment
    if requested in ("offline", "disabled"):
        return requested
    with suppress(wandb.Error):  # a malformed key is as good as none
        if wandb.login(prompt=False, verify=False):
            return "online"
    if requested == "online":
        raise UsageError("wandb.mode=online needs `wandb login` first, and $WANDB_MODE unset.")
    return "offline"


class Tracker:
    """After W&B's first failure it sends nothing more, and the run goes on."""

    def __init__(self, folder: RunFolder) -> None:
        self._folder = folder
        self._run: wandb.Run | None = None
        self._failed = False
        self._defined: set[str] = set()
        # Kept in the folder, so that a resumed run sends each epoch once.
        self._sent = folder.read_sent()
        self.url: str | None = None

    def start(self, config: Config, run_id: str, mode: str) -> None:
        settings = wandb.Settings(
            console="off", silent=True, init_timeout=_WAIT_SECONDS, finish_timeout=_WAIT_SECONDS
        )
        with self._tolerated("starting"):
            self._run = run = wandb.init(
                id=run_id,
                resume="allow" if mode == "online" else None,
                dir=self._folder.path,
                name=self._folder.path.resolve().name,
                project=config.wandb.project,
                group=config.wandb.group,
                config=asdict(config),
                allow_val_change=True,
                mode=mode,  # type: ignore[arg-type]
                reinit="create_new",
                settings=settings,
            )
            run.define_metric("epoch")
            self.url = None if run.offline or run.disabled else run.url
        if self._run is None and mode == "online":
            print("tsrep: Logging to W&B offline instead.", file=sys.stderr)
            self._failed = False
            self.start(config, run_id, "offline")

    def log(self, epoch: int, scalars: Mapping[str, float]) -> None:
        """Send those of an epoch's scalars that have not been sent yet."""
        sent = self._sent.setdefault(epoch, set())
        fresh = {key: value for key, value in scalars.items() if _group(key) not in sent}
        if not fresh or not self._run or self._failed or self._run.disabled:
            return
        with self._tolerated("logging"):
            # By exact name: with overlapping patterns W&B's choice of axis is not stable.
            for key in fresh.keys() - self._defined:
                self._run.define_metric(key, step_metric="epoch")
            self._defined.update(fresh)
            self._run.log({"epoch": epoch} | fresh)
            sent.update(map(_group, fresh))
            self._folder.write_sent(self._sent)

    def log_profiles(self, geometry: pd.DataFrame, inputs: pd.DataFrame) -> None:
        """Charts of each measure against depth, with a line per epoch. The input is at depth 0."""
        if self._run and not self._failed:
            with self._tolerated("drawing"):
                if charts := _profile_charts(geometry, inputs):
                    self._run.log({"epoch": int(geometry["epoch"].max())} | charts)

    def log_figure(self, name: str, figure: Figure) -> None:
        if self._run and not self._failed:
            with self._tolerated("drawing"):
                self._run.log({name: wandb.Image(figure)})

    def summarize(self, summary: Mapping[str, Any]) -> None:
        if self._run and not self._failed:
            with self._tolerated("logging"):
                self._run.summary.update(dict(summary))

    def finish(self, exit_code: int) -> None:
        if self._run:
            with self._tolerated("finishing"):
                self._run.finish(exit_code)

    @contextmanager
    def _tolerated(self, doing: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._failed = True
            print(f"tsrep: W&B failed while {doing}, but the run goes on: {error}", file=sys.stderr)


@contextmanager
def tracking(config: Config, folder: RunFolder, run_id: str, mode: str) -> Iterator[Tracker]:
    # Or W&B stages the charts' tables in the home folder, where they outlive a deleted run.
    with patch.dict(os.environ, WANDB_DATA_DIR=str(folder.wandb.absolute())):
        tracker, exit_code = Tracker(folder), 1
        try:
            tracker.start(config, run_id, mode)
            yield tracker
            exit_code = 0
        finally:
            tracker.finish(exit_code)


def _group(key: str) -> str:
    """A column's layers are always sent together."""
    return "/".join(key.split("/")[:2])


def _profile_charts(geometry: pd.DataFrame, inputs: pd.DataFrame) -> dict[str, Any]:
    charts = {}
    placed = geometry.assign(depth=geometry.groupby("epoch").cumcount() + 1)
    for column, title in PROFILES.items():
        start = inputs[column].dropna().tolist()
        if lines := list(placed.dropna(subset=column).groupby("epoch")):
            charts[f"profiles/{column}"] = wandb.plot.line_series(
                xs=[[0] * len(start) + rows["depth"].tolist() for _, rows in lines],
                ys=[start + rows[column].tolist() for _, rows in lines],
                keys=[f"epoch {epoch}" for epoch, _ in lines],
                title=f"{title} across layers",
                xname="layer",
            )
    return charts

"""Shows a run in Weights & Biases. The run folder is the record; this is a view of it."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any
from unittest.mock import patch

import pandas as pd
import wandb

from tsrep.errors import UsageError
from tsrep.folder import RunFolder
from tsrep.runs.schema import RunConfig

_PROFILES = ("id", "id_distinct", "mapc")


def choose_mode(requested: str) -> str:
    """Never prompts, and asks no server."""
    if requested == "auto" and (from_environment := os.environ.get("WANDB_MODE")):
        return from_environment
    if requested in ("offline", "disabled"):
        return requested
    if wandb.login(prompt=False, verify=False):
        return "online"
    if requested == "online":
        raise UsageError("wandb.mode=online needs `wandb login` first, and $WANDB_MODE unset.")
    return "offline"


class Tracker:
    def __init__(self, run: wandb.Run) -> None:
        self.run = run
        self._defined: set[str] = set()
        self._sent: set[tuple[int, str]] = set()
        run.define_metric("epoch")

    @property
    def url(self) -> str | None:
        return None if self.run.offline or self.run.disabled else self.run.url

    def log(self, epoch: int, scalars: Mapping[str, float]) -> None:
        """Send those of an epoch's scalars that have not been sent yet."""
        fresh = {key: value for key, value in scalars.items() if (epoch, key) not in self._sent}
        # By exact name: with overlapping patterns W&B's choice of axis is not stable.
        for key in fresh.keys() - self._defined:
            self.run.define_metric(key, step_metric="epoch")
        self._defined.update(fresh)
        self._sent.update((epoch, key) for key in fresh)
        if fresh:
            self.run.log({"epoch": epoch} | fresh)

    def log_profiles(self, geometry: pd.DataFrame) -> None:
        """Charts of each measure against depth, with a line per epoch."""
        charts: dict[str, Any] = {}
        depth = geometry.groupby("epoch").cumcount() + 1
        for column in _PROFILES:
            lines = list(geometry.assign(depth=depth).dropna(subset=column).groupby("epoch"))
            if lines:
                charts[f"profiles/{column}"] = wandb.plot.line_series(
                    xs=[rows["depth"].tolist() for _, rows in lines],
                    ys=[rows[column].tolist() for _, rows in lines],
                    keys=[f"epoch {epoch}" for epoch, _ in lines],
                    title=f"{column} across layers",
                    xname="layer",
                )
        if charts:
            self.run.log({"epoch": int(geometry["epoch"].max())} | charts)


@contextmanager
def tracking(config: RunConfig, folder: RunFolder, mode: str) -> Iterator[Tracker]:
    # Or W&B stages the charts' tables in the home folder, where they outlive a deleted run.
    with patch.dict(os.environ, WANDB_DATA_DIR=str(folder.wandb.absolute())):
        run = wandb.init(
            dir=folder.path,
            name=folder.path.resolve().name,
            project=config.wandb.project,
            group=config.wandb.group,
            config=asdict(config),
            mode=mode,  # type: ignore[arg-type]
            reinit="create_new",
            settings=wandb.Settings(console="off", silent=True),
        )
        exit_code = 1
        try:
            yield Tracker(run)
            exit_code = 0
        finally:
            run.finish(exit_code)

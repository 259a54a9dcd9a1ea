"""The study's runs as tables, with their arms, their settings and the probes that are tested."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from tsrep.reports.collection import collect

MEASURES = ["id", "mapc", "id_distinct", "curvature_x_radius"]
_SETTINGS = [
    *("model.d_model", "optim.lr", "optim.decay"),
    *("optim.weight_decay", "penalty.id", "penalty.curvature"),
]
_LEAST_CURVATURE = 0.1


class Study(NamedTuple):
    """Some runs and their geometry. Every table is indexed by the run's name."""

    runs: pd.DataFrame
    """`arm`, `model`, `data`, `horizon`, `best_epoch`, the scores and the settings that vary."""
    geometry: pd.DataFrame
    """A row per epoch and probe."""
    inputs: pd.DataFrame

    def arms(self, pattern: str) -> "Study":
        """Returns the runs whose arm's name matches a regular expression."""
        names = self.runs.index[self.runs["arm"].str.fullmatch(pattern)]
        return Study(*(table[table.index.isin(names)] for table in self))

    def at(self, epoch: int | None = None) -> pd.DataFrame:
        """Returns the geometry at an epoch, by default each run's tested one."""
        wanted = self.geometry["best_epoch"] if epoch is None else epoch
        return self.geometry[self.geometry["epoch"] == wanted]

    def probe(self, place: str, epoch: int | None = None) -> pd.DataFrame:
        """Returns each run's `first`, `encoder's last` or `last` probe."""
        rows = self.at(epoch)
        if place == "encoder's last":
            rows = rows[~rows["layer"].str.match("decoder|projection|head")]
        return rows[~rows.index.duplicated("first" if place == "first" else "last")]


def read_study(root: Path) -> tuple[Study, list[str]]:
    """Returns the finished runs below `root`, and a line for each run that is left out."""
    found = collect(root)
    runs = found.runs.set_index("run")
    settings = pd.DataFrame([found.folder(run).read_settings() for run in runs.index], runs.index)
    runs = runs.join(settings.reindex(columns=_SETTINGS))
    runs = runs.assign(
        arm=runs.index.str.extract(r"arm=(\w+)", expand=False), data=settings["data.name"]
    )
    tables = (found.geometry, found.inputs)
    return Study(runs, *(each.set_index("run") for each in tables)), found.left_out


def logarithms(rows: pd.DataFrame) -> pd.DataFrame:
    """Returns the logarithms of the measures. A curvature within its usual error of 0 is raised."""
    curvature = rows["curvature_x_radius"].clip(lower=_LEAST_CURVATURE)
    return rows[MEASURES].assign(curvature_x_radius=curvature).apply(np.log)

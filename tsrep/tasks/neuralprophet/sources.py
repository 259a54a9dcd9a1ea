"""The series that NeuralProphet's settings ask for, by name or by path."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from tsrep.data.named import load_named
from tsrep.data.table.panel import Known, Panel, check_apart, read_panel
from tsrep.errors import UsageError
from tsrep.tasks.neuralprophet.settings import ProphetDataConfig


def load_panel(
    settings: ProphetDataConfig, columns: Sequence[str], known: Known | None = None
) -> Panel:
    """Reads the series that the settings name. A named set's default target is its last column."""
    if settings.path is not None:
        return read_panel(
            Path(settings.path), settings, settings.id_column, settings.target, columns, known
        )
    series = load_named(str(settings.name), settings.root)
    target = settings.target or series.columns[-1]
    check_apart(target, columns)
    if settings.id_column:
        raise UsageError(f"{series.name} is one series, so it has no data.id_column.")
    chosen = series.select([target, *columns])
    given = np.ones(len(series.values), bool)
    return Panel(series.name, series.sha256, None, {"": replace(chosen, name="")}, {"": given}, [])

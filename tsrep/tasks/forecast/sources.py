"""The series that `data.*` asks for, by name or by path."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from tsrep.data import notes
from tsrep.data.named import load_named
from tsrep.data.series import Series
from tsrep.data.splits import split_by_shares
from tsrep.data.steps import Step
from tsrep.data.table.reader import read_table
from tsrep.errors import UsageError
from tsrep.tasks.forecast.config import ForecastDataConfig


def load_series(settings: ForecastDataConfig, step: Step | None = None) -> Series:
    """Reads the series that the settings name. A trained model's `step` is checked, if given."""
    if settings.path is not None:
        series = read_table(Path(settings.path), settings, settings.channels, step)
    else:
        series = load_named(str(settings.name), settings.root)
        series = series.select(settings.channels) if settings.channels else series
        if step and step != series.step:
            raise UsageError(f"{series.name} steps by {series.step}, but the model by {step}.")
    if settings.split is None:
        return series
    return replace(series, split=split_by_shares(len(series.values), settings.split))


def without_constants(series: Series, target: str | None) -> Series:
    """Drops the columns that never vary in training: they have no scale, and flatter the error."""
    training = pd.DataFrame(series.values[: series.split.train], columns=series.columns)
    varies = training.max() > training.min()
    constant = list(training.columns[~varies])
    if not constant:
        return series
    where = f"in the {len(training):,} training rows of {series.name}"
    if target in constant or not varies.any():
        raise UsageError(
            f"There is nothing to learn: {notes.names(constant)} never changes {where}."
        )
    count = notes.counted(len(constant), "constant column")
    note = f"Left out {count}, with no change {where}: {notes.names(constant)}."
    return replace(series.select(list(training.columns[varies])), notes=(*series.notes, note))

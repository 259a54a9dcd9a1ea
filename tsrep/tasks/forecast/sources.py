"""The series that `data.*` asks for, by name or by path."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from tsrep.data import notes
from tsrep.data.constants import varying
from tsrep.data.named import load_named
from tsrep.data.series import Series
from tsrep.data.table.reader import Wanted, as_trained, check_apart, read_table
from tsrep.errors import UsageError
from tsrep.tasks.forecast.config import ForecastDataConfig
from tsrep.tasks.forecast.windows import ForecastMetadata


def load_series(
    settings: ForecastDataConfig, trained: ForecastMetadata | None = None, *, asks: bool = True
) -> Series:
    """Reads the series that the settings name, with its known columns last.

    For a `trained` model it has that model's columns, IDs and step.
    """
    kept = [settings.target] if settings.target else []
    wanted = Wanted(channels=settings.channels, kept=kept, extras=settings.known)
    if trained:
        settings = as_trained(settings, trained.id_column, trained.step)
        wanted = Wanted(
            channels=trained.columns, extras=trained.known, step=trained.step, asks=asks
        )
    if settings.path is not None:
        return read_table(Path(settings.path), settings, wanted)
    series = load_named(str(settings.name), settings.root, settings.id_column)
    if wanted.step and wanted.step != series.step:
        raise UsageError(f"{series.name} steps by {series.step}, but the model by {wanted.step}.")
    channels = wanted.channels or [name for name in series.columns if name not in wanted.extras]
    check_apart(channels, wanted.extras)
    return series.select([*channels, *wanted.extras])


def history_of(series: Series, known: int, shares: list[float] | None) -> Series:
    """Returns the series, split by any `shares`, without its rows that only tell the future."""
    if known:
        is_history = np.arange(len(series.values)) < ends_of(series, known)[series.owners]
        if not is_history.all():
            return series.keeping(is_history).split_by(shares)
    return series.split_by(shares) if shares else series


def ends_of(series: Series, known: int) -> np.ndarray:
    """Returns for each series the row after its last with a value that is not known ahead."""
    has_value = np.isfinite(series.values[:, : len(series.columns) - known]).any(1)
    rows = np.where(has_value, np.arange(len(series.values)) + 1, series.firsts[series.owners])
    return np.maximum.reduceat(rows, series.firsts)


def without_constants(series: Series, target: str | None, known: list[str]) -> Series:
    """Drops the columns that never vary in training: they have no scale, and flatter the error."""
    is_training = series.parts() == 0
    varies = np.asarray(varying(series.values[is_training], series.owners[is_training]).any(0))
    columns = np.array(series.columns)
    if not (constant := columns[~varies].tolist()):
        return series
    where = f"in the {is_training.sum():,} training rows of {series.name}"
    if target in constant or not varies[: len(columns) - len(known)].any():
        raise UsageError(
            f"There is nothing to learn: {notes.names(constant)} never changes {where}."
        )
    count = notes.counted(len(constant), "constant column")
    note = f"Left out {count}, with no change {where}: {notes.names(constant)}."
    return replace(series.select(columns[varies].tolist()), notes=(*series.notes, note))

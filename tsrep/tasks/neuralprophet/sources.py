"""The series that NeuralProphet's settings ask for, by name or by path."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from tsrep.data.named import load_named
from tsrep.data.series import Series
from tsrep.data.table.reader import Wanted, as_trained, check_apart, read_table
from tsrep.errors import UsageError
from tsrep.tasks.neuralprophet.metadata import ProphetMetadata
from tsrep.tasks.neuralprophet.settings import ProphetDataConfig


class Panel(NamedTuple):
    """The series of one table, each on its own, with notes on how it was read."""

    name: str
    sha256: str | None
    id_column: str | None
    series: dict[str, Series]
    """Each series by its ID, or the only one under "". The first column is the target."""
    notes: list[str]


def load_panel(
    settings: ProphetDataConfig,
    columns: Sequence[str],
    trained: ProphetMetadata | None = None,
    *,
    is_new: bool = False,
) -> Panel:
    """Reads the target and these columns, as a `trained` model expects them if there is one.

    A named set's default target is its last column.
    """
    target = trained.target if trained else settings.target
    wanted = Wanted(
        channels=[target] if target else None, extras=columns, one_channel=True, empty_rows=True
    )
    if trained:
        settings = as_trained(settings, trained.id_column, trained.step)
        wanted = replace(wanted, step=trained.step, any_times=not trained.has_lags, asks=is_new)
    if settings.path is not None:
        series = read_table(Path(settings.path), settings, wanted)
        if series.times is None:
            raise UsageError(f"{series.name} has no time column. Name one with data.time_column.")
    else:
        series = load_named(str(settings.name), settings.root, settings.id_column)
        target = target or series.columns[-1]
        check_apart([target], columns)
        series = series.select([target, *columns])
    return Panel(series.name, series.sha256, series.id_column, series.apart(), list(series.notes))

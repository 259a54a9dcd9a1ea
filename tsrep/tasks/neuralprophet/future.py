"""The windows that `predict` is asked for: the future, or the past from every origin."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tsrep.data.notes import counted, names
from tsrep.data.series import Series
from tsrep.errors import UsageError
from tsrep.tasks.neuralprophet.metadata import ProphetMetadata
from tsrep.tasks.neuralprophet.settings import ProphetDataConfig
from tsrep.tasks.neuralprophet.sources import Panel, load_panel
from tsrep.tasks.neuralprophet.windows import Rows, WindowSet
from tsrep.utils.limits import MAX_FORECAST_ROWS

_STEPS_WITHOUT_LAGS = 30


def panel_to_predict(
    settings: ProphetDataConfig, metadata: ProphetMetadata, *, is_new: bool
) -> Panel:
    """Reads the table to predict from, and leaves out the series that the model cannot forecast."""
    if metadata.has_lags and (settings.horizon or 1) != metadata.horizon:
        raise UsageError(f"A model with lags forecasts its own horizon, {metadata.horizon}.")
    panel = load_panel(settings, metadata.columns, metadata, is_new=is_new)
    shared = metadata.pooled and not any(term.local for term in metadata.terms)
    new = [name for name in panel.series if name not in metadata.series]
    if shared or not new:
        return panel
    cause = (
        f"The model has not learned the series {names(new)}. New series need a run with "
        "data.pooled=true and no model.local."
    )
    if len(new) == len(panel.series):
        raise UsageError(cause)
    learned = {name: series for name, series in panel.series.items() if name not in new}
    return panel._replace(series=learned, notes=[*panel.notes, f"Left out. {cause}"])


def past_windows(panel: Panel, metadata: ProphetMetadata) -> WindowSet:
    """Returns every complete window that has an actual value to compare with."""
    rows = Rows(panel.series, metadata)
    if not len(firsts := rows.usable(np.arange(len(rows.owner)), scored=True)):
        raise UsageError(f"{panel.name} holds no whole window with a value of {metadata.target!r}.")
    return WindowSet(rows, firsts)


def future_windows(panel: Panel, metadata: ProphetMetadata, horizon: int | None) -> WindowSet:
    """Returns the windows past each series' last value.

    With lags they cover one horizon. Without, they cover the rows that follow that value.
    """
    continued, wanted, offset = {}, [], 0
    least = metadata.horizon if metadata.has_lags else horizon or 0
    if least * len(panel.series) > MAX_FORECAST_ROWS:
        raise UsageError(f"data.horizon={least} exceeds the limit of {MAX_FORECAST_ROWS:,} rows.")
    for name, series in panel.series.items():
        known = np.flatnonzero(~np.isnan(series.values[:, 0]))
        first = known[-1] + 1 if len(known) else 0
        targets = np.arange(first, len(series.values))
        targets = targets if series.given is None else targets[series.given[first:]]
        if first and (metadata.has_lags or len(targets) < max(1, least)):
            steps = least or _STEPS_WITHOUT_LAGS
            series, targets = _continued(series, first, steps), first + np.arange(steps)
        _check_known(series, targets, metadata)
        continued[name] = series
        wanted.append(offset + (targets[:1] if metadata.has_lags else targets))
        offset += len(series.values)
    rows, asked = Rows(continued, metadata), np.concatenate(wanted)
    firsts = rows.usable(asked, scored=False)
    if len(lacking := np.setdiff1d(asked, firsts)):
        cause = _too_short(rows.names[rows.owner[lacking]].tolist(), metadata)
        if not len(firsts):
            raise UsageError(cause)
        panel.notes.append(f"Left out. {cause}")
    return WindowSet(rows, firsts)


def _continued(series: Series, first: int, steps: int) -> Series:
    """Gives each step from row `first` on a row: the file's nearest, or else an empty one."""
    assert series.times is not None
    assert series.step is not None
    beyond = max(steps, len(series.values) - first)  # an event's window may look further ahead
    counts, last = np.arange(1, beyond + 1), series.times[first - 1 : first]
    times = series.step.after(last.repeat(beyond), counts)
    distances = series.step.between(series.times[first - 1 :]).cumsum().round()
    own = pd.Series(range(first, len(series.values)), distances)
    own = own[~own.index.duplicated()].reindex(counts)
    # The new rows go after the file's, and are then chosen where the file has none.
    rows = np.r_[:first, np.where(own.isna(), len(series.values) + counts - 1, own)].astype(int)
    wall = series.wall
    if wall is not None:
        local = pd.DatetimeIndex(times, tz="UTC").tz_convert(series.zone)
        wall = wall.append(local.tz_localize(None))
    return replace(
        series,
        values=np.vstack([series.values, np.full((beyond, len(series.columns)), np.nan)]),
        times=series.times.append(times).rename(series.times.name),
        wall=wall,
        given=None,
        gaps=series.gaps[series.gaps < first],
    ).take(rows)


def _check_known(series: Series, targets: NDArray[np.int64], metadata: ProphetMetadata) -> None:
    """Raises a `UsageError` if a regressor or condition is missing at a time to be forecast."""
    assert series.times is not None
    causes = []
    for column in metadata.known_ahead:
        empty = np.isnan(series.values[targets, series.index_of(column)])
        if len(missing := series.times[targets[empty]]):
            causes.append(
                f"{column!r} at {counted(len(missing), 'time')}, {missing[0]} to {missing[-1]}"
            )
    if causes:
        whose = f" of {series.name!r}" if series.name else ""
        raise UsageError(
            f"The forecast{whose} needs {'; '.join(causes)}.\n"
            f"Add rows for those times to the file, with {metadata.target!r} left empty."
        )


def _too_short(series: list[str], metadata: ProphetMetadata) -> str:
    reach = max([metadata.lookback, *metadata.lagged.values()])
    whose = f" of {names(series)}" if metadata.id_column else ""
    return (
        f"The model reads the {reach:,} steps{whose} up to the last {metadata.target!r}. They are "
        "not there, or hold a gap or missing values that cannot be filled."
    )

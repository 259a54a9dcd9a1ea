"""The windows that `predict` is asked for: the future, or the past from every origin."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tsrep.data.notes import counted, names
from tsrep.data.series import Series
from tsrep.data.steps import Step
from tsrep.data.table.panel import Known, Panel
from tsrep.errors import UsageError
from tsrep.tasks.neuralprophet.settings import ProphetDataConfig
from tsrep.tasks.neuralprophet.sources import load_panel
from tsrep.tasks.neuralprophet.windows import Rows, WindowSet
from tsrep.utils.limits import MAX_FORECAST_ROWS

_STEPS_WITHOUT_LAGS = 30


def has_lags(facts: Mapping[str, Any]) -> bool:
    return bool(facts["lookback"] or facts["lagged"])


def panel_to_predict(settings: ProphetDataConfig, facts: Mapping[str, Any]) -> Panel:
    if has_lags(facts) and (settings.horizon or 1) != facts["horizon"]:
        raise UsageError(f"A model with lags forecasts its own horizon, {facts['horizon']}.")
    settings = replace(settings, target=facts["target"], id_column=facts["id_column"])
    panel = load_panel(settings, facts["columns"], Known(Step(**facts["step"]), has_lags(facts)))
    shared = facts["pooled"] and not any(term["local"] for term in facts["terms"])
    if shared or not (new := [name for name in panel.series if name not in facts["series"]]):
        return panel
    cause = (
        f"The model has not learned the series {names(new)}. New series need a run with "
        "data.pooled=true and no model.local."
    )
    if len(new) == len(panel.series):
        raise UsageError(cause)
    learned = {name: series for name, series in panel.series.items() if name not in new}
    return panel._replace(series=learned, notes=[*panel.notes, f"Left out. {cause}"])


def past_windows(panel: Panel, facts: Mapping[str, Any]) -> WindowSet:
    rows = Rows(panel.series, facts)
    if not len(firsts := rows.usable(np.arange(len(rows.owner)), scored=True)):
        raise UsageError(f"{panel.name} holds no whole window with a value of {facts['target']!r}.")
    return WindowSet(rows, firsts)


def future_windows(panel: Panel, facts: Mapping[str, Any], horizon: int | None) -> WindowSet:
    """With lags, one horizon past each series' last value. Without, the rows that follow it."""
    continued, wanted, offset = {}, [], 0
    least = facts["horizon"] if has_lags(facts) else horizon or 0
    if least * len(panel.series) > MAX_FORECAST_ROWS:
        raise UsageError(f"data.horizon={least} exceeds the limit of {MAX_FORECAST_ROWS:,} rows.")
    for name, series in panel.series.items():
        known = np.flatnonzero(~np.isnan(series.values[:, 0]))
        first = known[-1] + 1 if len(known) else 0
        targets = first + np.flatnonzero(panel.given[name][first:])
        if first and (has_lags(facts) or len(targets) < max(1, least)):
            steps = least or _STEPS_WITHOUT_LAGS
            series, targets = _continued(series, first, steps), first + np.arange(steps)
        _check_known(series, targets, facts)
        continued[name] = series
        wanted.append(offset + (targets[:1] if has_lags(facts) else targets))
        offset += len(series.values)
    rows, asked = Rows(continued, facts), np.concatenate(wanted)
    firsts = rows.usable(asked, scored=False)
    if len(lacking := np.setdiff1d(asked, firsts)):
        cause = _too_short(rows.names[rows.owner[lacking]].tolist(), facts)
        if not len(firsts):
            raise UsageError(cause)
        panel.notes.append(f"Left out. {cause}")
    return WindowSet(rows, firsts)


def _continued(series: Series, first: int, steps: int) -> Series:
    """From row `first` on, a row for every step: the file's nearest, or else an empty one."""
    assert series.times is not None
    assert series.step is not None
    beyond = max(steps, len(series.values) - first)  # an event's window may look further ahead
    counts, last = np.arange(1, beyond + 1), series.times[first - 1 : first]
    times = series.step.after(last.repeat(beyond), counts)
    own = pd.Series(
        range(first, len(series.values)),
        series.step.between(series.times[first - 1 :]).cumsum().round(),
    )
    own = own[~own.index.duplicated()].reindex(counts)
    # The new rows go after the file's, and are then chosen where the file has none.
    rows = np.r_[:first, np.where(own.isna(), len(series.values) + counts - 1, own)].astype(int)
    wall = series.wall
    if wall is not None:
        wall = wall.append(
            pd.DatetimeIndex(times, tz="UTC").tz_convert(series.zone).tz_localize(None)
        )
    return replace(
        series,
        values=np.vstack([series.values, np.full((beyond, len(series.columns)), np.nan)]),
        times=series.times.append(times).rename(series.times.name),
        wall=wall,
        gaps=series.gaps[series.gaps < first],
    ).take(rows)


def _check_known(series: Series, targets: NDArray[np.int64], facts: Mapping[str, Any]) -> None:
    assert series.times is not None
    causes = []
    for column in facts["known_ahead"]:
        empty = np.isnan(series.values[targets, series.index_of(column)])
        if len(missing := series.times[targets[empty]]):
            causes.append(
                f"{column!r} at {counted(len(missing), 'time')}, {missing[0]} to {missing[-1]}"
            )
    if causes:
        whose = f" of {series.name!r}" if series.name else ""
        raise UsageError(
            f"The forecast{whose} needs {'; '.join(causes)}.\n"
            f"Add rows for those times to the file, with {facts['target']!r} left empty."
        )


def _too_short(series: list[str], facts: Mapping[str, Any]) -> str:
    reach = max([facts["lookback"], *facts["lagged"].values()])
    whose = f" of {names(series)}" if facts["id_column"] else ""
    return (
        f"The model reads the {reach:,} steps{whose} up to the last {facts['target']!r}. They are "
        "not there, or hold a gap or missing values that cannot be filled."
    )

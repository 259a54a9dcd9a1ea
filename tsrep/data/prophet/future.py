"""The windows that `predict` is asked for: the future, or the past from every origin."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tsrep.data.prophet.settings import ProphetDataConfig
from tsrep.data.prophet.sources import load_panel
from tsrep.data.prophet.windows import Rows, WindowSet
from tsrep.data.series import Series
from tsrep.data.steps import Step
from tsrep.data.table.notes import counted, names
from tsrep.data.table.panel import Known, Panel
from tsrep.errors import UsageError

_STEPS_WITHOUT_LAGS = 30


def has_lags(facts: Mapping[str, Any]) -> bool:
    return bool(facts["lookback"] or facts["lagged"])


def panel_to_predict(settings: ProphetDataConfig, facts: Mapping[str, Any]) -> Panel:
    if has_lags(facts) and (settings.horizon or 1) != facts["horizon"]:
        raise UsageError(f"A model with lags forecasts its own horizon, {facts['horizon']}.")
    settings = replace(settings, target=facts["target"], id_column=facts["id_column"])
    panel = load_panel(settings, facts["columns"], Known(Step(**facts["step"]), has_lags(facts)))
    shared = facts["pooled"] and not any(term["local"] for term in facts["terms"])
    if not shared and (new := [name for name in panel.series if name not in facts["series"]]):
        raise UsageError(
            f"The model has not learned the series {names(new)}. New series need a run with "
            "data.pooled=true and no model.local."
        )
    if any((series.zone is not None) != facts["zoned"] for series in panel.series.values()):
        raise UsageError(
            f"The model's times had {'a' if facts['zoned'] else 'no'} zone, unlike these."
        )
    return panel


def past_windows(panel: Panel, facts: Mapping[str, Any]) -> WindowSet:
    rows = Rows(panel.series, facts)
    if not len(firsts := rows.usable(np.arange(len(rows.owner)), scored=True)):
        raise UsageError(f"{panel.name} holds no whole window with a value of {facts['target']!r}.")
    return WindowSet(rows, firsts)


def future_windows(panel: Panel, facts: Mapping[str, Any], horizon: int | None) -> WindowSet:
    """With lags, one horizon past each series' last value. Without, the rows that follow it."""
    continued, wanted, offset = {}, [], 0
    for name, series in panel.series.items():
        known = np.flatnonzero(~np.isnan(series.values[:, 0]))
        first = known[-1] + 1 if len(known) else 0
        targets = first + np.flatnonzero(panel.given[name][first:])
        if has_lags(facts) or not len(targets):
            steps = facts["horizon"] if has_lags(facts) else horizon or _STEPS_WITHOUT_LAGS
            if not first:
                raise _too_short(name, facts)
            series, targets = _continued(series, first, steps), first + np.arange(steps)
        _check_known(series, targets, facts)
        continued[name] = series
        wanted.append(offset + (targets[:1] if has_lags(facts) else targets))
        offset += len(series.values)
    rows, firsts = Rows(continued, facts), np.concatenate(wanted)
    if len(lacking := np.setdiff1d(firsts, rows.usable(firsts, scored=False))):
        raise _too_short(str(rows.names[rows.owner[lacking[0]]]), facts)
    return WindowSet(rows, firsts)


def _continued(series: Series, first: int, steps: int) -> Series:
    """From row `first` on, a row for every step, with whatever the file holds for its time."""
    assert series.times is not None
    assert series.step is not None
    beyond = max(steps, len(series.values) - first)  # an event's window may look further ahead
    times = series.step.after(
        series.times[first - 1 : first].repeat(beyond), np.arange(1, beyond + 1)
    )
    ahead = pd.DataFrame(series.values, series.times)[first:].reindex(times).to_numpy()
    return replace(
        series,
        values=np.vstack([series.values[:first], ahead]),
        times=series.times[:first].append(times).rename(series.times.name),
        gaps=series.gaps[series.gaps < first],
    )


def _check_known(series: Series, targets: NDArray[np.int64], facts: Mapping[str, Any]) -> None:
    assert series.times is not None
    causes = []
    for column in facts["known_ahead"]:
        if len(
            missing := series.times[
                targets[np.isnan(series.values[targets, series.index_of(column)])]
            ]
        ):
            causes.append(
                f"{column!r} at {counted(len(missing), 'time')}, {missing[0]} to {missing[-1]}"
            )
    if causes:
        whose = f" of {series.name!r}" if series.name else ""
        raise UsageError(
            f"The forecast{whose} needs {'; '.join(causes)}.\n"
            f"Add rows for those times to the file, with {facts['target']!r} left empty."
        )


def _too_short(name: str, facts: Mapping[str, Any]) -> UsageError:
    reach, whose = (
        max([facts["lookback"], *facts["lagged"].values()]),
        f" of {name!r}" if name else "",
    )
    return UsageError(
        f"The model reads the {reach:,} steps{whose} up to the last {facts['target']!r}. They are "
        "not there, or hold a gap or missing values that cannot be filled."
    )

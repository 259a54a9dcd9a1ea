"""Decides, from the training rows, the terms that a series is explained by."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tsrep.data.series import Series
from tsrep.errors import UsageError, unknown
from tsrep.tasks.neuralprophet.calendar import Days, holiday_dates, usual_period
from tsrep.tasks.neuralprophet.metadata import Term
from tsrep.tasks.neuralprophet.settings import ProphetModelConfig, Seasonality

# The period and order, and the least span that turns it on, in days.
_SEASONS = {"yearly": (365.25, 6, 730), "weekly": (7, 3, 14), "daily": (1, 6, 2)}
_MOST_CHANGEPOINTS, _ROWS_A_CHANGEPOINT = 25, 10


def as_days(times: "pd.Index[Any]") -> NDArray[np.float64]:
    """Converts timestamps to days since 1970. Plain numbers stay as they are."""
    if isinstance(times, pd.DatetimeIndex):
        return (times.to_numpy() - np.datetime64("1970")) / np.timedelta64(1, "D")
    return times.to_numpy(np.float64)


def days_of(series: Series) -> NDArray[np.float64]:
    """Returns a series' times in days. NeuralProphet reads only series that have times."""
    assert series.times is not None
    return as_days(series.times)


def choose_terms(
    model: ProphetModelConfig, training: Sequence[Series], start: float, span: float
) -> list[Term]:
    """Returns the trend, seasonalities, events and future regressors for these training rows."""
    dated = isinstance(training[0].times, pd.DatetimeIndex)
    terms = [
        _trend(model, training, start, span, dated),
        *_seasons(model, training, span, dated),
        *_events(model, training),
        *(
            Term(
                name=f"future_{name}",
                kind="regressor",
                width=1,
                multiplicative=each.mode == "multiplicative",
                penalty=each.penalty,
                column=name,
            )
            for name, each in model.future_regressors.items()
        ),
    ]
    short_names = {
        term.name: term.name.removeprefix("season_")
        for term in terms
        if term.kind in ("trend", "season")
    }
    for name in model.local:
        if name not in short_names.values():
            raise unknown("model.local entry", name, short_names.values())
    return [replace(term, local=short_names.get(term.name) in model.local) for term in terms]


def _trend(
    model: ProphetModelConfig, training: Sequence[Series], start: float, span: float, dated: bool
) -> Term:
    count = model.changepoints
    if count is None:  # with many more, the trend would pass through every row
        rows = max(np.isfinite(series.values[:, 0]).sum() for series in training)
        count = min(_MOST_CHANGEPOINTS, rows // _ROWS_A_CHANGEPOINT)
    points = model.changepoint_range * np.arange(1, count + 1) / (count + 1)
    if (given := model.changepoint_dates) is not None:
        times = _times(given, "model.changepoint_dates", dated)
        points = np.unique((as_days(times) - start) / span)
        if not ((points > 0) & (points < 1)).all():
            raise UsageError("model.changepoint_dates must lie within the training rows.")
    points = points[:0] if model.growth == "flat" else points
    widths = {"flat": 1, "linear": 3 + len(points), "discontinuous": 3 + 2 * len(points)}
    return Term(
        name="trend",
        kind="trend",
        width=widths[model.growth],
        penalty=model.trend_penalty,
        changepoints=points.tolist(),
    )


def _seasons(
    model: ProphetModelConfig, training: Sequence[Series], span: float, dated: bool
) -> Iterator[Term]:
    seasons = dict(model.seasonalities)
    gap = min(np.diff(days_of(series)).min(initial=np.inf) for series in training)
    for name, (period, usual, least_span) in reversed(_SEASONS.items()):
        order = getattr(model, name)
        if order == "auto":  # a little under the period, for a clock that jitters
            covered = span + 1.1 * gap  # the last row lasts a step too, and a month's varies
            order = bool(dated and covered >= least_span and gap < 0.9 * period)
        if order and not dated:
            raise UsageError(
                f"model.{name} needs dates. Give model.seasonalities a period instead."
            )
        if order:
            seasons = {name: Seasonality(period, usual if order is True else order)} | seasons
    if not seasons and (model.seasonality_penalty or model.seasonality_mode != "additive"):
        raise UsageError("No seasonality is on for these training rows, so none can be changed.")
    for name, season in seasons.items():
        yield Term(
            name=f"season_{name}",
            kind="season",
            width=2 * season.order,
            multiplicative=model.seasonality_mode == "multiplicative",
            penalty=model.seasonality_penalty,
            **vars(season),
        )


def _events(model: ProphetModelConfig, training: Sequence[Series]) -> Iterator[Term]:
    for name, event in model.events.items():
        offsets = list(range(event.window[0], event.window[1] + 1))
        days = _times(event.dates or [], f"model.events.{name}.dates", dated=True)
        yield Term(
            name=f"event_{name}",
            kind="event",
            width=len(offsets),
            multiplicative=event.mode == "multiplicative",
            penalty=event.penalty,
            names=[name],
            offsets=offsets,
            column=name if event.dates is None else None,
            dates=[day.date().isoformat() for day in days],
        )
    if model.holidays:
        calendars = [Days(series, usual_period(series)) for series in training]
        ends = [int(year) for days in calendars for year in days.years]
        years = [min(ends), max(ends)]
        # A holiday that has had several names keeps the latest.
        every = holiday_dates(model.holidays, *years, merged=True)
        latest = {id(dates): name for name, dates in every.items()}.values()
        names = [
            name for name in latest if any(days.flags(every[name], 0).any() for days in calendars)
        ]
        if not names:
            raise UsageError(f"No holiday of {model.holidays} falls within the training rows.")
        offsets = list(range(model.holiday_window[0], model.holiday_window[1] + 1))
        yield Term(
            name="holidays",
            kind="event",
            width=len(names) * len(offsets),
            multiplicative=model.holiday_mode == "multiplicative",
            penalty=model.holiday_penalty,
            place=model.holidays,
            names=names,
            years=years,
            merged=True,
            offsets=offsets,
        )


def _times(texts: Sequence[str], key: str, dated: bool) -> "pd.Index[Any]":
    try:
        if dated:
            return pd.to_datetime(list(texts), format="ISO8601", utc=True).tz_localize(None)
        return pd.Index(np.array(texts, np.float64))
    except ValueError as error:
        raise UsageError(f"Write {key} like the times, with dates as 2024-01-31.") from error

"""Each term's features at each row of a series."""

from collections.abc import Mapping
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tsrep.data.series import Series
from tsrep.errors import UsageError
from tsrep.tasks.neuralprophet.calendar import Days, holiday_dates
from tsrep.tasks.neuralprophet.metadata import ProphetMetadata, Term
from tsrep.tasks.neuralprophet.terms import as_days, days_of

Columns = Mapping[str, NDArray[np.float64]]


def design(series: Series, inputs: Columns, metadata: ProphetMetadata) -> NDArray[np.float32]:
    """Returns the design matrix, (row, feature), NaN where a regressor or condition is unknown.

    `inputs` holds the regressors, already normalised.
    """
    days, features = days_of(series), []
    for term in metadata.terms:
        match term.kind:
            case "trend":
                block = trend_features(term, (days - metadata.start) / metadata.span)
            case "season":
                block = season_features(term, as_days(series.local_times))
                if term.condition:
                    block *= _shares(series, term.condition, metadata.max_fill)[:, None]
            case "event":
                block = event_features(term, series)
            case _:
                block = inputs[str(term.column)][:, None]
        features.append(block.astype(np.float32))
    return np.hstack(features)


def trend_features(term: Term, time: NDArray[np.float64]) -> NDArray[np.float64]:
    """Returns columns for the offset, a shared slope, each segment's own, and each jump."""
    points, time = np.array(term.changepoints), time[:, None]
    segments = time.clip(np.r_[-np.inf, points], np.r_[points, np.inf]) - np.r_[0, points]
    return np.hstack([np.ones_like(time), time, segments, time >= points])[:, : term.width]


def season_features(term: Term, days: NDArray[np.float64]) -> NDArray[np.float64]:
    """Returns a seasonality's Fourier features.

    They are in float64, since float32 counts today's days only to the nearest few minutes.
    """
    angles = np.outer(2 * np.pi * (days / term.period % 1), np.arange(1, term.order + 1))
    return np.hstack([np.sin(angles), np.cos(angles)])


def event_features(term: Term, series: Series) -> NDArray[Any]:
    """Returns a column for each of a term's events or holidays, at each of its offsets."""
    if term.column is not None:
        flags, stretch = np.nan_to_num(_shares(series, term.column, 0)), series.stretches()
        sources = np.arange(len(flags))[:, None] - term.offsets
        within = sources.clip(0, len(flags) - 1)
        return flags[within] * ((sources == within) & (stretch[within] == stretch[:, None]))
    days = Days(series, term.stamps)
    dates = {term.names[0]: term.dates}
    if term.place:
        years = [*days.years, *term.years]
        dates = holiday_dates(term.place, min(years), max(years), merged=term.merged)
        if renamed := set(term.names) - dates.keys():
            raise UsageError(
                f"This version of the holidays package has no {min(renamed)!r}, which the run "
                "learned. Install the version in its summary.json."
            )
    pairs = product(term.names, term.offsets)
    return np.column_stack([days.flags(dates[name], offset) for name, offset in pairs])


def _shares(series: Series, column: str, max_fill: int) -> NDArray[np.float64]:
    """Returns an event's or a condition's column, and checks that it lies from 0 to 1."""
    values = series.select([column]).filled(max_fill)[:, 0]
    if ((values < 0) | (values > 1)).any():
        raise UsageError(f"{column!r} marks an event or a condition, so it must be from 0 to 1.")
    return values

"""Tells from their names which of a table's columns are the steps of a series, and their order."""

import re
from collections import defaultdict

import pandas as pd

from tsrep.data import notes
from tsrep.data.table.dates import is_date, parsed
from tsrep.errors import UsageError

# A name's last number. A hyphen is its sign only where it cannot just join two words.
_NUMBERED = re.compile(r"(.*?)((?:(?<![^\W_])|(?<=\bt)|(?<=_t))[-+]|)(\d+(?:[.,]\d+)?)(\D*)")
_COUNTS_BACK = re.compile(r"(?i)(?<![a-z])(lag|ago|minus)(?![a-z])")
_LEAST_STEPS = 3


def step_columns(columns: list[str]) -> dict[str, list[str]]:
    """Returns each channel's columns in time order, under what their names share."""
    names = pd.Series(columns, dtype="str")
    dates = names[
        is_date(names) & names.str.contains(r"^\d{4}[-/]|\d[-./]\d+[-./]\d|^[A-Za-z]{3}[ -]\d")
    ]
    if len(dates) >= max(_LEAST_STEPS, len(names) / 2):
        # Only a year at the start shows how the rest is meant.
        is_clear = dates.str.match(r"\d{4}\D").all()
        return {"": list(dates[parsed(dates).sort_values().index] if is_clear else dates)}
    places: dict[str, dict[str, float]] = defaultdict(dict)
    for match in filter(None, map(_NUMBERED.fullmatch, columns)):
        stem, number = match[1] + match[4], float(match[2] + match[3].replace(",", "."))
        places[stem][match[0]] = -abs(number) if _COUNTS_BACK.search(stem) else number
    channels = {stem: own for stem, own in places.items() if len(own) >= _LEAST_STEPS}
    if not channels:
        raise UsageError(
            "No columns look like the steps of a series. Give a row per series with a numbered "
            "column per step, or a row per step with the series' ID in the column that "
            "data.id_column names."
        )
    if len({len(own) for own in channels.values()}) > 1:
        raise UsageError(f"The channels {notes.names(channels)} differ in their number of columns.")
    return {stem: sorted(own, key=own.__getitem__) for stem, own in channels.items()}
